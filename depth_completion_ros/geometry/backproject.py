"""From a completed frame back to points."""

import numpy as np

from depth_completion_ros.data import CompletedFrame
from depth_completion_ros.jit import kernel

SURFACE = 1.025  # the largest ratio of depths between neighbours on one surface


def coloured_cloud(frame: CompletedFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the valid pixels as N x 3 float32 metres in `frame.frame_id`, and N x 3 uint8 RGB.

    Past `max_cloud_points` they are thinned evenly, but what is narrower than the step, such as
    a pole, keeps a point in each row. Such points get at least half of the limit, and those that
    were measured at least half of that.
    """
    limit, count = frame.settings.max_cloud_points, np.count_nonzero(frame.valid)
    if 0 < limit < count:
        runs = _runs(*map(np.ascontiguousarray, (frame.valid, frame.depth_m)), count)
        narrow = runs[:, 1] * limit < count
        wide, points = runs[~narrow], runs[narrow]
        measured = _to_points(points, frame.sparse_m.ravel())
        room = max(limit // 2, limit - wide[:, 1].sum())
        first = _thinned(points[measured], max(room // 2, room - np.count_nonzero(~measured)))
        first = np.concatenate([first, _thinned(points[~measured], room - len(first))])
        pixels = np.concatenate([first, _thinned(wide, limit - len(first))])
    else:
        pixels = np.flatnonzero(frame.valid)
    xyz = _lifted(
        pixels, frame.depth_m.take(pixels), frame.valid.shape[1], np.array(frame.camera.p)
    )
    return xyz, frame.rgb.reshape(-1, 3).take(pixels, axis=0)


@kernel
def _runs(valid: np.ndarray, depth_m: np.ndarray, count: int) -> np.ndarray:
    """The first pixel and the length of each stretch of a row that lies on one surface."""
    height, width = valid.shape
    runs, found = np.empty((count, 2), np.int64), 0
    for row in range(height):
        known, z, start = valid[row], depth_m[row], 0
        for end in range(1, width + 1):
            joined = end < width and known[end] == known[end - 1]
            if joined and known[end]:
                joined = z[end] < SURFACE * z[end - 1] and z[end - 1] < SURFACE * z[end]
            if not joined:
                if known[start]:
                    runs[found, 0], runs[found, 1] = row * width + start, end - start
                    found += 1
                start = end
    return runs[:found]


@kernel
def _to_points(runs: np.ndarray, sparse_m: np.ndarray) -> np.ndarray:
    """Shorten each run to its nearest sample, or else its middle. Mark those that had one."""
    measured = np.zeros(len(runs), np.bool_)
    for i in range(len(runs)):
        start, length = runs[i]
        runs[i, 0], runs[i, 1] = start + length // 2, 1
        for pixel in range(start, start + length):
            if sparse_m[pixel] > 0 and (not measured[i] or sparse_m[pixel] < sparse_m[runs[i, 0]]):
                runs[i, 0], measured[i] = pixel, True
    return measured


@kernel
def _thinned(runs: np.ndarray, limit: int) -> np.ndarray:
    """Up to `limit` of their pixels. The step varies by the golden ratio, so rows do not align."""
    count = runs[:, 1].sum()
    kept = np.empty(min(limit, count), np.int64)
    start = run = passed = 0
    for i in range(len(kept)):
        end, jitter = (i + 1) * count // len(kept), i * 0.6180339887498949
        chosen = start + int((jitter - np.floor(jitter)) * (end - start))
        while chosen >= passed + runs[run, 1]:
            run, passed = run + 1, passed + runs[run, 1]
        kept[i], start = runs[run, 0] + chosen - passed, end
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
