"""Fit a monocular map to the samples. Images are H x W float32, and 0 is no sample."""

import cv2
import numpy as np

from depth_completion_ros.errors import InputError
from depth_completion_ros.jit import kernel

ALIGNMENTS = ("none", "global", "local")
_ADVICE = "for inverse depth, set monocular to inverse:precomputed, or to inverse:NAME"

f32 = np.float32
# From coarse to fine. A sample's reach is a share of the image's side. Then come the differences of
# log depth and of colour at which its weight falls to a quarter, and the weight of no change.
_LEVELS = (
    (1.5, 0.4, 1000.0, 1.3),
    (0.8, 0.3, 1000.0, 1.0),
    (0.4, 0.25, 200.0, 0.6),
    (0.2, 0.28, 90.0, 0.33),
    (0.1, 0.35, 80.0, 0.22),
    (0.05, 0.5, 80.0, 0.22),
)
_OVERLAP = 64
"""A level uses no more samples than reach each pixel so many times, which bounds its cost."""


def align(
    rgb: np.ndarray, prior: np.ndarray, sparse: np.ndarray, mode: str, inverse: bool = False
) -> np.ndarray:
    """Metres from `prior`. `global` fits one scale; `local` then bends the map to the samples.

    An `inverse` prior gets a scale and an offset in every mode, having no unit without them.
    """
    v, u = np.nonzero(sparse)
    depth_m = sparse[v, u]
    if inverse:
        prior = _from_inverse(prior, prior[v, u], depth_m)
    elif not prior.min() > 0:
        raise InputError(f"the monocular map holds {prior.min():g}, which is no depth; {_ADVICE}")
    if mode == "none" or not len(u):
        return prior
    log_depth, wanted = np.log(prior), np.log(depth_m)
    errors = wanted - log_depth[v, u]
    middle = np.median(errors)
    shift = middle + (errors - middle).clip(-0.3, 0.3).mean()
    # A map that is near metric already knows its scale about as well as one sample does.
    log_depth += shift * (1 - np.exp(-np.square(shift / 0.7)) / (1 + len(u)))
    if mode == "local":
        lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).transpose(2, 0, 1).astype(f32, order="C")
        lab[1:] *= 3
        for level, (share, *rule) in enumerate(_LEVELS):
            every = 1 + int(len(u) * min(2 * share, 1) ** 2 / _OVERLAP)
            some = (each[level % every :: every].copy() for each in (v, u, wanted))
            _bend(log_depth, lab, *some, max(share * prior.size**0.5, 1.5), *rule)
    return np.exp(log_depth)


def refuse_inverse(prior: np.ndarray, sparse: np.ndarray) -> None:
    """Raise if a map that was given as depth clearly falls where the samples rise."""
    values, log_depth = prior[sparse > 0], np.log(sparse[sparse > 0])
    telling = len(values) >= 10 and log_depth.std() > 0.15 and np.ptp(values) > 0
    if telling and np.corrcoef(values, log_depth)[0, 1] < -0.85:
        raise InputError(f"the monocular map falls where the samples rise; {_ADVICE}")


def _from_inverse(prior: np.ndarray, values: np.ndarray, depth_m: np.ndarray) -> np.ndarray:
    """Solve 1 / depth = scale * value + offset, giving outliers less weight."""
    if not len(depth_m):
        raise InputError("sparse has no samples, and this estimator has no scale without them")
    low, span = prior.min(), max(np.ptp(prior), 1e-12)
    # Where the samples leave the offset open, the farthest pixel is six times the nearest.
    prior, values = ((x - low) / span + 0.2 for x in (prior, values))
    unit = np.median(depth_m)
    rows = np.column_stack([values, np.ones_like(values)]) * (depth_m / unit)[:, None]
    weights = np.ones(len(rows))
    for _ in range(8):
        weighted = rows.T * weights
        scale, offset = np.linalg.solve(weighted @ rows + np.diag([0, 0.01]), weighted.sum(1))
        weights = 1 / (1 + np.square((rows @ [scale, offset] - 1) / 0.15))
    if scale <= 0:
        scale, offset = np.median(1 / rows[:, 0]), 0
    # Beyond the samples the line can cross zero.
    least = min(unit / depth_m.max() / 2, 0.1)
    return (unit / np.maximum(scale * prior + offset, least)).astype(f32)


@kernel(fastmath=True, error_model="numpy")
def _bend(
    log_depth: np.ndarray,
    lab: np.ndarray,
    v: np.ndarray,
    u: np.ndarray,
    wanted: np.ndarray,
    reach: float,
    spread: float,
    contrast: float,
    inertia: float,
) -> None:
    """Add to each pixel the mean error of the samples near it in place, depth and colour."""
    height, width = log_depth.shape
    sums, weights = np.zeros_like(log_depth), np.full_like(log_depth, inertia)
    per_area, per_depth, per_colour = f32(reach**-2), f32(spread**-2), f32(contrast**-2)
    for sample in range(len(v)):
        y, x = v[sample], u[sample]
        own, light, red, yellow = log_depth[y, x], lab[0, y, x], lab[1, y, x], lab[2, y, x]
        error = wanted[sample] - own
        left, right = max(x - int(reach), 0), min(x + int(reach) + 1, width)
        across = f32(1) - np.square(np.arange(left - x, right - x).astype(f32)) * per_area
        for row in range(max(y - int(reach), 0), min(y + int(reach) + 1, height)):
            down = f32((row - y) ** 2) * per_area
            for k in range(right - left):
                column = np.uint64(left + k)
                near = max(across[k] - down, f32(0))
                apart = per_depth * (log_depth[row, column] - own) ** 2 + per_colour * (
                    (lab[0, row, column] - light) ** 2
                    + (lab[1, row, column] - red) ** 2
                    + (lab[2, row, column] - yellow) ** 2
                )
                weight = near * near / (f32(1) + apart)
                sums[row, column] += weight * weight * error
                weights[row, column] += weight * weight
    log_depth += sums / weights
