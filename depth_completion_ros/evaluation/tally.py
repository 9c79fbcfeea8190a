"""The running figures of one model over a recording, in memory that does not grow."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from depth_completion_ros.evaluation.metrics import metrics, trust_metrics
from depth_completion_ros.evaluation.spread import Spread

RANGES_M = np.array([0, 0.5, 1, 2, 3, 5, 10, 20, 30, 50, 80, 10_000])
UNCERTAINTIES_M = np.r_[0, 0.001 * 2.0 ** np.arange(16)]
HISTORY = 1000
_LENGTHS = ("rmse", "mae", "uncertainty", "rmse_surest", "rmse_valid")


@dataclass(frozen=True, eq=False)
class Estimate:
    """Depth to be scored. Unless `dense`, it is known only where it is `valid`."""

    depth_m: np.ndarray
    uncertainty_m: np.ndarray
    valid: np.ndarray
    latency_ms: float
    dense: bool = True


def in_millimetres(figures: dict[str, float]) -> dict[str, float]:
    """`metrics` and `trust_metrics` as they are reported: lengths first, in mm."""
    lengths = {f"{key}_mm": 1000 * figures[key] for key in _LENGTHS if key in figures}
    return lengths | {key: value for key, value in figures.items() if key not in _LENGTHS}


class Tally:
    """Means over frames, sums over points by range and by uncertainty, and a thinned history."""

    def __init__(self) -> None:
        self._means: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
        self._by_range = np.zeros((5, len(RANGES_M) - 1))
        self._by_uncertainty = np.zeros((3, len(UNCERTAINTIES_M)))
        self._history: Spread[tuple[float, float, float]] = Spread(HISTORY)

    def add(self, seconds: float, estimate: Estimate, truth_m: np.ndarray | None) -> float:
        """Count a frame, and return its RMSE in metres: of the valid pixels, if it is not dense."""
        figures = {"coverage": int(np.count_nonzero(estimate.valid)) / estimate.valid.size}
        if truth_m is not None:
            figures |= self._score(estimate, truth_m)
        self.average(**figures)
        rmse = figures.get("rmse" if estimate.dense else "rmse_valid", np.nan)
        if self._history.wants_next():
            self._history.add((seconds, 1000 * rmse, estimate.latency_ms))
        return rmse

    def average(self, **figures: float) -> None:
        """Add to the means of these figures; NaN is no measurement."""
        for name, value in figures.items():
            self._means[name] += (value, 1) if np.isfinite(value) else 0

    def figures(self) -> dict[str, Any]:
        """Everything, with NaN for what is not known."""
        seconds, rmse_mm, latency_ms = np.transpose(self._history.items)
        points, valid, absolute, squared, squared_valid = self._by_range
        published, expected, actual = self._by_uncertainty
        with np.errstate(invalid="ignore"):
            means = {name: float(total / count) for name, (total, count) in self._means.items()}
            return in_millimetres(means) | {
                "calibration": float(actual.sum() / expected.sum()),
                "latency_ms": float(np.median(latency_ms)),
                "latency_p95_ms": float(np.percentile(latency_ms, 95)),
                "by_range": _rows(
                    points,
                    from_m=RANGES_M[:-1],
                    to_m=RANGES_M[1:],
                    rmse_mm=1000 * np.sqrt(squared / points),
                    mae_mm=1000 * absolute / points,
                    valid=valid / points,
                    rmse_valid_mm=1000 * np.sqrt(squared_valid / valid),
                ),
                "by_uncertainty": _rows(
                    published,
                    uncertainty_mm=1000 * expected / published,
                    mae_mm=1000 * actual / published,
                ),
                "over_time": {"seconds": seconds.tolist(), "rmse_mm": rmse_mm.tolist()},
            }

    def _score(self, estimate: Estimate, truth_m: np.ndarray) -> dict[str, float]:
        at = np.flatnonzero(truth_m > 0)
        maps = estimate.depth_m, estimate.uncertainty_m, estimate.valid, truth_m
        depth, uncertainty, valid, truth = (values.take(at) for values in maps)
        figures = trust_metrics(depth, uncertainty, valid, truth)
        error = np.abs(depth - truth).astype(float)
        every = error if estimate.dense else error * np.nan
        _sum(self._by_range, RANGES_M, truth, valid, every, every**2, np.where(valid, error**2, 0))
        rated = valid & np.isfinite(uncertainty)
        expected = uncertainty[rated]
        _sum(self._by_uncertainty, UNCERTAINTIES_M, expected, expected, error[rated])
        if estimate.dense:
            return metrics(depth, truth) | figures
        return {name: figures[name] for name in ("valid", "rmse_valid")}


def _sum(sums: np.ndarray, edges: np.ndarray, key: np.ndarray, *columns: np.ndarray) -> None:
    """Add, for each bin of `key`, its count to the first row and the columns to the others."""
    bins = np.clip(np.searchsorted(edges, key, "right") - 1, 0, sums.shape[1] - 1)
    sums += [np.bincount(bins, weights, sums.shape[1]) for weights in (None, *columns)]


def _rows(points: np.ndarray, **columns: np.ndarray) -> list[dict[str, float]]:
    return [
        {name: float(values[at]) for name, values in columns.items()} | {"points": int(points[at])}
        for at in np.flatnonzero(points)
    ]
