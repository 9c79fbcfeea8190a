"""Depth images and clouds, a file for each frame."""

import cv2
import numpy as np

from depth_completion_ros.calibration import save_calibration
from depth_completion_ros.data import Calibration, CompletedFrame
from depth_completion_ros.exports.files import CAMERA_FILE, FrameFolder, whole_file
from depth_completion_ros.geometry.backproject import coloured_cloud
from depth_completion_ros.messages.outputs import packed_colours, whole_units


class Pngs:
    """16-bit depth, `scale` units a metre. `too_far` counts the pixels that did not fit."""

    def __init__(self, folder: FrameFolder, scale: float) -> None:
        self._folder, self._scale = folder, scale
        self.too_far = 0

    def __call__(self, frame: CompletedFrame) -> None:
        """Write one frame, and with the first the camera of them all."""
        units = whole_units(frame.depth_m, frame.valid, self._scale)
        self.too_far += int(np.count_nonzero(frame.valid) - np.count_nonzero(units))
        self._folder.add(frame, "png", cv2.imencode(".png", units)[1].tobytes())
        if self._folder.count == 1:
            with whole_file(self._folder.path / CAMERA_FILE) as draft:
                save_calibration(draft, Calibration(frame.camera))


def write_cloud(folder: FrameFolder, kind: str, frame: CompletedFrame) -> None:
    """Write the node's cloud as a binary "ply" or "pcd" file."""
    xyz, rgb = coloured_cloud(frame)
    if kind == "ply":
        lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(xyz)}"]
        lines += [f"property float {axis}" for axis in "xyz"]
        lines += [f"property uchar {colour}" for colour in ("red", "green", "blue")]
        lines += ["end_header"]
    else:
        lines = ["VERSION 0.7", "FIELDS x y z rgb", "SIZE 4 4 4 4", "TYPE F F F F", "COUNT 1 1 1 1"]
        lines += [f"WIDTH {len(xyz)}", "HEIGHT 1", "VIEWPOINT 0 0 0 1 0 0 0"]
        lines += [f"POINTS {len(xyz)}", "DATA binary"]
        rgb = packed_colours(rgb).astype("<f4")[:, None].view(np.uint8)
    points = np.hstack([xyz.astype("<f4").view(np.uint8), rgb])
    folder.add(frame, kind, "\n".join([*lines, ""]).encode() + points.tobytes())
