"""Flicker: how far the depth of a tracked point strays from steady motion. It needs no poses."""

from collections.abc import Sequence

import cv2
import numpy as np

TRACKED_WIDTH = 480
GRID_PX = 12
MAX_SPAN_NS = 1_100_000_000


class Tracks:
    """A grid of points on the middle one of three images, followed into the other two."""

    def __init__(self, images: Sequence[np.ndarray], stamps_ns: Sequence[int]) -> None:
        self._pixels: list[tuple[np.ndarray, np.ndarray]] = []
        first_ns, middle_ns, last_ns = stamps_ns
        in_order = first_ns < middle_ns < last_ns < first_ns + MAX_SPAN_NS
        if not in_order or len({image.shape for image in images}) > 1:
            return
        self._share = (middle_ns - first_ns) / (last_ns - first_ns)
        height, width, _ = images[0].shape
        scale = min(1.0, TRACKED_WIDTH / width)
        before, middle, after = (
            cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None, None, scale, scale)
            for rgb in images
        )
        grid = np.mgrid[: middle.shape[1] : GRID_PX, : middle.shape[0] : GRID_PX]
        here = grid.reshape(2, -1).T.astype(np.float32, order="C")
        (back, had), (ahead, has) = _follow(middle, before, here), _follow(middle, after, here)
        places = np.rint((np.stack([back, here, ahead]) + 0.5) / scale - 0.5)
        kept = had & has & ((places >= 0) & (places < (width, height))).all(axis=(0, 2))
        self._pixels = [(v, u) for u, v in places[:, kept].astype(int).transpose(0, 2, 1)]

    def flicker(self, depths_m: Sequence[np.ndarray]) -> float:
        """The mean of |middle depth - the line between the other two| / depth; NaN if unknown.

        `depths_m` are the three depth images, NaN where unpublished.
        """
        if not self._pixels:
            return np.nan
        before, middle, after = (z[at] for z, at in zip(depths_m, self._pixels, strict=True))
        strays = np.abs(before + self._share * (after - before) - middle) / middle
        strays = strays[np.isfinite(strays)]
        return float(strays.mean()) if len(strays) else np.nan


def _follow(source: np.ndarray, target: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, ...]:
    """Where the points went, and which of them come back when followed the other way."""
    there, found, _ = cv2.calcOpticalFlowPyrLK(source, target, points, None, winSize=(15, 15))
    back, refound, _ = cv2.calcOpticalFlowPyrLK(target, source, there, None, winSize=(15, 15))
    return there, (found & refound).ravel().astype(bool) & (np.hypot(*(back - points).T) < 0.5)
