"""Score weights on a recipe's held-out frames, and fit their uncertainty where they have none."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from depth_completion_ros import pictures
from depth_completion_ros.completer import Completer
from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation.metrics import metrics
from depth_completion_ros.evaluation.protocol import score, sparse_input
from depth_completion_ros.networks import uncertainty
from depth_completion_ros.networks.checkpoint import write_checkpoint
from depth_completion_ros.networks.published import PublishedNetwork
from depth_completion_ros.training.datasets import Dataset
from depth_completion_ros.training.folders import Frame
from depth_completion_ros.training.recipe import Recipe

FITTED_PIXELS = 100_000
"""Of each figure's frames, about so many pixels go into the fit of the uncertainty."""


@dataclass(frozen=True)
class Scores:
    """By the name of the source and the pattern."""

    rmse_m: dict[str, float]
    pictures: dict[str, np.ndarray]


class Validation:
    """A bad frame or pattern fails when this is made, not an hour into the training."""

    def __init__(self, recipe: Recipe) -> None:
        self._figures: dict[str, tuple[Dataset, list[str], str]] = {}
        for source in recipe.sources:
            if source.hold_out:
                frames = recipe.open(source)
                names = source.split(frames.names)[1]
                for name in names if source.validate else ():
                    if not np.any(np.asarray(frames.read(name).depth)):
                        raise InputError(f"{source.name} has no truth to validate on in {name}")
                for pattern in source.validate:
                    score(Completer("nearest"), [(names[0], frames.read(names[0]))], pattern)
                    self._figures[f"{source.name} {pattern}"] = frames, names, pattern

    def __call__(self, network: Any, path: Path) -> Scores:
        """Score `network` as it is when saved, and leave it at `path`, calibrated."""
        where = next(network.parameters()).device
        write_checkpoint(network, path)
        completer = Completer(path, str(where) if where.type == "cuda" else "torch")
        scores, observed = Scores({}, {}), []
        for figure, (_, names, _) in self._figures.items():
            errors: list[float] = []
            for frame, sparse, depth in self._completed(completer, figure):
                assert frame.depth is not None
                if not errors:
                    scores.pictures[figure] = _picture(frame.rgb, sparse, depth, frame.depth)
                errors.append(metrics(depth, frame.depth)["rmse"])
                if isinstance(network, PublishedNetwork):
                    known = np.flatnonzero(frame.depth > 0)
                    some = np.random.default_rng(0).choice(known, 1 + FITTED_PIXELS // len(names))
                    maps = *uncertainty.cues(frame.rgb, sparse, depth), abs(frame.depth / depth - 1)
                    observed.append(np.stack([values.ravel()[some] for values in maps]))
            scores.rmse_m[figure] = float(np.mean(errors))
        if observed:
            table = np.concatenate(observed, 1)
            network.calibration.copy_(torch.from_numpy(uncertainty.fit(table[:-1], table[-1])))
            write_checkpoint(network, path)
        return scores

    def _completed(
        self, completer: Completer, figure: str
    ) -> Iterator[tuple[Frame, np.ndarray, np.ndarray]]:
        frames, names, pattern = self._figures[figure]
        for name in names:
            frame = frames.read(name)
            sparse = sparse_input(frame, name, pattern)
            yield frame, sparse, completer.complete(frame.rgb, sparse, frame.K).depth


def _picture(
    rgb: np.ndarray, sparse: np.ndarray, depth: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """The image with its samples, the result and the truth, side by side."""
    near_m, far_m = np.percentile(truth[truth > 0], [1, 99]) * [0.9, 1.1]
    ours, true = (pictures.colourise(values, near_m, far_m) for values in (depth, truth))
    return np.hstack([pictures.overlay(rgb, sparse), ours, true * (truth > 0)[..., None]])
