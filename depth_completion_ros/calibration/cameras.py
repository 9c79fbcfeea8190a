"""Cameras as ROS's tools and Kalibr write them."""

import difflib
import re
import reprlib
from typing import Any

import numpy as np

from depth_completion_ros.calibration import values
from depth_completion_ros.calibration.values import entry, numbers
from depth_completion_ros.data import Calibration, CameraInfo
from depth_completion_ros.errors import InputError

# Each model's name in ROS, how many coefficients it may have, and its names elsewhere.
_MODELS = {
    "plumb_bob": ((5, 4, 0), ("radtan", "radial-tangential", "none")),
    "rational_polynomial": ((8, 12, 14), ()),
    "equidistant": ((4,), ("fisheye", "equi")),
}
# The field of CameraInfo, and its keys in camera_calibration's files and in a printed message.
_KEYS = {
    "width": ("image_width", "width"),
    "height": ("image_height", "height"),
    "k": ("camera_matrix", "k", "K"),
    "d": ("distortion_coefficients", "d", "D"),
    "r": ("rectification_matrix", "r", "R"),
    "p": ("projection_matrix", "p", "P"),
}
_OTHER_KEYS = {"distortion_model", "camera_name", "header", "binning_x", "binning_y", "roi"}
CAMERA_KEYS = _OTHER_KEYS.union(*_KEYS.values())


def ros_camera(section: dict[str, Any]) -> CameraInfo:
    """The camera in a file from `camera_calibration` or from `ros2 topic echo --once`."""
    if not section.keys() & set(_KEYS["k"]):
        raise InputError("it has no camera_matrix or K, and is not a Kalibr or KITTI file")
    given = {field: key for field, keys in _KEYS.items() for key in keys if key in section}
    for key in section.keys() - CAMERA_KEYS:
        # Other tools add keys of their own, but a misspelt one of ours would be lost.
        if close := difflib.get_close_matches(key.lower(), CAMERA_KEYS - section.keys(), 1, 0.85):
            raise InputError(f"it has the key {key}; did you mean {close[0]}?")

    size = [entry(section, *_KEYS["width"]), entry(section, *_KEYS["height"])]
    k = values.pinhole(section[given["k"]], given["k"], 3)
    fields: dict[str, Any] = {}
    if "d" in given or "distortion_model" in section:
        fields |= _distortion(section.get("distortion_model", ""), entry(section, *_KEYS["d"]))
    # Drivers leave R and P at zero for a camera that has no rectified image.
    if "r" in given and any(r := numbers(section[given["r"]], given["r"], 9)):
        values.rotation(section[given["r"]], given["r"])
        fields["r"] = r
    if "p" in given and any(numbers(section[given["p"]], given["p"], 12)):
        fields["p"] = values.pinhole(section[given["p"]], given["p"], 4)
    fields["binning"] = values.image_size(
        [section.get(f"binning_{a}", "0") for a in "xy"], "binning"
    )
    if isinstance(roi := section.get("roi"), dict):
        corner = values.image_size([entry(roi, "x_offset"), entry(roi, "y_offset")], "roi")
        fields["roi"] = corner + values.image_size(
            [entry(roi, "width"), entry(roi, "height")], "roi"
        )
    return CameraInfo(*values.image_size(size, "the image's size"), k, **fields)


def _distortion(name: Any, coefficients: Any) -> dict[str, Any]:
    for model, (counts, aliases) in _MODELS.items():
        if isinstance(name, str) and name.strip().lower() in (model, *aliases):
            d = numbers(coefficients, f"the {model} distortion", *counts)
            return {"distortion_model": model, "d": d}
    if name:
        known = ", ".join(_MODELS)
        raise InputError(f"distortion_model is {reprlib.repr(name)}; it must be one of {known}")
    # Only four coefficients fit more than one model.
    d = numbers(coefficients, "the distortion", 0, 4, 5, 8, 12, 14)
    if len(d) == 4 and any(d):
        raise InputError("distortion_model is missing; is it plumb_bob or equidistant?")
    return {"distortion_model": "rational_polynomial" if len(d) > 5 else "plumb_bob", "d": d}


def is_kalibr(document: dict[str, Any]) -> bool:
    """Whether `document` is a camera chain."""
    return bool(_chain(document))


def _chain(document: dict[str, Any]) -> list[str]:
    return [k for k, v in document.items() if re.fullmatch(r"cam\d+", k) and isinstance(v, dict)]


def kalibr(document: dict[str, Any], camera: str) -> Calibration:
    """One camera of a `camchain.yaml`, with the IMU as the body."""
    section = document[values.choose_camera(camera, _chain(document))]
    model = entry(section, "camera_model")
    if not isinstance(model, str) or model.lower() != "pinhole":
        raise InputError(f"camera_model is {reprlib.repr(model)}; only pinhole is supported")
    fx, fy, cx, cy = numbers(entry(section, "intrinsics"), "intrinsics", 4)
    info = CameraInfo(
        *values.image_size(entry(section, "resolution"), "resolution"),
        k=(fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0),
        **_distortion(entry(section, "distortion_model"), entry(section, "distortion_coeffs")),
    )
    camera_from_body = None
    if "T_cam_imu" in section:
        camera_from_body = values.transform(section["T_cam_imu"], "T_cam_imu")
    elif "T_imu_cam" in section:  # OpenVINS's variant
        camera_from_body = np.linalg.inv(values.transform(section["T_imu_cam"], "T_imu_cam"))
    return Calibration(camera=info, camera_from_body=camera_from_body)
