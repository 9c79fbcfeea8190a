"""From a completed frame back to points."""

import numpy as np

from depth_completion_ros.data import CompletedFrame


def coloured_cloud(frame: CompletedFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the valid pixels as N x 3 float32 metres in `frame.frame_id`, and N x 3 uint8 RGB.

    Past `max_cloud_points` they are thinned evenly. The step varies by the golden ratio, since
    a fixed one can miss a pole in every row.
    """
    pixels = np.flatnonzero(frame.valid)
    limit = frame.settings.max_cloud_points
    if 0 < limit < len(pixels):
        edges = np.arange(limit + 1) * len(pixels) // limit
        jitter = np.arange(limit) * 0.6180339887498949
        pixels = pixels[edges[:-1] + ((jitter - np.floor(jitter)) * np.diff(edges)).astype(int)]
    rows, columns = np.divmod(pixels, frame.valid.shape[1])
    fx, _, cx, tx, _, fy, cy, ty = frame.camera.p[:8]
    z = frame.depth_m.take(pixels)
    xyz = np.empty((len(pixels), 3), np.float32)
    xyz[:, 0] = ((columns - cx) * z - tx) / fx
    xyz[:, 1] = ((rows - cy) * z - ty) / fy
    xyz[:, 2] = z
    return xyz, frame.rgb.reshape(-1, 3).take(pixels, axis=0)
