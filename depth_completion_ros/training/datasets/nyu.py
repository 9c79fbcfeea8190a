"""NYU Depth v2 (Silberman et al. 2012) in the HDF5 files of Ma and Karaman (2018)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from depth_completion_ros.errors import InputError
from depth_completion_ros.training.folders import Frame, camera_matrix

_STORED = (480, 640)
_CROP = np.s_[6:-6, 8:-8]
# The toolbox's colour camera, halved about the pixels' centres, and cropped.
_K = camera_matrix(518.8579 / 2, 519.4696 / 2, 325.0824 / 2 - 8, 253.2362 / 2 - 6)


def files(path: Path) -> Iterator[Path]:
    """The frames of a scene, or of a split."""
    yield from path.glob("[!.]*.h5")
    yield from path.glob("*/[!.]*.h5")


class Split:
    """Frames as the published methods take them: halved, and the centre 304 x 228 of that."""

    def __init__(self, path: Path) -> None:
        self.path = path
        found = sorted(files(path.resolve()))
        self._files = {f"{file.parent.name}/{file.stem}": file for file in found}
        self.names = list(self._files)

    def read(self, name: str) -> Frame:
        """Load one frame."""
        import h5py

        file = self._files[name]
        try:
            with h5py.File(file) as arrays:
                rgb, depth = arrays["rgb"], arrays["depth"]
                forms = rgb.shape, rgb.dtype, depth.shape, depth.dtype.kind
                if forms != ((3, *_STORED), np.uint8, _STORED, "f"):
                    raise ValueError(
                        f"they are {rgb.dtype} {rgb.shape}, {depth.dtype} {depth.shape}"
                    )
                rgb, depth = rgb[:].transpose(1, 2, 0), depth[:].astype(np.float32)
        except (OSError, KeyError, ValueError) as error:
            raise InputError(
                f"{file} must be HDF5 with `rgb`, 3 x 480 x 640 uint8, and `depth`, 480 x 640 "
                f"float metres: {error}"
            ) from error
        # A hole spreads as NaN, where a 0 would pull its neighbours nearer.
        depth = _shrunk(np.where(depth > 0, depth, np.float32(np.nan)))
        return Frame(_shrunk(rgb), _K, np.nan_to_num(depth, posinf=0))


def _shrunk(pixels: np.ndarray) -> np.ndarray:
    """Pillow's bilinear filter, unlike OpenCV's, widens with the scale, as in published loaders."""
    from PIL import Image

    return np.asarray(Image.fromarray(pixels).resize((320, 240), Image.Resampling.BILINEAR))[
        _CROP
    ].copy()
