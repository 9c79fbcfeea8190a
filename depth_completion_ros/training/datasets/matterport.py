"""Matterport3D (Chang et al. 2017), with the lists and rendered truth of Zhang and Funkhouser."""

import re
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from depth_completion_ros.errors import InputError
from depth_completion_ros.training.folders import Frame, camera_matrix, read_rgb, read_units

_UNITS_PER_METRE = np.float32(4000)
_STORED, _SIZE = (1280, 1024), (320, 256)
_LINE = re.compile(r"(\w+)/undistorted_color_images/(?:resize_)?([^\W_]+_i\d_\d)\.jpg")
# The resized release of Huang et al. (2019) has no intrinsics; the cameras differ by under 1%.
_NOMINAL = camera_matrix(1076, 1076, 639.5, 511.5)


class Split:
    """The frames that a list names, at 320 x 256. `sensor` is the camera's depth, with holes."""

    def __init__(self, path: Path) -> None:
        from depth_completion_ros.bags.data_sets import read_lines

        self.path = path
        try:
            self.names = sorted(set(read_lines(path, _name).values()))
        except InputError as error:
            raise InputError(
                f"{error}; a list of Matterport3D frames has lines such as "
                "HOUSE/undistorted_color_images/PANORAMA_i1_0.jpg"
            ) from error
        if not self.names:
            raise InputError(f"{path} lists no frame of Matterport3D")
        houses = sorted({name.partition("/")[0] for name in self.names})
        if missing := [house for house in houses if not (path.parent / house).is_dir()]:
            raise InputError(
                f"{len(missing)} of the {len(houses)} houses in {path}, such as {missing[0]}, are "
                "not beside it; put the list in the folder of the houses, and unpack them"
            )

    def read(self, name: str) -> Frame:
        """Load one frame."""
        house_name, view = name.split("/")
        house = self.path.parent / house_name
        resized = (house / "render_depth").is_dir()
        prefix, rendered = ("resize_", "render_depth") if resized else ("", "mesh_images")
        stem = prefix + view.replace("_i", "_d")
        rgb = read_rgb(house / "undistorted_color_images" / f"{prefix}{view}.jpg")
        truth = _metres(house / rendered / f"{stem}_mesh_depth.png")
        sensor = _metres(house / "undistorted_depth_images" / f"{stem}.png")
        cameras = house / "undistorted_camera_parameters" / f"{house_name}.conf"
        K = _NOMINAL if resized and not cameras.exists() else _intrinsics(cameras).get(view)
        if K is None:
            raise InputError(f"{cameras} has no intrinsics for {view}.jpg")
        scale = _SIZE[0] / _STORED[0]
        K = camera_matrix(scale, scale, (scale - 1) / 2, (scale - 1) / 2) @ K
        return Frame(cv2.resize(rgb, _SIZE, interpolation=cv2.INTER_AREA), K, truth, sensor=sensor)


def _name(line: str) -> str:
    if not (parts := _LINE.fullmatch(line.replace("\\", "/"))):
        raise ValueError(line)
    return f"{parts[1]}/{parts[2]}"


def _metres(file: Path) -> np.ndarray:
    units = cv2.resize(read_units(file, None), _SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
    return units / _UNITS_PER_METRE


@lru_cache(128)
def _intrinsics(file: Path) -> dict[str, np.ndarray]:
    """K of each image of a house. An `intrinsics_matrix` holds for the scans that follow it."""
    cameras, K = {}, None
    try:
        for words in map(str.split, file.read_text("utf-8-sig").splitlines()):
            if words[:1] == ["intrinsics_matrix"]:
                K = np.array(words[1:], float).reshape(3, 3)
                K[1, 2] = _STORED[1] - 1 - K[1, 2]  # the file counts rows from the bottom
            elif words[:1] == ["scan"] and K is not None:
                cameras[words[2].removesuffix(".jpg")] = K
    except (OSError, ValueError, IndexError) as error:
        raise InputError(f"expected the house's cameras in {file}: {error}") from error
    return cameras
