"""From a completed frame back to points."""

import numpy as np

from depth_completion_ros.data import CompletedFrame
from depth_completion_ros.jit import kernel


def coloured_cloud(frame: CompletedFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the valid pixels as N x 3 float32 metres in `frame.frame_id`, and N x 3 uint8 RGB.

    Past `max_cloud_points` they are thinned evenly. The step varies by the golden ratio, since
    a fixed one can miss a pole in every row.
    """
    pixels = np.flatnonzero(frame.valid)
    if 0 < (limit := frame.settings.max_cloud_points) < len(pixels):
        pixels = _thinned(pixels, limit)
    xyz = _lifted(
        pixels, frame.depth_m.take(pixels), frame.valid.shape[1], np.array(frame.camera.p)
    )
    return xyz, frame.rgb.reshape(-1, 3).take(pixels, axis=0)


@kernel
def _thinned(pixels: np.ndarray, limit: int) -> np.ndarray:
    kept, start = np.empty(limit, pixels.dtype), 0
    for i in range(limit):
        end, jitter = (i + 1) * len(pixels) // limit, i * 0.6180339887498949
        kept[i] = pixels[start + int((jitter - np.floor(jitter)) * (end - start))]
        start = end
    return kept


@kernel(error_model="numpy")
def _lifted(pixels: np.ndarray, depth_m: np.ndarray, width: int, p: np.ndarray) -> np.ndarray:
    fx, cx, tx, fy, cy, ty = p[0], p[2], p[3], p[5], p[6], p[7]
    xyz = np.empty((len(pixels), 3), np.float32)
    for i in range(len(pixels)):
        (row, column), z = divmod(pixels[i], width), depth_m[i]
        xyz[i, 0], xyz[i, 1], xyz[i, 2] = (
            ((column - cx) * z - tx) / fx,
            ((row - cy) * z - ty) / fy,
            z,
        )
    return xyz
