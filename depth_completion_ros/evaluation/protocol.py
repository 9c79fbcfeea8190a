"""The evaluation protocol: make each frame's input, score the frame, average over frames."""

import re
import zlib
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from depth_completion_ros.completer import Completer, Completion
from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation.metrics import metrics, trust_metrics
from depth_completion_ros.sampling import patterns, sensors
from depth_completion_ros.settings import Settings
from depth_completion_ros.training.datasets import Dataset, Frame

KITTI_BEAMS = 64
Priors = Callable[[str, Frame], np.ndarray]
"""Gives the monocular estimate of a named frame."""
_PATTERN = re.compile(r"(\w+)(?::(\d{1,9}))?(?:\+(\d+\.?\d*)%)?")


@dataclass(frozen=True)
class Pattern:
    """An input, written as `golden:500`, `beams:16`, `sensor` or, with outliers, `r2:50+5%`."""

    kind: str
    count: int | None = None
    outliers: float = 0.0
    """The share of the samples that are gross outliers."""

    def __post_init__(self) -> None:
        count = -1 if self.count is None else self.count
        sound = {"sensor": self.count is None, "beams": 1 <= count <= KITTI_BEAMS}
        if not sound.get(self.kind, self.kind in patterns.KINDS and count >= 0):
            raise _no_pattern(str(self))
        if not 0 <= self.outliers <= 1:
            raise InputError(f"outliers are 0% to 100% of the samples; not {self}")

    def __str__(self) -> str:
        count = "" if self.count is None else f":{self.count}"
        return self.kind + count + (f"+{100 * self.outliers:g}%" if self.outliers else "")

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        """Read what `str` writes."""
        if not (parts := _PATTERN.fullmatch(text)):
            raise _no_pattern(text)
        return cls(parts[1], int(parts[2]) if parts[2] else None, float(parts[3] or 0) / 100)


def _no_pattern(text: str) -> InputError:
    return InputError(
        f"a pattern is {', '.join(f'{kind}:N' for kind in patterns.KINDS)}, beams:N with N from 1 "
        f"to {KITTI_BEAMS}, or sensor, and may end in a share of outliers such as +5%; not {text!r}"
    )


def default_pattern(folder: Dataset) -> str:
    """A data set's own measurements if it has any, else 500 random samples."""
    frame = folder.read(folder.names[0])
    if frame.lidar is not None:
        return f"beams:{KITTI_BEAMS}"
    return "random:500" if frame.sensor is None else "sensor"


def sparse_input(frame: Frame, name: str, pattern: str) -> np.ndarray:
    """The samples of a `Pattern`: H x W float32 metres, with 0 for none.

    Random draws are seeded by the frame's name, so they do not depend on the other frames.
    """
    wanted, seed = Pattern.parse(pattern), zlib.crc32(name.encode())
    source, what = {
        "beams": (frame.lidar, "a scan in lidar/"),
        "sensor": (frame.lidar if frame.sensor is None else frame.sensor, "a sensor's own depth"),
    }.get(wanted.kind, (frame.depth, "truth in depth/"))
    if source is None:
        raise InputError(f"{pattern} needs {what}, which the frame {name} lacks")
    if wanted.count is None:
        sparse = source
    elif wanted.kind == "beams":
        sparse = sensors.thin_beams(source, frame.K, KITTI_BEAMS / wanted.count)
    else:
        known = (source > 0) & (source < np.inf)
        chosen = patterns.choose(wanted.kind, known, wanted.count, np.random.default_rng(seed))
        sparse = np.where(chosen, source, np.float32(0))
    if wanted.outliers:
        return sensors.with_outliers(sparse, wanted.outliers, np.random.default_rng([seed, 1]))
    return sparse


@dataclass(frozen=True)
class Outcome:
    """One frame, completed from one pattern."""

    name: str
    frame: Frame
    pattern: str
    samples: int
    result: Completion

    def figures(self) -> dict[str, float]:
        """`metrics` and `trust_metrics`."""
        result, truth = self.result, self.frame.depth
        if truth is None or not truth.any():
            raise InputError(f"the frame {self.name} has no truth to score against")
        trust = trust_metrics(result.depth, result.uncertainty, result.valid, truth)
        return metrics(result.depth, truth) | trust


def outcomes(
    completer: Completer,
    frames: Iterable[tuple[str, Frame]],
    inputs: Sequence[str],
    priors: Priors | None = None,
) -> Generator[Outcome, None, None]:
    """Complete each named frame from each of the patterns `inputs`."""
    for name, frame in frames:
        prior = priors(name, frame) if priors and completer.uses_monocular else None
        for pattern in inputs:
            sparse = sparse_input(frame, name, pattern)
            count = int(np.count_nonzero(sparse))
            alone = not count and completer.uses_monocular
            settings = Settings(min_samples=0) if alone else Settings()
            try:
                result = completer.complete(frame.rgb, sparse, frame.K, settings, prior)
            except InputError as error:
                raise InputError(f"the frame {name} at {pattern}: {error}") from error
            yield Outcome(name, frame, pattern, count, result)


def average(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    """The mean of each figure over the frames that have it."""
    means = np.ma.masked_invalid([list(row.values()) for row in rows]).mean(0).filled(np.nan)
    return dict(zip(rows[0], means.tolist(), strict=True))


def score(
    completer: Completer, frames: Iterable[tuple[str, Frame]], pattern: str
) -> dict[str, float]:
    """The mean over named frames of each frame's `metrics` and `trust_metrics`."""
    return average([outcome.figures() for outcome in outcomes(completer, frames, [pattern])])
