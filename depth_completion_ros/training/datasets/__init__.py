"""Data sets in the layouts that they are downloaded in, and frame folders, behind one function."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from depth_completion_ros.errors import InputError
from depth_completion_ros.training.datasets import kitti, matterport, nyu, sun, tum
from depth_completion_ros.training.folders import Frame, FrameFolder

__all__ = ["Dataset", "Frame", "is_dataset", "open_dataset"]

_LAYOUTS = """\
  a frame folder: dataset.yaml, rgb/NAME.jpg, and depth/NAME.png or lidar/NAME.png
  NYU Depth v2: nyudepthv2/train or val, with SCENE/NAME.h5
  KITTI depth completion: train or val, with DRIVE/proj_depth/; val_selection_cropped or
    test_depth_completion_anonymous, with image/, intrinsics/ and velodyne_raw/
  Matterport3D: a list of Zhang's, such as mp_test_list_horizontal.txt, beside the houses' folders
  SUN RGB-D: SUNRGBD or a folder in it, whose frames have image/, depth/ and intrinsics.txt
  TUM RGB-D: one sequence, with rgb.txt and depth.txt"""


class Dataset(Protocol):
    """Frames that are read one at a time. Those of one scene are neighbours in `names`."""

    path: Path
    names: list[str]

    def read(self, name: str) -> Frame:
        """Load one frame."""


def open_dataset(path: str | Path) -> Dataset:
    """Open a frame folder or one split of a data set, told apart by their files."""
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if reader := _reader(path):
        return reader(path)
    # Splits are never merged, which would let test frames into training.
    inside = (split for depth in ("[!.]*/", "depth_selection/*/") for split in path.glob(depth))
    if splits := sorted(str(split) for split in inside if split.is_dir() and _reader(split, 0)):
        raise InputError(f"{path} is not one split; give one of {', '.join(splits[:8])}")
    raise InputError(f"{path} is not a data set. Expected one of:\n{_LAYOUTS}")


def is_dataset(path: Path) -> bool:
    """Whether `path` has the marks of a layout; it may still be incomplete."""
    return _reader(path) is not None


def _reader(path: Path, levels: int = sun.LEVELS) -> Callable[[Path], Dataset] | None:
    if path.is_file():
        return matterport.Split if path.suffix.lower() == ".txt" else None
    if (path / "dataset.yaml").exists():
        return FrameFolder
    if (path / "rgb.txt").exists():
        return tum.Sequence
    if (path / "rgb").is_dir():
        return FrameFolder
    if (path / "velodyne_raw").is_dir():
        return kitti.Selection
    if kitti.drives(path):
        return kitti.Drives
    if (path / "train").is_dir() or (path / "val").is_dir():
        return None
    if any(nyu.files(path)):
        return nyu.Split
    return sun.Frames if any(sun.frames(path, levels)) else None
