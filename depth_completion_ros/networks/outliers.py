"""Find the gross outliers among scattered samples, such as a SLAM system's false matches.

One sample that contradicts all its neighbours is as likely a thin object or a gap as a fault. So
none is doubted unless the frame has more such samples than real scenes do.
"""

import numpy as np

from depth_completion_ros.jit import kernel

NEIGHBOURS = 10
COUNTS = range(40, 5001)
"""Fewer samples cannot vouch for each other, and more come from a scan or a depth camera."""
ALONE = 0.4
"""The difference in log depth, to every neighbour, from which a sample is alone."""
SUSPECT_SHARE, SUSPECT_COUNT = 0.015, 4
"""A frame is suspect from this share and this number of lone samples."""
ON_A_LINE = 0.12
"""Neighbours whose spread across is less than this of their spread along belong to one beam."""
AGREEMENT, LEAST_SUPPORT = 0.28, 0.16
"""Fitted on NYU's training frames: a factor of 1.7 from most neighbours is an outlier."""

f32 = np.float32


def find_outliers(u: np.ndarray, v: np.ndarray, depth_m: np.ndarray) -> np.ndarray:
    """Mark the outliers among N samples in raster order."""
    none = np.zeros(len(u), bool)
    if len(u) not in COUNTS:
        return none
    near, log_depth = _nearest(u, v), np.log(depth_m)
    step = np.abs(log_depth[near] - log_depth[:, None])
    if np.count_nonzero(step.min(1) > ALONE) < max(SUSPECT_SHARE * len(u), SUSPECT_COUNT):
        return none
    x, y = (side[near] - side[:, None] for side in (u.astype(f32), v.astype(f32)))
    xx, xy, yy = (x * x).sum(1), (x * y).sum(1), (y * y).sum(1)
    if np.median((xx * yy - xy * xy) / (xx + yy) ** 2) < ON_A_LINE:
        return none

    # Each sample gets the votes of its neighbours, which count by how much they are trusted.
    agreement, trust = np.exp(-step / AGREEMENT), np.ones(len(u), f32)
    for _ in range(3):
        support = (trust[near] * agreement).sum(1) / trust[near].sum(1) + 1e-9
        trust = support / (support + LEAST_SUPPORT)
    return support < LEAST_SUPPORT


@kernel
def _nearest(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """N x NEIGHBOURS, nearest first. Raster order lets each search stop after a few rows."""
    near = np.empty((len(u), NEIGHBOURS), np.int32)
    squared = np.empty(NEIGHBOURS, np.int64)
    for i in range(len(u)):
        squared[:] = 1 << 60
        for offset in range(1, len(u)):
            searching = False
            for j in i - offset, i + offset:
                if not 0 <= j < len(u) or (v[j] - v[i]) ** 2 >= squared[-1]:
                    continue
                searching, apart = True, (u[j] - u[i]) ** 2 + (v[j] - v[i]) ** 2
                at = NEIGHBOURS
                while at and apart < squared[at - 1]:
                    at -= 1
                    if at + 1 < NEIGHBOURS:
                        squared[at + 1], near[i, at + 1] = squared[at], near[i, at]
                    squared[at], near[i, at] = apart, j
            if not searching:
                break
    return near
