"""The figures of one frame, over its pixels with truth."""

import numpy as np


def metrics(depth: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Compare H x W depths in metres; 0, NaN or infinity in `truth` is no truth.

    `rmse` and `mae` are metres, `irmse` and `imae` 1/km, and `rel` and `delta1` to 3 fractions.
    """
    known = _known(truth)
    got, wanted = depth[known].astype(float), truth[known].astype(float)
    error, inverse_error = np.abs(got - wanted), 1000 * np.abs(1 / got - 1 / wanted)
    ratio = np.maximum(got / wanted, wanted / got)
    return {
        "rmse": _rms(error),
        "mae": float(error.mean()),
        "rel": float((error / wanted).mean()),
        "irmse": _rms(inverse_error),
        "imae": float(inverse_error.mean()),
        **{f"delta{power}": float((ratio < 1.25**power).mean()) for power in (1, 2, 3)},
    }


def trust_metrics(
    depth: np.ndarray, uncertainty: np.ndarray, valid: np.ndarray, truth: np.ndarray
) -> dict[str, float]:
    """How well a completion knows its errors.

    `uncertainty` is the mean, to set beside `mae`; `rmse_surest` leaves out the most uncertain
    tenth; `valid` is the share fit to publish, and `rmse_valid` its error.
    """
    known = _known(truth)
    error, expected = (depth[known] - truth[known]).astype(float), uncertainty[known]
    surest = np.argpartition(expected, len(error) * 9 // 10)[: len(error) * 9 // 10]
    return {
        "uncertainty": float(expected.mean()),
        "rmse_surest": _rms(error[surest]),
        "valid": float(valid[known].mean()),
        "rmse_valid": _rms(error[valid[known]]),
    }


def _known(truth: np.ndarray) -> np.ndarray:
    return np.isfinite(truth) & (truth > 0)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2))) if len(values) else float("nan")
