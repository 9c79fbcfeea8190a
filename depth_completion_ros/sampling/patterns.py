"""Choose pixels. Each pattern takes an H x W bool mask and keeps exactly `count` of its pixels."""

import numpy as np

GOLDEN_RATIO = (1 + 5**0.5) / 2


def random(mask: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw without replacement; a mask with fewer than `count` pixels is kept whole."""
    pixels = np.flatnonzero(mask)
    chosen = np.zeros(mask.shape, bool)
    chosen.ravel()[rng.choice(pixels, min(count, len(pixels)), replace=False)] = True
    return chosen


def golden(mask: np.ndarray, count: int, phase: float = 0.0) -> np.ndarray:
    """The golden pattern (Xiong et al. 2020, equation 3), its regular coordinate across the image.

    Both coordinates are taken as ranks among the mask's pixels. On a full mask that is the plain
    pattern; on any other it skips the holes and keeps the relative density.
    """
    pixels = np.flatnonzero(mask.T)
    if count >= len(pixels):
        return mask.copy()
    k = np.arange(1, count + 1)
    columns = pixels[((k + 6) / (count + 11) * len(pixels)).astype(int)] // len(mask)
    starts = np.searchsorted(pixels, np.arange(mask.shape[1] + 1) * len(mask))
    down = (k / GOLDEN_RATIO + phase) % 1
    taken = np.zeros(len(pixels), bool)
    taken[starts[columns] + (down * np.diff(starts)[columns]).astype(int)] = True
    if missing := count - np.count_nonzero(taken):  # two terms fell on one pixel
        free = np.flatnonzero(~taken)
        taken[free[np.arange(missing) * len(free) // missing]] = True
    chosen = np.zeros(mask.shape, bool)
    chosen[pixels[taken] % len(mask), pixels[taken] // len(mask)] = True
    return chosen
