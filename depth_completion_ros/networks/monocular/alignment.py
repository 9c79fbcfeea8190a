"""Fit a monocular map to the samples. Images are H x W float32, and 0 is no sample."""

import numpy as np

from depth_completion_ros.errors import InputError
from depth_completion_ros.jit import kernel

ALIGNMENTS = ("none", "global", "local")

f32 = np.float32
# From coarse to fine: a sample's reach as a share of the image's side, the difference of log depth
# at which its weight falls to a quarter, and the weight of leaving a pixel as it is.
_LEVELS = np.array(
    [
        [1.2, 1, 0.3],
        [0.6, 0.6, 0.3],
        [0.3, 0.4, 0.3],
        [0.15, 0.3, 0.3],
        [0.075, 0.2, 0.3],
        [0.04, 0.2, 0.3],
    ],
    f32,
)
_OVERLAP = 48
"""A level uses no more samples than reach each pixel so many times, which bounds its cost."""


def align(prior: np.ndarray, sparse: np.ndarray, mode: str, inverse: bool = False) -> np.ndarray:
    """Metres from `prior`. `global` fits one scale; `local` then bends the map to the samples.

    An `inverse` prior gets a scale and an offset in every mode, having no unit without them.
    """
    v, u = np.nonzero(sparse)
    depth_m = sparse[v, u]
    if inverse:
        prior = _from_inverse(prior, prior[v, u], depth_m)
    elif not prior.min() > 0:
        raise InputError(
            f"the monocular map holds {prior.min():g}, which is no depth; "
            "for inverse depth, put inverse: before the estimator's name"
        )
    if mode == "none" or not len(u):
        return prior
    log_depth, wanted = np.log(prior), np.log(depth_m)
    errors = wanted - log_depth[v, u]
    middle = np.median(errors)
    log_depth += middle + (errors - middle).clip(-0.3, 0.3).mean()
    if mode == "local":
        side = np.sqrt(prior.size)
        for level, (share, spread, inertia) in enumerate(_LEVELS):
            reach = max(share * side, 1.5)
            every = 1 + int(len(u) * min(2 * share, 1) ** 2 / _OVERLAP)
            some = slice(level % every, None, every)
            _bend(log_depth, *(x[some].copy() for x in (v, u, wanted)), reach, spread, inertia)
    return np.exp(log_depth)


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
    v: np.ndarray,
    u: np.ndarray,
    wanted: np.ndarray,
    reach: float,
    spread: float,
    inertia: float,
) -> None:
    """Add to each pixel the mean error of the samples that are near it in the image and in depth."""
    height, width = log_depth.shape
    sums, weights = np.zeros_like(log_depth), np.full_like(log_depth, inertia)
    per_area, per_depth = f32(1 / reach**2), f32(1 / spread)
    for sample in range(len(v)):
        y, x = v[sample], u[sample]
        own = log_depth[y, x]
        error = wanted[sample] - own
        left, right = max(x - int(reach), 0), min(x + int(reach) + 1, width)
        across = f32(1) - np.square(np.arange(left - x, right - x).astype(f32)) * per_area
        for row in range(max(y - int(reach), 0), min(y + int(reach) + 1, height)):
            down = f32((row - y) ** 2) * per_area
            for k in range(right - left):
                column = np.uint64(left + k)
                near = max(across[k] - down, f32(0))
                apart = (log_depth[row, column] - own) * per_depth
                weight = near * near / (f32(1) + apart * apart)
                sums[row, column] += weight * weight * error
                weights[row, column] += weight * weight
    log_depth += sums / weights
