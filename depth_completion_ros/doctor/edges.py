"""Whether the points fit the image: where depth jumps between two samples, colour should too.

Samples are compared in pairs, so a gap of any width between beams will do. Each pair's contrast
is ranked against its own contrast at other turns of the camera, so that foliage, which has
contrast everywhere, counts for no more than a plain wall.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from depth_completion_ros.jit import kernel

FOCAL_PX = 360.0  # images are shrunk to this, at which a pixel is 0.16 degrees
JUMP = 1.15
MAX_JUMPS = 400
MIN_SPAN_RAD, MAX_SPAN_RAD = np.radians(0.6), np.radians(3.0)
SEARCH_DEG = 5
TOLERANCE_DEG = 1.5

_FINE, _COARSE = (
    np.arange(-3 * SEARCH_DEG, 3 * SEARCH_DEG + 1) / 3,
    np.arange(-SEARCH_DEG, SEARCH_DEG + 1),
)
_TURNS = np.stack(np.meshgrid(_FINE, _FINE, _COARSE, indexing="ij"), axis=-1)
_NONE_THEN_OTHERS = np.vstack([np.zeros(3), _TURNS[9:22:2, 9:22:2, SEARCH_DEG].reshape(-1, 3)])


@dataclass(frozen=True)
class Alignment:
    """`verdict` is "together", "turned" by `turn_deg`, "apart" at any turn, or "unknown".

    `turn_deg` is the rotation vector, in the camera's axes, at which the points fit best. `score`
    is the fit with next to no turn and `best_score` there, in standard deviations of all turns.
    """

    verdict: str
    edges: int
    turn_deg: tuple[float, ...] = (0.0, 0.0, 0.0)
    score: float = 0.0
    best_score: float = 0.0


@dataclass(frozen=True, eq=False)
class Picture:
    """An image, shrunk and smoothed, and its intrinsics."""

    colours: np.ndarray
    matrix: np.ndarray

    @classmethod
    def of(cls, rgb: np.ndarray, matrix: np.ndarray) -> "Picture":
        """Prepare a rectified image whose intrinsics are `matrix`."""
        scale = min(1.0, FOCAL_PX / matrix[0, 0])
        small = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        shift = (scale - 1) / 2
        # The root evens out contrast between sun and shade.
        colours = np.sqrt(cv2.GaussianBlur(small.astype(np.float32), (0, 0), 0.7))
        return cls(colours, np.array([[scale, 0, shift], [0, scale, shift], [0, 0, 1]]) @ matrix)


def jumps(sparse_m: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return the outlines of objects as N x 2 x 2 rays (x, y) at z = 1, one on either side."""
    rows, columns = np.nonzero(sparse_m > 0)
    rays = (np.column_stack([columns, rows]) - matrix[:2, 2]) / matrix.diagonal()[:2]
    # One sample in each 0.2 degrees is enough, and keeps a depth camera as quick as a LiDAR.
    cells = np.floor(rays * 300).astype(np.int64) @ [1, 1 << 20]
    kept = np.unique(cells, return_index=True)[1]
    rays, inverse = rays[kept], 1 / sparse_m[rows, columns][kept]
    if len(rays) < 4:
        return np.zeros((0, 2, 2))
    found = [_jumps_along(axis, rays, inverse) for axis in (0, 1)]
    return np.concatenate([pairs[:: len(pairs) * 2 // MAX_JUMPS + 1] for pairs in found])


def _jumps_along(axis: int, rays: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    after = _neighbours(rays, axis, 1)
    before = _neighbours(rays, axis, -1)
    one = np.flatnonzero((after >= 0) & (before >= 0) & (after[after] >= 0))
    other = after[one]
    # On a plane, however steep, inverse depth changes evenly; at an outline, in one step alone.
    step = np.abs(inverse[one] - inverse[other])
    beside = np.maximum(
        np.abs(inverse[one] - inverse[before[one]]), np.abs(inverse[other] - inverse[after[other]])
    )
    outline = (step > (JUMP - 1) * np.minimum(inverse[one], inverse[other])) & (step > 3 * beside)
    pairs = np.stack([rays[one[outline]], rays[other[outline]]], axis=1)
    # Widened, since neither a beam nor a lens is sharp.
    lacking = np.maximum(MIN_SPAN_RAD - (pairs[:, 1, axis] - pairs[:, 0, axis]), 0)
    pairs[..., axis] += lacking[:, None] * [-0.5, 0.5]
    return pairs


def _neighbours(rays: np.ndarray, axis: int, sign: int) -> np.ndarray:
    """The index of each sample's next in one direction, or -1."""
    squeezed = rays * np.where(np.arange(2) == axis, 0.25, 1)
    tree, chosen = cKDTree(squeezed), np.full(len(rays), -1)
    # The circle of a probe ahead holds what is ahead, and touches the sample itself.
    for reach in np.geomspace(1 / 300, MAX_SPAN_RAD, 5) * 0.25:
        open_ = np.flatnonzero(chosen < 0)
        probes = squeezed[open_]
        probes[:, axis] += sign * reach
        distance, index = tree.query(probes, distance_upper_bound=0.7 * reach)
        chosen[open_] = np.where(np.isfinite(distance), index, -1)
    return chosen


def align(frames: Sequence[tuple[np.ndarray, Picture]]) -> Alignment:
    """Search for the turn of the camera at which the `jumps` of these frames fit their images."""
    # A rig at rest shows one scene, however many frames it takes.
    distinct = list(frames[:1])
    for pairs, picture in frames[1:]:
        one, other = picture.colours, distinct[-1][1].colours
        if one.shape != other.shape or np.mean(np.abs(one - other) > 1) > 0.02:
            distinct.append((pairs, picture))
    count = sum(len(pairs) for pairs, _ in distinct)
    turns = _TURNS.reshape(-1, 3)
    fits = np.sum([_fit_at(*frame, turns) for frame in distinct], 0).reshape(_TURNS.shape[:3])
    # Only a sharp peak counts: a broad rise is the points moving from road to buildings.
    fits = (fits - gaussian_filter(fits, (5, 5, 0), mode="nearest")).ravel()
    if count < 30 or not fits.std() > 0:
        return Alignment("unknown", count)
    scores = fits / fits.std()
    best = scores.argmax()
    as_is = scores[np.linalg.norm(turns * (1, 1, 0.7), axis=1) < 0.9].max()
    # Chance peaks reach 5 in one frame of a 16-beam LiDAR, and 4.7 in sixteen.
    elsewhere = np.linalg.norm(turns[best]) > TOLERANCE_DEG and as_is < 0.8 * scores[best]
    if elsewhere and scores[best] > (5.0 if count > 1500 else 5.5):
        verdict = "turned"
    elif not elsewhere and as_is > 4.5:
        verdict = "together"
    else:
        verdict = "apart" if as_is < 3 and count > 2000 else "unknown"
    return Alignment(verdict, count, tuple(turns[best].tolist()), float(as_is), float(scores[best]))


def fit_as_is(pairs: np.ndarray, picture: Picture) -> float:
    """Return how much better `pairs` fit than if turned a little: a sum of standard scores."""
    return float(_fit_at(pairs, picture, _NONE_THEN_OTHERS)[0])


def _fit_at(pairs: np.ndarray, picture: Picture, turns_deg: np.ndarray) -> np.ndarray:
    to_pixels = picture.matrix @ Rotation.from_rotvec(np.radians(turns_deg)).as_matrix()
    return _fit(pairs.astype(np.float32), picture.colours, to_pixels.astype(np.float32))


@kernel
def _fit(pairs: np.ndarray, colours: np.ndarray, to_pixels: np.ndarray) -> np.ndarray:
    height, width, _ = colours.shape
    total, contrast = np.zeros(len(to_pixels)), np.empty(len(to_pixels), np.float32)
    for pair in pairs:
        x0, y0, x1, y1 = pair[0, 0], pair[0, 1], pair[1, 0], pair[1, 1]
        count, mean, square = 0, 0.0, 0.0
        for k in range(len(to_pixels)):
            m = to_pixels[k]
            w0 = 1 / max(m[2, 0] * x0 + m[2, 1] * y0 + m[2, 2], 1e-3)
            w1 = 1 / max(m[2, 0] * x1 + m[2, 1] * y1 + m[2, 2], 1e-3)
            u0 = (m[0, 0] * x0 + m[0, 1] * y0 + m[0, 2]) * w0 + 0.5
            v0 = (m[1, 0] * x0 + m[1, 1] * y0 + m[1, 2]) * w0 + 0.5
            u1 = (m[0, 0] * x1 + m[0, 1] * y1 + m[0, 2]) * w1 + 0.5
            v1 = (m[1, 0] * x1 + m[1, 1] * y1 + m[1, 2]) * w1 + 0.5
            contrast[k] = -1
            if min(u0, v0, u1, v1) >= 0 and max(u0, u1) < width and max(v0, v1) < height:
                difference = 0.0
                for c in range(3):
                    difference += abs(colours[int(v0), int(u0), c] - colours[int(v1), int(u1), c])
                contrast[k] = np.sqrt(difference)
                count, mean, square = count + 1, mean + contrast[k], square + difference
        if 2 * count > len(to_pixels):
            mean /= count
            spread = np.sqrt(max(square / count - mean * mean, 0.0)) + 0.1  # above sensor noise
            for k in range(len(to_pixels)):
                if contrast[k] >= 0:
                    total[k] += (contrast[k] - mean) / spread
    return total
