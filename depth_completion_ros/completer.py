"""An image and sparse depth in, dense depth out."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from depth_completion_ros.errors import InputError
from depth_completion_ros.networks.checkpoint import read_checkpoint
from depth_completion_ros.networks.interpolation import METHODS
from depth_completion_ros.networks.realtime_frame import RealtimeFrames, find_samples
from depth_completion_ros.settings import Settings
from depth_completion_ros.threads import limit_threads

if TYPE_CHECKING:
    from depth_completion_ros.networks.published import PublishedFrames

MAX_PIXELS = 1 << 26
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

    _frames: "RealtimeFrames | PublishedFrames"

    def __init__(
        self,
        model: str | Path = "realtime",
        device: str = "auto",
        threads: int = 0,
        monocular: str = "",
    ) -> None:
        """Load a model by name or from a checkpoint's path; `threads` 0 uses every core.

        `monocular` replaces the monocular estimator of a model that has one.
        """
        checked = Settings(device=device, threads=threads)
        self._model, self._uses_monocular = str(model), False
        checkpoint = None if self._model in METHODS else read_checkpoint(model)
        if checkpoint is None or checkpoint.name == "realtime":
            self._frames = RealtimeFrames(self._model, checkpoint, checked.device, checked.threads)
        else:
            from depth_completion_ros.networks.published import PublishedFrames

            self._frames = PublishedFrames(checkpoint, checked.device, checked.threads, monocular)
            self._uses_monocular = self._frames.network.uses_monocular
        limit_threads(checked.threads)

    @property
    def runtime(self) -> str:
        """The engine and the device in use, in words."""
        return self._frames.name

    @property
    def uses_monocular(self) -> bool:
        """Whether the model starts from a monocular estimate, and so takes a `prior`."""
        return self._uses_monocular

    def complete(
        self,
        rgb: np.ndarray,
        sparse: np.ndarray,
        K: np.ndarray,
        settings: Settings = _DEFAULTS,
        prior: np.ndarray | None = None,
    ) -> Completion:
        """Complete one rectified frame.

        `rgb` is H x W x 3 uint8, of any size. `sparse` is H x W float metres, where 0, NaN and
        infinity are no sample. `K` is 3 x 3. Of `settings`, `min_samples` and `max_uncertainty`
        decide which pixels are valid. `prior` is an H x W monocular estimate made beforehand.
        """
        rgb, sparse, K = _checked(rgb, sparse, K)
        samples = find_samples(sparse)
        count = len(samples[0])
        if not count and (settings.min_samples or not self._uses_monocular):
            raise InputError("sparse has no samples: no pixel holds a positive, finite depth")
        if prior is not None and not self._uses_monocular:
            raise InputError(f"the model {self._model} takes no monocular estimate as a prior")
        # Below the least number of samples, no uncertainty is small enough.
        limit = settings.max_uncertainty if count >= settings.min_samples else -1.0
        if isinstance(self._frames, RealtimeFrames):
            return Completion(*self._frames(rgb, samples, K, limit))
        return Completion(*self._frames(rgb, samples, K, limit, prior))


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
