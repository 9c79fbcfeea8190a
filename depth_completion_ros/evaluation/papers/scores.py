"""Each frame's figures for a model and a pattern, kept on disk so that a run resumes."""

import hashlib
import json
import sqlite3
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from depth_completion_ros import networks
from depth_completion_ros.completer import Completer
from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation.metrics import metrics
from depth_completion_ros.evaluation.protocol import sparse_input
from depth_completion_ros.networks.checkpoint import read_checkpoint
from depth_completion_ros.networks.interpolation import METHODS
from depth_completion_ros.networks.monocular.estimators import PRECOMPUTED, SHIPPED, open_estimator
from depth_completion_ros.networks.published import PublishedFrames
from depth_completion_ros.networks.realtime_frame import find_samples
from depth_completion_ros.training.datasets import Frame, open_dataset
from depth_completion_ros.training.folders import camera_matrix

NYU_SHAPE = (228, 304)


@dataclass(frozen=True)
class Frames:
    """The frames of one table, and the words that say which they are."""

    frames: dict[str, Frame]
    about: str


def load_frames(path: Path, title: str, every: int = 1, halved: bool = False) -> Frames:
    """One frame in `every`. `halved` ones are cut as NYU's are, to the centre of half the size."""
    source = open_dataset(path)
    frames = {name: source.read(name) for name in source.names[::every]}
    if len(frames) < 2 or any(frame.depth is None for frame in frames.values()):
        raise InputError(f"one frame in {every} of {path} must be two or more, each with truth")
    about = f"{len(frames)} frames of {title}"
    if every > 1:
        about += f" (one in {every} of {len(source.names)})"
    if halved:
        frames = {name: _halved(frame) for name, frame in frames.items()}
        about += ", halved and cropped like NYU's"
    return Frames(frames, about)


def _halved(frame: Frame) -> Frame:
    assert frame.depth is not None
    top, left = np.maximum(np.subtract(frame.depth.shape, 2 * np.array(NYU_SHAPE)) // 2, 0)
    part = np.s_[top : top + 2 * NYU_SHAPE[0], left : left + 2 * NYU_SHAPE[1]]
    depth = frame.depth[part][::2, ::2].copy()
    rgb = cv2.pyrDown(frame.rgb[part])  # centred on the even pixels, as the depth is
    return Frame(rgb, camera_matrix(0.5, 0.5, -left / 2, -top / 2) @ frame.K, depth)


@dataclass(frozen=True)
class Model:
    """A model by name, or "monocular" for the estimate alone.

    Of MSPN, only so many `layers` run, and the share `truth` of its estimate is the truth.
    """

    name: str
    layers: int = 2
    truth: float = 0.0


class Scorer:
    """A stored result serves only the same weights, networks' code, input and truth."""

    def __init__(self, weights: Path, store: sqlite3.Connection, device: str = "auto") -> None:
        self._store, self._priors = store, dict[bytes, np.ndarray]()
        store.execute("create table if not exists figures (key primary key, value)")
        self._checkpoint = cache(lambda name: read_checkpoint(weights / f"{name}.safetensors"))
        self._network = cache(
            lambda name: PublishedFrames(self._checkpoint(name), device, 0, PRECOMPUTED)
        )
        self._estimator = cache(lambda: open_estimator(str(self._checkpoint(SHIPPED).path)))
        self._code, self._mspn_code = (_sources(files) for files in ("*.py", "*/*.py"))

    def digest(self, name: str) -> str:
        """The checksum of a model's weights."""
        return "" if name in METHODS else self._checkpoint(name).digest

    def rmse(self, model: Model, frames: Frames, pattern: str) -> np.ndarray:
        """Of each frame, in metres."""
        return self.figures(model, frames, pattern)["rmse"]

    def figures(self, model: Model, frames: Frames, pattern: str) -> dict[str, np.ndarray]:
        """Each frame's `metrics`. Samples come from a frame's `sensor`, if it has one."""
        task = f"{model} {self.digest(model.name)}".encode()
        if model.name.startswith(("mspn", SHIPPED)):
            task += self._mspn_code + self.digest(SHIPPED).encode()
        rows = []
        for name, frame in frames.frames.items():
            source = frame if frame.sensor is None else replace(frame, depth=frame.sensor)
            sparse, truth = sparse_input(source, name, pattern), np.asarray(frame.depth)
            arrays = frame.rgb, frame.K, sparse, truth
            key = _digest(self._code, task, *(array.tobytes() for array in arrays))
            row = self._store.execute("select value from figures where key = ?", [key]).fetchone()
            if row is None:
                row = [json.dumps(metrics(self._complete(model, frame, sparse), truth))]
                with self._store:
                    self._store.execute("replace into figures values (?, ?)", [key, *row])
            rows.append(json.loads(row[0]))
        return {figure: np.array([row[figure] for row in rows]) for figure in rows[0]}

    def _complete(self, model: Model, frame: Frame, sparse: np.ndarray) -> np.ndarray:
        if model.name in METHODS:
            return Completer(model.name).complete(frame.rgb, sparse, frame.K).depth
        if model.name == SHIPPED:
            return self._prior(frame, model.truth)
        runner = self._network(model.name)
        runner.network.depth_of_layers = model.layers  # type: ignore[assignment]
        prior = self._prior(frame, model.truth) if runner.network.uses_monocular else None
        return runner(frame.rgb, find_samples(sparse), frame.K, 1.0, prior)[0]

    def _prior(self, frame: Frame, share: float) -> np.ndarray:
        """Equation S1, where there is truth."""
        if (key := _digest(frame.rgb.tobytes())) not in self._priors:
            self._priors[key] = self._estimator()(frame.rgb)
        prior, truth = self._priors[key], np.asarray(frame.depth)
        return np.where(truth > 0, prior + share * (truth - prior), prior)


def _sources(pattern: str) -> bytes:
    return _digest(*map(Path.read_bytes, sorted(Path(networks.__file__).parent.glob(pattern))))


def _digest(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()
