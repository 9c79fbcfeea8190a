"""Draw a sensor for a training crop, so that one model meets every pattern and density."""

import cv2
import numpy as np

from depth_completion_ros.sampling import patterns, sensors
from depth_completion_ros.training.augment import View

#                 real rooms, generated rooms, outdoors
SHARES = {
    "random": (0.56, 0.25, 0.05),
    "golden": (0.14, 0.04, 0.01),
    "beams": (0.11, 0.55, 0.86),
    "rosette": (0.04, 0.06, 0.04),
    "corners": (0.08, 0.05, 0.03),
    "zones": (0.03, 0.02, 0.00),
    "holes": (0.04, 0.03, 0.01),
}
BORDER = (16, 48)
"""Rows and columns by which a simulated LiDAR's view exceeds the camera's on each side."""
# The spacing of a 64-beam LiDAR with two blocks of lasers, a third and a half degree apart.
_DIPS_DEG = np.concatenate([np.arange(-2, 8.4, 1 / 3), np.arange(8.83, 24.5, 0.5)])


def draw_samples(view: View, rng: np.random.Generator) -> np.ndarray:
    """Sparse H x W depth in metres. It may be empty."""
    if view.lidar is not None and (view.surface is None or rng.random() < 0.8):
        sparse = _thinned(view.lidar, view.K, rng)
        if view.surface is None:  # the scan is also the truth, so hold some of it out
            sparse = sparse * (rng.random(sparse.shape, np.float32) < rng.uniform(0.75, 0.95))
        return sparse
    assert view.surface is not None
    surface = np.where(view.surface < np.inf, view.surface, np.float32(0))
    column = 2 if view.outdoor else int(view.exact)
    match rng.choice(list(SHARES), p=[share[column] for share in SHARES.values()]):
        case "random":
            sparse = surface * patterns.random(surface > 0, _count(rng), rng)
        case "golden":
            sparse = surface * patterns.golden(surface > 0, _count(rng), rng.random())
        case "corners":
            sparse = surface * sensors.corners(view.rgb, int(10 * 40 ** rng.random()))
            _disturb(sparse, rng.uniform(0, 0.04), rng.uniform(0, 0.06), rng)
        case "zones":
            sparse = sensors.zones(surface, rng)
            _disturb(sparse, 0.01, 0, rng)
        case "holes":
            sparse = surface * ~sensors.blobs(surface.shape, rng.uniform(0.1, 0.6), rng)
        case kind:
            sparse = _scan(view, surface, kind, rng)
    if rng.random() < 0.06:  # a sensor that covers part of the view
        axis = rng.integers(2)
        cut = int(sparse.shape[axis] * rng.uniform(0.3, 0.7))
        sparse.swapaxes(0, axis)[slice(cut) if rng.random() < 0.5 else slice(cut, None)] = 0
    return sparse


def plain_samples(
    depth: np.ndarray, rng: np.random.Generator, sparser: float = 0, zoom: float = 1
) -> np.ndarray:
    """Exact random or golden samples, about one in 140 pixels of the frame before its `zoom`.

    With the chance `sparser`, anything from one in 60 to one in 2,000.
    """
    spacing = 60 * 33 ** rng.random() if rng.random() < sparser else 140 * rng.lognormal(0, 0.25)
    count = round(np.count_nonzero(depth) / spacing / zoom**2)
    if rng.random() < 0.15:
        return depth * patterns.golden(depth > 0, count, rng.random())
    return depth * patterns.random(depth > 0, count, rng)


def _count(rng: np.random.Generator) -> int:
    """From 5 to 20,000, mostly in the hundreds."""
    if rng.random() < 0.25:
        return int(5 * 4000 ** rng.random())
    return int(np.clip(rng.lognormal(np.log(260), 1.1), 5, 20_000))


def _thinned(scan: np.ndarray, K: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    every = rng.choice([1, 2, 4, 8, 16, 64], p=[0.33, 0.19, 0.19, 0.15, 0.13, 0.01])
    phase = rng.uniform(0, every) if rng.random() < 0.6 else 0
    return sensors.thin_beams(scan, K, every, phase) if every > 1 else scan


def _scan(view: View, surface: np.ndarray, kind: str, rng: np.random.Generator) -> np.ndarray:
    """A LiDAR mounted away from the camera, a little out of calibration, that misses some spots."""
    assert view.surface is not None
    shape = tuple(side + 2 * border for side, border in zip(surface.shape, BORDER, strict=True))
    K = view.K.copy()
    K[:2, 2] += BORDER[::-1]
    blocks = kind == "beams" and view.outdoor and rng.random() < (0.5 if view.exact else 0.9)
    if kind == "rosette":
        rays = sensors.rosette_rays(shape, int(1000 * 15 ** rng.random()), rng)
    elif blocks:
        dips = _DIPS_DEG + rng.normal(-0.3, 0.5) + rng.normal(0, 0.04, len(_DIPS_DEG))
        rays = sensors.spinning_rays(shape, K, np.radians(dips), np.radians(0.18), rng)
    else:
        count = round(128 ** rng.random() ** 0.5)
        spacing = (
            np.radians(rng.uniform(22, 90 if count > 16 and rng.random() < 0.5 else 45)) / count
        )
        dips = (np.arange(count) - count / 2 + rng.random()) * spacing + rng.normal(0.03, 0.04)
        rays = sensors.spinning_rays(shape, K, dips, np.radians(rng.uniform(0.1, 0.5)), rng)
    if rng.random() < 0.5:
        rays &= ~sensors.blobs(shape, rng.uniform(0, 0.15), rng)
    offset_m = rng.normal([0, 0.08], [0.15, 0.04]) if view.outdoor else rng.normal(0, 0.04, 2)
    if view.outdoor and rng.random() < 0.4:
        offset_m[0] = rng.uniform(-0.7, 0.7)
    error_px = rng.normal(0, 2 if rng.random() < 0.15 else 0.6, (2, 1)) * [[1], [0.5]]
    error_px = error_px + rng.normal(0, 0.3, (2, np.count_nonzero(rays)))
    # The pipeline drops hidden points, so that a far return among near ones is often a real gap.
    if view.exact and rng.random() < (0.35 if view.outdoor else 0.7):
        offset_m, error_px = 0 * offset_m, error_px * rng.uniform(0, 0.6)
    sparse = sensors.cast(surface, rays, tuple(offset_m * K[0, 0]), error_px)
    _disturb(sparse, rng.uniform(0, 0.003), 0.002 * (rng.random() < 0.3), rng)
    return _thinned(sparse, view.K, rng) if blocks else sparse


def _disturb(sparse: np.ndarray, noise: float, outliers: float, rng: np.random.Generator) -> None:
    """Add relative `noise`, and make the share `outliers` of the samples quite wrong."""
    pixels = np.flatnonzero(sparse > 0)
    spread = np.where(rng.random(len(pixels)) < outliers, 0.5, noise)
    sparse.ravel()[pixels] *= np.exp(rng.normal(0, spread))


def close_gaps(truth: np.ndarray) -> np.ndarray:
    """Fill the pixels within 3 of semi-dense truth from the nearest one."""
    empty = (truth == 0).view(np.uint8)
    gap, label = cv2.distanceTransformWithLabels(
        empty, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return truth[truth != 0][label - 1] * (gap <= 3)
