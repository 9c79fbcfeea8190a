"""How evenly a pattern covers an image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage, spatial

from depth_completion_ros.sampling import patterns


def covering_radius(chosen: np.ndarray, mask: np.ndarray | None = None) -> float:
    """r_min (Xiong et al. 2020, equation 10): the farthest that a pixel is from every sample.

    Both are H x W bool. Only the pixels of `mask` need covering; by default, all.
    """
    if not chosen.any():
        return float("inf")
    gaps = ndimage.distance_transform_edt(~chosen)
    return float(gaps.max(initial=0, where=True if mask is None else mask))


def spacing(chosen: np.ndarray) -> float:
    """The least distance between two samples, in pixels."""
    points = np.argwhere(chosen)
    return float(spatial.KDTree(points).query(points, 2)[0][:, 1].min(initial=np.inf))


def survey(
    mask: np.ndarray, kinds: Sequence[str], counts: Sequence[int], seed: int = 0
) -> list[dict[str, Any]]:
    """`r_min_px` and `spacing_px` of each pattern at each count."""
    rows = []
    for kind in kinds:
        for count in counts:
            chosen = patterns.choose(kind, mask, count, np.random.default_rng(seed))
            figures = {"r_min_px": covering_radius(chosen, mask), "spacing_px": spacing(chosen)}
            rows.append({"pattern": kind, "count": int(chosen.sum()), **figures})
    return rows
