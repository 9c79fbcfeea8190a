"""One frame through the `realtime` network, or through plain interpolation."""

import threading
from functools import partial

import numpy as np

from depth_completion_ros import validity
from depth_completion_ros.crew import Crew
from depth_completion_ros.errors import InputError, ModelError
from depth_completion_ros.jit import kernel
from depth_completion_ros.networks import rescale
from depth_completion_ros.networks.checkpoint import Checkpoint
from depth_completion_ros.networks.features import STRIDE
from depth_completion_ros.networks.inputs import network_inputs
from depth_completion_ros.networks.interpolation import interpolate
from depth_completion_ros.networks.neighbours import CELL, find_neighbours
from depth_completion_ros.networks.outliers import find_outliers
from depth_completion_ros.runtimes import open_runtime
from depth_completion_ros.stopwatch import stage

DEPTH_LIMITS_M = (1e-6, 1e9)


class RealtimeFrames:
    """With no checkpoint, `model` names a method of interpolation."""

    def __init__(
        self, model: str, checkpoint: Checkpoint | None, device: str, threads: int
    ) -> None:
        self._model = model
        self._architecture = checkpoint.architecture if checkpoint else {}
        self._lock, self._crew = threading.Lock(), Crew(threads)
        self._network = open_runtime(checkpoint, device, threads) if checkpoint else None
        self.name = self._network.name if self._network else "SciPy on the CPU"

    def __call__(
        self, rgb: np.ndarray, samples: tuple[np.ndarray, ...], K: np.ndarray, limit: float
    ) -> tuple[np.ndarray, ...]:
        """Depth, uncertainty and validity. `limit` is the largest valid relative uncertainty."""
        if not self._network:
            return self._complete(rgb, samples, K, limit)
        with stage("prepare"):
            doubted = None
            if (wrong := find_outliers(*samples)).any() and not wrong.all():
                doubted = tuple(values[wrong] for values in samples)
                samples = tuple(values[~wrong] for values in samples)
        maps = self._at_working_size(rgb, samples, K, limit)
        with stage("filter"):
            if doubted:
                validity.withhold(doubted, len(samples[0]), maps[0], maps[2])
            validity.keep_returns(samples, limit, *maps)
        return maps

    def _at_working_size(
        self, rgb: np.ndarray, samples: tuple[np.ndarray, ...], K: np.ndarray, limit: float
    ) -> tuple[np.ndarray, ...]:
        if self._network and rescale.wants_zoom(rgb.shape, len(samples[0])):
            with stage("prepare"):
                larger = rescale.zoom(rgb, samples, K)
            maps = self._complete(*larger, limit)
            with stage("filter"):
                return rescale.unzoom(maps, rgb.shape[:2], float(np.sqrt(K[0, 0] * K[1, 1])), limit)
        factor = rescale.shrink_factor(rgb.shape)
        if factor == 1:
            return self._complete(rgb, samples, K, limit)
        with stage("prepare"):
            small_rgb, sparse, K = rescale.shrink(rgb, samples, K, factor)
            samples = find_samples(sparse)
        maps = self._complete(small_rgb, samples, K, limit)
        with stage("filter"):
            return rescale.enlarge(maps, small_rgb, rgb, factor)

    def _complete(
        self, rgb: np.ndarray, samples: tuple[np.ndarray, ...], K: np.ndarray, limit: float
    ) -> tuple[np.ndarray, ...]:
        (u, v, depth_m), shape = samples, rgb.shape[:2]
        all_depth, all_uncertainty, valid = (np.empty(shape, kind) for kind in ("f4", "f4", "?"))
        with stage("prepare"):
            # Rows far from every sample, such as the sky above a LiDAR's top beam, are skipped.
            top, rows = _window(int(v[0]), int(v[-1]), len(u), shape, K[1, 1])
            window = slice(top, top + rows)
            neighbours = find_neighbours(
                u, v - top, depth_m, (rows, _round_up(shape[1])), self._crew
            )
            K[1, 2] -= top
            if self._network:
                inputs = network_inputs(self._architecture, rgb[window], neighbours, K, self._crew)

        depth, uncertainty = all_depth[window], all_uncertainty[window]
        focal_px = float(np.sqrt(K[0, 0] * K[1, 1]))

        def unpacked(relative: np.ndarray, error: np.ndarray, sky: np.ndarray) -> np.ndarray:
            maps = (np.ascontiguousarray(m.transpose(1, 2, 0)) for m in (relative, error))
            if not _unpack(*maps, neighbours.scale_m, depth, uncertainty):
                raise ModelError(f"the model {self._model} gave depth that is not finite")
            return validity.clear_of_sky(sky[0])

        def repeat_edges() -> None:
            for skipped, edge in ((slice(top), 0), (slice(top + rows, None), -1)):
                all_depth[skipped], valid[skipped] = depth[edge], False
                all_uncertainty[skipped] = np.maximum(uncertainty[edge], depth[edge] / 2)

        with self._lock:
            with stage("network"):
                network = self._network
                outputs = network(*inputs) if network else interpolate(self._model, neighbours)
            with stage("filter"):
                clear, supported = self._crew.together(
                    partial(unpacked, *outputs), partial(validity.supported, neighbours, focal_px)
                )
        with stage("filter"):
            arguments = depth, uncertainty, clear & supported, focal_px, limit, valid[window]
            self._crew.together(partial(validity.mark_valid, *arguments), repeat_edges)
        return all_depth, all_uncertainty, valid


