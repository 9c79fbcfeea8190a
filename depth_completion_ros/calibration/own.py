"""Our own calibration format, which adds the LiDAR's pose to a ROS camera."""

import reprlib
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from depth_completion_ros.calibration import values
from depth_completion_ros.calibration.cameras import CAMERA_KEYS, ros_camera
from depth_completion_ros.data import Calibration
from depth_completion_ros.errors import InputError
from depth_completion_ros.geometry.poses import rigid

_VERSION_KEY, _VERSION = "calibration_version", 1
_SENSORS = ("lidar", "body")
KEYS = {
    _VERSION_KEY,
    "camera",
    "lidar_frame",
    *(f"camera_from_{sensor}" for sensor in _SENSORS),
    *(f"{sensor}_from_camera" for sensor in _SENSORS),
}


def load(document: dict[str, Any]) -> Calibration:
    """Read a parsed file. An unknown key is an error, since it is most likely a misspelt one."""
    if _VERSION_KEY not in document:
        raise InputError(f"it must have the line `{_VERSION_KEY}: {_VERSION}`")
    if (version := values.numbers(document[_VERSION_KEY], _VERSION_KEY, 1)[0]) != _VERSION:
        raise InputError(f"it is of version {version:g}; this release reads version {_VERSION}")
    _section(document, "the file", KEYS)
    camera = None
    if "camera" in document:
        camera = ros_camera(_section(document["camera"], "camera", CAMERA_KEYS))
    lidar, body = (_camera_from(sensor, document) for sensor in _SENSORS)
    if camera is None and lidar is None and body is None:
        raise InputError("it has neither a camera nor a transform")
    if not isinstance(frame := document.get("lidar_frame", ""), str):
        raise InputError("lidar_frame must be the name of one frame")
    return Calibration(camera, lidar, body, frame.strip().lstrip("/"))


def _section(value: Any, name: str, known: Collection[str]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{name} must be followed by indented keys, not {reprlib.repr(value)}")
    for key in value:
        if key not in known:
            raise InputError(f"{name} has the unknown key {key}; known: {', '.join(sorted(known))}")
    return value


def _camera_from(sensor: str, document: dict[str, Any]) -> np.ndarray | None:
    forward, backward = f"camera_from_{sensor}", f"{sensor}_from_camera"
    if forward in document and backward in document:
        raise InputError(f"it must have {forward} or {backward}, not both")
    if backward in document:
        return np.linalg.inv(_transform(document[backward], backward))
    return _transform(document[forward], forward) if forward in document else None


def _transform(value: Any, name: str) -> np.ndarray:
    section = _section(value, name, ("matrix", "translation", "quaternion_xyzw"))
    if section.keys() == {"matrix"}:
        return values.transform(section["matrix"], name)
    if section.keys() != {"translation", "quaternion_xyzw"}:
        raise InputError(f"{name} must have either translation and quaternion_xyzw, or matrix")
    quaternion = values.numbers(section["quaternion_xyzw"], f"{name}.quaternion_xyzw", 4)
    if abs((length := np.linalg.norm(quaternion)) - 1) > values.ROTATION_TOLERANCE:
        raise InputError(f"{name}.quaternion_xyzw has length {length:.3g}, not 1")
    return rigid(values.numbers(section["translation"], f"{name}.translation", 3), quaternion)


def save_calibration(path: str | Path, calibration: Calibration) -> None:
    """Write `calibration` as a file that `load_calibration` reads back."""
    document: dict[str, Any] = {_VERSION_KEY: _VERSION}
    if calibration.camera:
        camera = {key: np.asarray(v).tolist() for key, v in asdict(calibration.camera).items()}
        del camera["frame_id"]
        binning, roi = camera.pop("binning"), camera.pop("roi")
        if any(binning):
            camera["binning_x"], camera["binning_y"] = binning
        if any(roi):
            camera["roi"] = dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True))
        document["camera"] = camera
    if calibration.lidar_frame:
        document["lidar_frame"] = calibration.lidar_frame
    for name in (f"camera_from_{sensor}" for sensor in _SENSORS):
        if (matrix := getattr(calibration, name)) is not None:
            document[name] = {"matrix": matrix.tolist()}
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None)
    Path(path).write_text(text, encoding="utf-8")
