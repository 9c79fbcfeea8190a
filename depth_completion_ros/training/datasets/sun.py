"""SUN RGB-D (Song et al. 2015)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from depth_completion_ros.errors import InputError
from depth_completion_ros.training.folders import Frame, read_matrix, read_rgb, read_units

LEVELS = 5
"""The deepest frames are SUNRGBD/xtion/sun3ddata/PLACE/SEQUENCE/FRAME."""


def frames(path: Path, levels: int = LEVELS) -> Iterator[Path]:
    """The folders of the frames at or under `path`."""
    if (path / "intrinsics.txt").is_file() and (path / "image").is_dir():
        yield path
    elif levels:
        for folder in sorted(path.glob("[!.]*/")):
            yield from frames(folder, levels - 1)


class Frames:
    """Each frame at its own size. The truth is the sensor's depth, not the filled `depth_bfx`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._folders = {"/".join(f.parts[-3:]): f for f in frames(path.resolve())}
        self.names = list(self._folders)

    def read(self, name: str) -> Frame:
        """Load one frame."""
        folder = self._folders[name]
        rgb = read_rgb(_only(folder, "image", "jpg"))
        stored = read_units(_only(folder, "depth", "png"), rgb.shape[:2])
        millimetres = (stored >> 3) | (stored << 13)  # stored rotated by three bits
        return Frame(rgb, read_matrix(folder / "intrinsics.txt"), millimetres / np.float32(1000))


def _only(folder: Path, kind: str, suffix: str) -> Path:
    files = list(folder.glob(f"{kind}/[!.]*.{suffix}"))
    if len(files) != 1:
        raise InputError(f"expected one .{suffix} file in {folder / kind}, not {len(files)}")
    return files[0]
