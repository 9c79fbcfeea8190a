"""Points to pixels. Projected points are N x 3 float32 rows of (u, v, depth in metres)."""

from dataclasses import dataclass

import numpy as np

from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.jit import kernel

_NO_TIMES = np.zeros(0, np.float32)


@dataclass(frozen=True, eq=False)
class PosedPoints:
    """Points, and the way from their frame to the camera at the image's instant.

    `xyz` is N x 3 and `times_s` N, both contiguous float32. `camera_from_points` is K x 4 x 4,
    for K instants spread evenly over `span_s`; with K = 1 the times are not used. `source` is
    "sensor" for raw returns seen from the frame's origin, "world" for points seen from anywhere,
    and "camera" for those of a depth image.
    """

    xyz: np.ndarray
    camera_from_points: np.ndarray
    times_s: np.ndarray | None = None
    span_s: tuple[float, float] = (0.0, 0.0)
    source: str = "sensor"
    frame_id: str = ""

    @property
    def origin(self) -> np.ndarray:
        """The origin of the points' frame, in the camera."""
        return self.camera_from_points[:, :3, 3].mean(axis=0)


def project(
    points: PosedPoints, camera: Camera, ranges_m: tuple[float, float], margin: float = 0.0
) -> np.ndarray:
    """Project the points that fall in the image or within `margin` pixels of it."""
    timed = points.times_s is not None and len(points.camera_from_points) > 1
    start, end = points.span_s
    min_range, min_depth = (0.0, ranges_m[0]) if points.source == "world" else (ranges_m[0], 0.0)
    return _project(
        points.xyz,
        points.times_s if timed else _NO_TIMES,
        np.ascontiguousarray(camera.matrix @ points.camera_from_points[:, :3]),
        float(start),
        (len(points.camera_from_points) - 1) / (end - start) if timed else 0.0,
        float(min_range),
        (max(float(min_depth), 1e-3), float(ranges_m[1])),
        (-0.5 - margin, camera.width - 0.5 + margin, camera.height - 0.5 + margin),
    )


def in_view(xyz: np.ndarray, camera_from_points: np.ndarray, camera: Camera) -> np.ndarray:
    """Return which of a few points, N x 3, fall in the image."""
    to_pixels = camera.matrix @ camera_from_points[:3]
    with np.errstate(invalid="ignore"):
        u, v, z = to_pixels[:, :3] @ xyz.T + to_pixels[:, 3:]
        inside = (u > 0) & (u < camera.width * z) & (v > 0) & (v < camera.height * z)
    return inside & xyz.any(axis=1)


@kernel(inline="always")
def _coordinate(knots: np.ndarray, row: int, point: tuple, between: tuple) -> float:
    """One row of the projection, blended between two knots."""
    (x, y, z), (this, after, fraction) = point, between
    one = knots[this, row, 0] * x + knots[this, row, 1] * y + knots[this, row, 2] * z
    two = knots[after, row, 0] * x + knots[after, row, 1] * y
    one += knots[this, row, 3]
    two += knots[after, row, 2] * z + knots[after, row, 3]
    return one + fraction * (two - one)


@kernel(error_model="numpy")
def _project(
    xyz: np.ndarray,
    times_s: np.ndarray,
    knots: np.ndarray,
    start_s: float,
    knots_per_s: float,
    min_range: float,
    depths: tuple[float, float],
    bounds: tuple[float, float, float],
) -> np.ndarray:
    projected = np.empty((len(xyz), 3), np.float32)
    low, right, bottom = bounds
    count = 0
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        # NaN and infinity fail one of the comparisons below; (0, 0, 0) is "no return".
        if not x * x + y * y + z * z > min_range * min_range:
            continue
        this, after, fraction = 0, 0, 0.0
        if len(times_s):
            position = (times_s[i] - start_s) * knots_per_s
            if not abs(position) < 1e3:
                continue
            this = min(max(int(position), 0), len(knots) - 2)
            after, fraction = this + 1, position - this
        point, between = (x, y, z), (np.uintp(this), np.uintp(after), fraction)
        depth = _coordinate(knots, 2, point, between)
        if not depths[0] <= depth <= depths[1]:
            continue
        u = _coordinate(knots, 0, point, between) / depth
        if not low <= u < right:
            continue
        v = _coordinate(knots, 1, point, between) / depth
        if low <= v < bottom:
            projected[count, 0], projected[count, 1], projected[count, 2] = u, v, depth
            count += 1
    return projected[:count]


@kernel
def z_buffer(projected: np.ndarray, depth_m: np.ndarray) -> None:
    """Draw projected points into an H x W float32 image, 0 where empty; the nearest wins."""
    height, width = depth_m.shape
    for i in range(len(projected)):
        column, row = int(np.floor(projected[i, 0] + 0.5)), int(np.floor(projected[i, 1] + 0.5))
        if not (0 <= column < width and 0 <= row < height):
            continue
        if depth_m[row, column] == 0 or projected[i, 2] < depth_m[row, column]:
            depth_m[row, column] = projected[i, 2]
