"""What the stems of the guidance network read. Depth images are H x W float32 metres."""

import cv2
import numpy as np

RAW_CHANNELS = (1, 1)
CHANNELS = (6, 5)
"""Of the samples and of the first estimate."""
KNOWN, LEVEL = 0, 6
"""Which encoded channels mark the samples, and hold log depth."""
CONTEXT = 20
"""Pixels around a crop that are enough to encode it almost as its frame would."""


def raw(sparse: np.ndarray, first: np.ndarray) -> np.ndarray:
    """H x W x 2, as published: S, and the estimate with S written in."""
    return np.stack([sparse, np.where(sparse > 0, sparse, first)], -1)


def encoded(
    rgb: np.ndarray, sparse: np.ndarray, first: np.ndarray, unit_m: float, spacing: float
) -> np.ndarray:
    """H x W x 11: the same, free of scale, with each sample spread over the pixels nearest to it.

    A small network would otherwise spend its training on learning to do that. `unit_m` is the
    frame's typical depth, and `spacing` its pixels between samples. There must be a sample.
    """
    known = sparse > 0
    gap, label = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    label -= 1
    level, samples = np.log(first / np.float32(unit_m)), np.log(sparse[known] / np.float32(unit_m))
    colour = cv2.absdiff(rgb, rgb[known].take(label, 0))
    channels = (
        known * np.float32(3),
        np.log(gap + 1) - 1.5,
        np.full_like(gap, np.log(spacing / 12)),
        _squash(samples.take(label) - level, 0.03),
        _squash(samples - level[known], 0.01).take(label),
        np.log(cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY) / np.float32(12) + 0.3),
        2 * level,
        _squash(level - cv2.blur(level, (5, 5)), 0.005),
        _squash(level - cv2.blur(level, (17, 17)), 0.02),
        np.sin(6 * level),
        np.cos(6 * level),
    )
    return np.stack(channels, -1, dtype=np.float32)


def _squash(values: np.ndarray, knee: float) -> np.ndarray:
    """Linear up to `knee`, and logarithmic beyond."""
    return np.copysign(np.log(1 + np.abs(values) / knee), values)
