"""Depth as colour, for people to look at."""

import cv2
import numpy as np


def colourise(depth_m: np.ndarray, near_m: float, far_m: float) -> np.ndarray:
    """H x W x 3 RGB on a logarithmic scale, from red at `near_m` to blue at `far_m`."""
    gain = 255 / np.log(far_m / near_m)
    logarithm = cv2.log(np.fmin(np.fmax(depth_m, np.float32(near_m)), np.float32(far_m)))
    level = cv2.convertScaleAbs(logarithm, alpha=-gain, beta=gain * np.log(far_m))
    return cv2.cvtColor(cv2.applyColorMap(level, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)


def preview(rgb: np.ndarray, depth_m: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The image, dimmed, with coloured depth laid over it where that is `valid`."""
    picture = cv2.convertScaleAbs(rgb, alpha=0.4)
    seen = depth_m[::8, ::8][valid[::8, ::8]]
    if len(seen) == 0:
        return picture
    # The scale ends at powers of two, so that colours hold still from frame to frame.
    near, far = np.log2(np.percentile(seen, [2, 98]))
    colours = colourise(depth_m, 2 ** np.floor(near), 2 ** (np.floor(far) + 1))
    return cv2.copyTo(cv2.addWeighted(colours, 0.75, rgb, 0.25, 0), valid.view(np.uint8), picture)


def labelled(rgb: np.ndarray, text: str) -> np.ndarray:
    """`rgb` under a bar with `text`."""
    bar = np.full((32, rgb.shape[1], 3), 255, np.uint8)
    cv2.putText(bar, text, (8, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 1, cv2.LINE_AA)
    return np.vstack([bar, rgb])
