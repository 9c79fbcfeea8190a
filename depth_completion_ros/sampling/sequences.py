"""The low-discrepancy sequences of Xiong et al. (2020), section 3.1.

Each gives its terms k = 1 to `count` in the unit square, as the two coordinates' arrays.
"""

import numpy as np

GOLDEN_RATIO = (1 + 5**0.5) / 2
PLASTIC_NUMBER = 1.32471795724474602596
"""The root of x³ = x + 1."""

Terms = tuple[np.ndarray, np.ndarray]


def van_der_corput(count: int, base: int) -> np.ndarray:
    """The digits of each k, mirrored about the radix point."""
    rest, mirrored, scale = np.arange(1, count + 1), np.zeros(count, np.int64), 1
    while scale <= count:
        rest, digit = np.divmod(rest, base)
        mirrored, scale = mirrored * base + digit, scale * base
    return mirrored / scale


def halton(count: int) -> Terms:
    """Halton(2, 3)."""
    return van_der_corput(count, 2), van_der_corput(count, 3)


def golden(count: int, phase: float = 0.0) -> Terms:
    """Equation 3, with m = 6 and n = 11. Unlike the others, its terms depend on `count`."""
    k = np.arange(1, count + 1)
    return (k + 6) / (count + 11), (k / GOLDEN_RATIO + phase) % 1


def plastic(count: int) -> Terms:
    """Equation 4, whose second step, φ / (φ + 1), is 1 / φ²."""
    k = np.arange(1, count + 1)
    return k / PLASTIC_NUMBER % 1, k / PLASTIC_NUMBER**2 % 1


def r2(count: int) -> Terms:
    """Equation 5: `plastic`, one term on and half the square away."""
    across, down = plastic(count + 1)
    return (across[1:] + 0.5) % 1, (down[1:] + 0.5) % 1
