"""Depth as colour, for people to look at."""

import cv2
import numpy as np

_LEVELS = np.arange(256, dtype=np.uint8)[None]
# RGBA as one number each, since one look-up is three times as quick as `applyColorMap`.
_TURBO = cv2.cvtColor(cv2.applyColorMap(_LEVELS, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGBA)
_TURBO = _TURBO.view(np.int32)[..., 0]


def colourise(depth_m: np.ndarray, near_m: float, far_m: float) -> np.ndarray:
    """H x W x 3 RGB on a logarithmic scale, from red at `near_m` (and NaN) to blue at `far_m`."""
    gain, near, far = 255 / np.log(far_m / near_m), np.float32(near_m), np.float32(far_m)
    within = np.clip(np.asarray(depth_m, np.float32, order="C"), near, far)
    logarithm = cv2.log(cv2.patchNaNs(within, float(near)))
    level = cv2.convertScaleAbs(logarithm, alpha=-gain, beta=gain * np.log(far_m))
    rgba = cv2.LUT(level, _TURBO).view(np.uint8).reshape(*level.shape, 4)
    return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)


def preview(rgb: np.ndarray, depth_m: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The image, dimmed, with coloured depth laid over it where that is `valid`."""
    picture = cv2.convertScaleAbs(rgb, alpha=0.4)
    seen = depth_m[::8, ::8][valid[::8, ::8]]
    if len(seen) == 0:
        return picture
    colours = colourise(depth_m, *_scale(seen))
    return cv2.copyTo(cv2.addWeighted(colours, 0.75, rgb, 0.25, 0), valid.view(np.uint8), picture)


def overlay(rgb: np.ndarray, sparse_m: np.ndarray) -> np.ndarray:
    """The image with a coloured dot on each sample; the fewer they are, the larger the dots."""
    samples = sparse_m[sparse_m > 0]
    if len(samples) == 0:
        return rgb.copy()
    side = int(np.clip(np.sqrt(sparse_m.size / len(samples)) / 2.5, 1, 2 + max(rgb.shape) // 600))
    dots = cv2.dilate(sparse_m, np.ones((side, side), np.uint8))
    return cv2.copyTo(colourise(dots, *_scale(samples)), (dots > 0).view(np.uint8), rgb.copy())


def _scale(depths_m: np.ndarray) -> tuple[float, float]:
    """It ends at powers of two, so that colours hold still from frame to frame."""
    near, far = np.floor(np.log2(np.percentile(depths_m, [2, 98])))
    return 2**near, 2 ** (far + 1)


def labelled(rgb: np.ndarray, text: str) -> np.ndarray:
    """`rgb` under a bar with `text`."""
    bar = np.full((32, rgb.shape[1], 3), 255, np.uint8)
    cv2.putText(bar, text, (8, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 1, cv2.LINE_AA)
    return np.vstack([bar, rgb])