def find_samples(sparse: np.ndarray) -> tuple[np.ndarray, ...]:
    """The samples' columns, rows and float32 depths, in raster order."""
    pixels = np.flatnonzero(sparse > 0)
    depth_m = sparse.ravel().take(pixels)
    if len(pixels) and depth_m.max() == np.inf:
        pixels, depth_m = pixels[depth_m < np.inf], depth_m[depth_m < np.inf]
    low, high = DEPTH_LIMITS_M
    for extreme in (float(depth_m.min()), float(depth_m.max())) if len(pixels) else ():
        if not low <= extreme <= high:
            raise InputError(f"sparse holds {extreme:g} m; depths must be {low:g} to {high:g} m")
    pixels = pixels.astype(np.int32)
    v = pixels // np.int32(sparse.shape[1])  # several times as fast as divmod
    return pixels - v * np.int32(sparse.shape[1]), v, depth_m.astype(np.float32, copy=False)


def _round_up(size: float, step: int = STRIDE) -> int:
    return int(-(-size // step) * step)


def _window(first: int, last: int, count: int, shape: tuple, focal_px: float) -> tuple[int, int]:
    """The first row and the number of rows to complete, for samples from row `first` to `last`.

    It takes few different heights, since an engine compiles for each.
    """
    height, width = shape
    # Sparser samples speak for more of their surroundings.
    margin = max(validity.BESIDE_RAD * focal_px, 3 * np.sqrt(height * width / count))
    wanted = min(height, last + 1 + margin) - max(0, first - margin)
    whole = _round_up(height)
    step = _round_up(whole / 12)
    # Up to half a step of the margin is given up to save a whole one, but never a sample.
    spare = min(whole - wanted + step / 2, whole - (last + 1 - first))
    rows = whole - min(int(spare // step), 3) * step
    return max(0, min((first + last + 1 - rows) // 2, height - rows)), rows


@kernel
def _unpack(
    relative: np.ndarray, error: np.ndarray, scale_m: float, depth: np.ndarray, spread: np.ndarray
) -> bool:
    """Lay the cells' channels out as pixels in metres; False if any is not finite and positive."""
    height, width = depth.shape
    _, columns, _ = relative.shape
    line = np.empty((2, columns * CELL), np.float32)
    sound = True
    for row in range(height):
        i, first = row // CELL, row % CELL * CELL
        for j in range(columns):
            for dx in range(CELL):
                line[0, j * CELL + dx] = relative[i, j, first + dx]
                line[1, j * CELL + dx] = error[i, j, first + dx]
        for column in range(width):
            z = line[0, column] * np.float32(scale_m)
            depth[row, column], spread[row, column] = z, z * line[1, column]
            sound &= (z > 0) & (z * line[1, column] < np.inf)
    return sound
