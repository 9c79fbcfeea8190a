"""An image and sparse depth in, dense depth out."""

import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from depth_completion_ros import validity
from depth_completion_ros.errors import InputError, ModelError
from depth_completion_ros.jit import kernel
from depth_completion_ros.networks import rescale
from depth_completion_ros.networks.checkpoint import read_checkpoint
from depth_completion_ros.networks.features import STRIDE, prepare
from depth_completion_ros.networks.interpolation import METHODS, interpolate
from depth_completion_ros.networks.neighbours import CELL, find_neighbours
from depth_completion_ros.runtimes import open_runtime
from depth_completion_ros.settings import Settings

MAX_PIXELS = 1 << 26
DEPTH_LIMITS_M = (1e-6, 1e9)
_DEFAULTS = Settings()


@dataclass(frozen=True)
class Completion:
    """Dense depth for one image. All three are H x W."""

    depth: np.ndarray
    """float32 metres along the optical axis, finite and positive everywhere."""
    uncertainty: np.ndarray
    """float32, the expected absolute error in metres."""
    valid: np.ndarray
    """bool, the pixels fit to publish."""


class Completer:
    """One model on one device. Calls from several threads take turns."""

    def __init__(
        self, model: str | Path = "realtime", device: str = "auto", threads: int = 0
    ) -> None:
        """Load a model by name or from a checkpoint's path; `threads` 0 uses every core."""
        checked = Settings(device=device, threads=threads)
        self._model = str(model)
        self._lock = threading.Lock()
        self._network = None
        if self._model not in METHODS:
            self._network = open_runtime(read_checkpoint(model), checked.device, checked.threads)

    @property
    def runtime(self) -> str:
        """The engine and the device in use, in words."""
        return self._network.name if self._network else "SciPy on the CPU"

    def complete(
        self, rgb: np.ndarray, sparse: np.ndarray, K: np.ndarray, settings: Settings = _DEFAULTS
    ) -> Completion:
        """Complete one rectified frame.

        `rgb` is H x W x 3 uint8, of any size. `sparse` is H x W float metres, where 0, NaN and
        infinity are no sample. `K` is 3 x 3. Of `settings`, `min_samples` and `max_uncertainty`
        decide which pixels are valid.
        """
        rgb, sparse, K = _checked(rgb, sparse, K)
        samples = _samples(sparse)
        # Below the least number of samples, no uncertainty is small enough.
        limit = settings.max_uncertainty if len(samples[0]) >= settings.min_samples else -1.0
        factor = rescale.shrink_factor(sparse.shape) if self._network else 1
        if factor == 1:
            return self._complete(rgb, samples, K, limit)
        small_rgb, sparse, K = rescale.shrink(rgb, samples, K, factor)
        small = self._complete(small_rgb, _samples(sparse), K, limit)
        maps = small.depth, small.uncertainty, small.valid
        return Completion(*rescale.enlarge(maps, small_rgb, rgb, factor))

    def _complete(
        self, rgb: np.ndarray, samples: tuple[np.ndarray, ...], K: np.ndarray, limit: float
    ) -> Completion:
        (u, v, depth_m), shape = samples, rgb.shape[:2]
        result = Completion(*(np.empty(shape, kind) for kind in ("f4", "f4", "?")))

        # Rows far from every sample, such as the sky above a LiDAR's top beam, skip the network.
        top, rows = _window(int(v[0]), int(v[-1]), len(u), shape, K[1, 1])
        window = slice(top, top + rows)
        neighbours = find_neighbours(u, v - top, depth_m, (rows, _round_up(shape[1])))
        K[1, 2] -= top
        depth, uncertainty = result.depth[window], result.uncertainty[window]
        with self._lock:
            if self._network:
                relative, error, sky = self._network(prepare(rgb[window], neighbours, K))
            else:
                relative, error, sky = interpolate(self._model, neighbours)
            if not _unpack(relative, error, neighbours.scale_m, depth, uncertainty):
                raise ModelError(f"the model {self._model} gave depth that is not finite")
            cells = validity.clear_of_sky(sky[0])

        focal_px = float(np.sqrt(K[0, 0] * K[1, 1]))
        cells &= validity.supported(neighbours, focal_px)
        validity.mark_valid(depth, uncertainty, cells, focal_px, limit, result.valid[window])
        for skipped, edge in ((slice(top), 0), (slice(top + rows, None), -1)):
            result.depth[skipped], result.valid[skipped] = depth[edge], False
            result.uncertainty[skipped] = np.maximum(uncertainty[edge], depth[edge] / 2)
        return result


