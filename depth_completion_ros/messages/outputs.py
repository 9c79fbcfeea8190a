"""The messages of a completed frame, the same live and in a bag."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from depth_completion_ros.data import CompletedFrame
from depth_completion_ros.messages.builder import Builder
from depth_completion_ros.pictures import overlay, preview
from depth_completion_ros.stopwatch import stage

# Topics below the node's name, and their types.
OUTPUTS = {
    "depth/image": "sensor_msgs/msg/Image",
    "depth/camera_info": "sensor_msgs/msg/CameraInfo",
    "depth/uncertainty": "sensor_msgs/msg/Image",
    "depth/color": "sensor_msgs/msg/Image",
    "depth/sparse": "sensor_msgs/msg/Image",
    "depth/overlay": "sensor_msgs/msg/Image",
    "depth/preview": "sensor_msgs/msg/Image",
    "points": "sensor_msgs/msg/PointCloud2",
}


def encode(name: str, frame: CompletedFrame, types: Callable[[str], Any]) -> Any:
    """The message for the topic `name` of `OUTPUTS`, of the class that `types` gives."""
    with stage("cloud" if name == "points" else "serialise"):
        return _encode(name, frame, Builder(types))


def _encode(name: str, frame: CompletedFrame, build: Builder) -> Any:
    if name == "depth/camera_info":
        return build.camera_info(frame.stamp_ns, frame.frame_id, frame.camera)
    if name == "points":
        from depth_completion_ros.geometry.backproject import coloured_cloud

        xyz, rgb = coloured_cloud(frame)
        return build.cloud(frame.stamp_ns, frame.frame_id, xyz, rgb=packed_colours(rgb))
    return build.image(frame.stamp_ns, frame.frame_id, *_IMAGES[name](frame))


def packed_colours(rgb: np.ndarray) -> np.ndarray:
    """N x 3 colours by PCL's convention, which RViz follows: 0x00RRGGBB, declared as a float."""
    red, green, blue = rgb.astype(np.uint32).T
    return (red << 16 | green << 8 | blue).view(np.float32)


def whole_units(metres: np.ndarray, known: np.ndarray, scale: float) -> np.ndarray:
    """uint16 with `scale` units a metre; 0 for what is unknown or does not fit."""
    units = np.rint(metres * np.float32(scale))
    fits = known & (units <= np.iinfo(np.uint16).max)
    return np.where(fits, units, np.float32(0)).astype(np.uint16)


def _depth(metres: np.ndarray, known: np.ndarray, encoding: str) -> tuple[np.ndarray, str]:
    """REP 118: unknown is NaN in metres, and 0 in millimetres, as is what does not fit."""
    if encoding == "32FC1":
        unknown = np.full(metres.shape, np.nan, metres.dtype)
        return cv2.copyTo(metres, known.view(np.uint8), unknown), encoding
    return whole_units(metres, known, 1000), encoding


_IMAGES: dict[str, Callable[[CompletedFrame], tuple[np.ndarray, str]]] = {
    "depth/image": lambda f: _depth(f.depth_m, f.valid, f.settings.depth_encoding),
    "depth/sparse": lambda f: _depth(f.sparse_m, f.sparse_m > 0, f.settings.depth_encoding),
    "depth/uncertainty": lambda f: _depth(f.uncertainty_m, f.valid, "32FC1"),
    "depth/color": lambda f: (f.rgb, "rgb8"),
    "depth/overlay": lambda f: (overlay(f.rgb, f.sparse_m), "rgb8"),
    "depth/preview": lambda f: (preview(f.rgb, f.depth_m, f.valid), "rgb8"),
}
