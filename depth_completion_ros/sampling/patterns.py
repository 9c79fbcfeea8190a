"""Choose pixels. Each pattern takes an H x W bool mask and keeps exactly `count` of its pixels.

A mask with fewer pixels than that is kept whole.
"""

import numpy as np

from depth_completion_ros.errors import InputError
from depth_completion_ros.jit import kernel
from depth_completion_ros.sampling import sequences

SEQUENCES = {
    "halton": sequences.halton,
    "golden": sequences.golden,
    "plastic": sequences.plastic,
    "r2": sequences.r2,
}
KINDS = ("random", *SEQUENCES, "poisson")
POISSON_SHRINK = 0.98


def choose(kind: str, mask: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The pattern of one of `KINDS`. Only `random` and `poisson` draw from `rng`."""
    if kind not in KINDS:
        raise InputError(f"a pattern is one of {', '.join(KINDS)}; not {kind!r}")
    if kind in SEQUENCES:
        return place(mask, SEQUENCES[kind](min(count, mask.size)))
    return (random if kind == "random" else poisson)(mask, count, rng)


def random(mask: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw without replacement."""
    pixels = np.flatnonzero(mask)
    chosen = np.zeros(mask.shape, bool)
    chosen.ravel()[rng.choice(pixels, min(count, len(pixels)), replace=False)] = True
    return chosen


def golden(mask: np.ndarray, count: int, phase: float = 0.0) -> np.ndarray:
    """The golden pattern, moved down by the share `phase` of the image."""
    return place(mask, sequences.golden(min(count, mask.size), phase))


def place(mask: np.ndarray, terms: sequences.Terms) -> np.ndarray:
    """Give each term a pixel, its first coordinate across the image and its second down.

    Both coordinates are taken as ranks among the mask's pixels. On a full mask that is the plain
    pattern; on any other it skips the holes and keeps the relative density.
    """
    across, down = terms
    pixels = np.flatnonzero(mask.T)
    if len(across) >= len(pixels):
        return mask.copy()
    columns = pixels[(across * len(pixels)).astype(int)] // len(mask)
    starts = np.searchsorted(pixels, np.arange(mask.shape[1] + 1) * len(mask))
    taken = np.zeros(len(pixels), bool)
    taken[starts[columns] + (down * np.diff(starts)[columns]).astype(int)] = True
    if missing := len(across) - np.count_nonzero(taken):  # two terms fell on one pixel
        free = np.flatnonzero(~taken)
        taken[free[np.arange(missing) * len(free) // missing]] = True
    chosen = np.zeros(mask.shape, bool)
    chosen[pixels[taken] % len(mask), pixels[taken] // len(mask)] = True
    return chosen


def poisson(mask: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A Poisson disk pattern: darts that keep a radius apart, which shrinks whenever none fits.

    Bridson's method, as SciPy has it, takes the radius and leaves the count to chance.
    """
    pixels = rng.permutation(np.flatnonzero(mask))
    if not 0 < count < len(pixels):
        return mask & (count > 0)
    radius = max(np.sqrt(mask.size / count), max(mask.shape) / count)
    return _darts(*np.divmod(pixels, mask.shape[1]), *mask.shape, count, radius) == 0


@kernel
def _darts(
    v: np.ndarray, u: np.ndarray, height: int, width: int, count: int, radius: float
) -> np.ndarray:
    """Return the squared distance to the nearest dart, where that is within the first radius."""
    gaps = np.full((height, width), np.inf, np.float32)
    while True:
        reach = int(radius)
        for dart in range(len(v)):
            row, column = v[dart], u[dart]
            if gaps[row, column] < radius * radius:
                continue
            for i in range(max(row - reach, 0), min(row + reach + 1, height)):
                for j in range(max(column - reach, 0), min(column + reach + 1, width)):
                    gaps[i, j] = min(gaps[i, j], (i - row) ** 2 + (j - column) ** 2)
            count -= 1
            if not count:
                return gaps
        radius *= POISSON_SHRINK