def _checked(rgb: np.ndarray, sparse: np.ndarray, K: np.ndarray) -> tuple[np.ndarray, ...]:
    rgb, sparse, K = np.asarray(rgb), np.asarray(sparse), np.array(K, float)
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise InputError(f"rgb must be H x W x 3 uint8, not {rgb.shape} {rgb.dtype}")
    if sparse.shape != rgb.shape[:2]:
        raise InputError(f"sparse is {sparse.shape}, but the image is {rgb.shape[:2]}")
    if sparse.size > MAX_PIXELS:
        raise InputError(f"the image has {sparse.size} pixels; the limit is {MAX_PIXELS}")
    if sparse.dtype.kind != "f":
        raise InputError(
            f"sparse must be float metres, not {sparse.dtype}; scale millimetres first"
        )
    if (
        K.shape != (3, 3)
        or not np.isfinite(K).all()
        or min(K[0, 0], K[1, 1]) <= 0
        or K[2, :2].any()
    ):
        raise InputError(f"K must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], not {K.tolist()}")
    # Writable, since numba would compile every kernel again for a read-only array.
    return np.require(rgb, requirements=["C", "W"]), sparse, K


def _samples(sparse: np.ndarray) -> tuple[np.ndarray, ...]:
    """The samples' columns, rows and float32 depths, in raster order."""
    pixels = np.flatnonzero(sparse > 0)
    depth_m = sparse.ravel()[pixels]
    if not (finite := np.isfinite(depth_m)).all():
        pixels, depth_m = pixels[finite], depth_m[finite]
    if not len(pixels):
        raise InputError("sparse has no samples: no pixel holds a positive, finite depth")
    low, high = DEPTH_LIMITS_M
    for extreme in float(depth_m.min()), float(depth_m.max()):
        if not low <= extreme <= high:
            raise InputError(f"sparse holds {extreme:g} m; depths must be {low:g} to {high:g} m")
    v, u = np.divmod(pixels.astype(np.int32), np.int32(sparse.shape[1]))
    return u, v, depth_m.astype(np.float32)


def _round_up(size: float, step: int = STRIDE) -> int:
    return int(-(-size // step) * step)


def _window(first: int, last: int, count: int, shape: tuple, focal_px: float) -> tuple[int, int]:
    """The first row and the number of rows to complete, for samples from row `first` to `last`.

    It takes few different heights, since an engine compiles for each.
    """
    height, width = shape
    # Sparser samples speak for more of their surroundings.
    margin = max(validity.BESIDE_RAD * focal_px, 3 * np.sqrt(height * width / count))
    first, last = max(0, int(first - margin)), min(height, int(last + margin) + 1)
    whole = _round_up(height)
    step = _round_up(whole / 12)
    rows = whole - min((whole - (last - first)) // step, 3) * step
    return max(0, min(first, height - rows)), rows


@kernel
def _unpack(
    relative: np.ndarray, error: np.ndarray, scale_m: float, depth: np.ndarray, spread: np.ndarray
) -> bool:
    """Lay the cells' channels out as pixels in metres; False if any is not finite and positive."""
    height, width = depth.shape
    _, _, columns = relative.shape
    line = np.empty((2, columns * CELL), np.float32)
    sound = True
    for row in range(height):
        i, first = row // CELL, row % CELL * CELL
        for j in range(columns):
            for dx in range(CELL):
                line[0, j * CELL + dx] = relative[first + dx, i, j]
                line[1, j * CELL + dx] = error[first + dx, i, j]
        for column in range(width):
            z = line[0, column] * np.float32(scale_m)
            depth[row, column], spread[row, column] = z, z * line[1, column]
            sound &= (z > 0) & (z * line[1, column] < np.inf)
    return sound
