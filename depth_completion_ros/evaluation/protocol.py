"""The evaluation protocol: make each frame's input, score the frame, average over frames."""

import re
import zlib
from collections.abc import Iterable

import numpy as np

from depth_completion_ros.completer import Completer
from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation.metrics import metrics, trust_metrics
from depth_completion_ros.sampling import patterns, sensors
from depth_completion_ros.training.folders import Frame, FrameFolder


def default_pattern(folder: FrameFolder) -> str:
    """A folder's own scans if it has any, else 500 random samples."""
    return "random:500" if folder.read(folder.names[0]).lidar is None else "beams:64"


def sparse_input(frame: Frame, name: str, pattern: str) -> np.ndarray:
    """The samples for `random:COUNT` or `golden:COUNT` of the truth, or `beams:COUNT` of the scan.

    Random draws are seeded by the frame's name, so they do not depend on the other frames.
    """
    parts = re.fullmatch(r"(random|golden|beams):([1-9]\d*)", pattern)
    if not parts or (parts[1] == "beams" and 64 % int(parts[2])):
        raise InputError(
            f"a pattern is random:N, golden:N, or beams:N with N dividing 64; not {pattern!r}"
        )
    kind, count = parts[1], int(parts[2])
    source = frame.lidar if kind == "beams" else frame.depth
    if source is None:
        raise InputError(f"{pattern} needs {'lidar' if kind == 'beams' else 'depth'}/{name}.png")
    if kind == "beams":
        return sensors.thin_beams(source, frame.K, 64 // count)
    if kind == "golden":
        return source * patterns.golden(source > 0, count)
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    return source * patterns.random(source > 0, count, rng)


def score(
    completer: Completer, frames: Iterable[tuple[str, Frame]], pattern: str
) -> dict[str, float]:
    """The mean over named frames of each frame's `metrics` and `trust_metrics`."""
    rows = []
    for name, frame in frames:
        if frame.depth is None or not frame.depth.any():
            raise InputError(f"there is no truth in depth/{name}.png to score against")
        result = completer.complete(frame.rgb, sparse_input(frame, name, pattern), frame.K)
        rows.append(
            metrics(result.depth, frame.depth)
            | trust_metrics(result.depth, result.uncertainty, result.valid, frame.depth)
        )
    means = np.ma.masked_invalid([list(row.values()) for row in rows]).mean(0).filled(np.nan)
    return dict(zip(rows[0], means.tolist(), strict=True))
