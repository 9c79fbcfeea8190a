"""Simulated sensors. Depth images are H x W float32 metres, with 0 where there is none."""

import cv2
import numpy as np

from depth_completion_ros.jit import kernel

KITTI_BEAM_DEG = 0.42


def beams(depth: np.ndarray, K: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """What a spinning LiDAR at the camera returns, with `count` beams spread over the image."""
    top, bottom = np.arctan((np.array([0, len(depth)]) - K[1, 2]) / K[1, 1])
    dips = top + (np.arange(count) + 0.5) / count * (bottom - top)
    rays = spinning_rays(depth.shape, K, dips, np.radians(0.2), rng)
    return np.where(rays & np.isfinite(depth), depth, 0).astype(np.float32)


def spinning_rays(
    shape: tuple, K: np.ndarray, dips: np.ndarray, step: float, rng: np.random.Generator
) -> np.ndarray:
    """The pixels of beams at `dips` below the horizontal, fired every `step`; both in radians."""
    left, right = np.arctan((np.array([0, shape[1]]) - K[0, 2]) / K[0, 0])
    azimuths = np.arange(left, right, step) + rng.uniform(0, step, (len(dips), 1))
    u = K[0, 2] + K[0, 0] * np.tan(azimuths)
    v = K[1, 2] + K[1, 1] * np.tan(dips)[:, None] / np.cos(azimuths)
    return _mask(shape, u, v)


def rosette_rays(shape: tuple, count: int, rng: np.random.Generator) -> np.ndarray:
    """The pixels of a LiDAR with two counter-rotating prisms, such as a Livox."""
    turn = np.arange(count) * rng.uniform(0.005, 0.03) + rng.uniform(0, 100)
    spot = np.exp(1j * turn) + np.exp(-1j * rng.uniform(0.55, 0.7) * turn)
    spot *= max(shape) * rng.uniform(0.2, 0.5)
    centre = rng.uniform(0.3, 0.7, 2) * shape
    return _mask(shape, centre[1] + spot.real, centre[0] + spot.imag)


def corners(rgb: np.ndarray, count: int) -> np.ndarray:
    """The pixels of up to `count` corners, where a visual SLAM system has its landmarks."""
    found = cv2.goodFeaturesToTrack(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), count, 0.005, 4)
    u, v = np.zeros((2, 0)) if found is None else found.reshape(-1, 2).T
    return _mask(rgb.shape[:2], u, v)


def zones(depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An 8 x 8 time-of-flight sensor: each zone's median depth, at the zone's centre."""
    side = int(min(depth.shape) * rng.uniform(0.7, 1) / 8)
    top, left = (rng.integers(extent - 8 * side + 1) for extent in depth.shape)
    window = np.s_[top : top + 8 * side, left : left + 8 * side]
    blocks = depth[window].reshape(8, side, 8, side).swapaxes(1, 2).reshape(8, 8, -1)
    sparse = np.zeros_like(depth)
    sparse[window][side // 2 :: side, side // 2 :: side] = np.sort(blocks)[..., side * side // 2]
    return sparse


def blobs(shape: tuple, share: float, rng: np.random.Generator) -> np.ndarray:
    """Irregular patches over about `share` of the image, like a depth camera's holes."""
    field = rng.random(rng.integers(4, 24, 2), np.float32)
    return cv2.resize(field, shape[::-1], interpolation=cv2.INTER_CUBIC) < share


def thin_beams(scan: np.ndarray, K: np.ndarray, every: float, phase: float = 0.0) -> np.ndarray:
    """Keep one beam in `every` of a projected KITTI scan, whose LiDAR is 8 cm above the camera."""
    v, u = np.divmod(np.flatnonzero(scan > 0), scan.shape[1])
    x, y = (u - K[0, 2]) / K[0, 0], (v - K[1, 2]) / K[1, 1]
    dip = np.degrees(np.arctan2(y + 0.08 / np.maximum(scan[v, u], 1), np.hypot(x, 1)))
    # The nudge keeps a multiple of a fractional `every` from rounding to just below itself.
    dropped = (np.round(dip / KITTI_BEAM_DEG + phase).astype(float) + 1e-6) % every >= 1
    thinned = scan.copy()
    thinned[v[dropped], u[dropped]] = 0
    return thinned


def with_outliers(sparse: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Make a `share` of the samples gross outliers: 2 to 4 times too near or, as often, too far."""
    pixels = np.flatnonzero(sparse > 0)
    wrong = rng.choice(pixels, int(share * len(pixels) + 0.5), replace=False)
    spoilt = sparse.copy()
    spoilt.ravel()[wrong] *= 2 ** (rng.uniform(1, 2, len(wrong)) * rng.choice((-1, 1), len(wrong)))
    return spoilt


def _mask(shape: tuple, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    u, v = np.rint(u).astype(int), np.rint(v).astype(int)
    inside = (u >= 0) & (u < shape[1]) & (v >= 0) & (v < shape[0])
    mask = np.zeros(shape, bool)
    mask[v[inside], u[inside]] = True
    return mask


def cast(
    depth: np.ndarray, rays: np.ndarray, parallax: tuple[float, float], error_px: np.ndarray
) -> np.ndarray:
    """Project into the camera what a sensor mounted beside it measures, see-through included.

    `rays` masks the sensor's view, which is the camera's with an even border. A point at depth z
    lies `parallax` / z pixels further along (x, y) in it. Surfaces that only the sensor sees
    continue the background. `error_px`, 2 x rays, moves each return as a poor calibration would.
    """
    return _cast(depth, rays, np.float32(parallax[0]), np.float32(parallax[1]), error_px)


@kernel(error_model="numpy")
def _cast(
    depth: np.ndarray, rays: np.ndarray, across: float, down: float, error_px: np.ndarray
) -> np.ndarray:
    (height, width), (rows, columns) = depth.shape, rays.shape
    top, left = (rows - height) // 2, (columns - width) // 2
    view = np.full(rays.shape, -1, np.float32)  # inverse depth; 0 gives no return, -1 is unseen
    for v in range(height):
        for u in range(width):
            inverse = np.float32(1) / depth[v, u] if depth[v, u] > 0 else np.float32(0)
            row, column = (
                int(v + top + down * inverse + 0.5),
                int(u + left + across * inverse + 0.5),
            )
            if 0 <= row < rows and 0 <= column < columns:
                view[row, column] = max(view[row, column], inverse)
    sparse = np.zeros_like(depth)
    length = max(abs(across), abs(down), 1e-6)
    for ray, pixel in enumerate(np.flatnonzero(rays)):
        row, column = divmod(pixel, columns)
        inverse = view[row, column]
        if inverse < 0:
            inverse = np.float32(np.inf)
            for sign in (-1, 1):
                seen = np.float32(-1)
                for step in range(1, 64):
                    i = int(row + sign * step * down / length + 0.5)
                    j = int(column + sign * step * across / length + 0.5)
                    seen = view[i, j] if 0 <= i < rows and 0 <= j < columns else np.float32(0)
                    if seen >= 0:
                        break
                inverse = min(inverse, seen)
        if inverse > 0:
            v = int(np.floor(row - top - down * inverse + error_px[1, ray] + 0.5))
            u = int(np.floor(column - left - across * inverse + error_px[0, ray] + 0.5))
            if 0 <= v < height and 0 <= u < width and not 0 < sparse[v, u] < 1 / inverse:
                sparse[v, u] = 1 / inverse
    return sparse
