"""KITTI's calibration: a recording day's three files, or a benchmark's `calib.txt`."""

import re
from pathlib import Path

import numpy as np

from depth_completion_ros.calibration import values
from depth_completion_ros.calibration.values import entry
from depth_completion_ros.data import Calibration, CameraInfo
from depth_completion_ros.errors import InputError

_CAMERAS, _LIDAR, _IMU = (
    f"calib_{pair}.txt" for pair in ("cam_to_cam", "velo_to_cam", "imu_to_velo")
)


def is_kitti(text: str) -> bool:
    """Whether `text` is one of KITTI's files."""
    return bool(re.search(r"^\s*(calib_time\s*:|(P_rect_0|P)\d\s*:?\s+\d)", text, re.MULTILINE))


def load(path: Path, camera: str) -> Calibration:
    """The rectified `camera`, and the Velodyne and the IMU in that camera's own frame."""
    lines = {} if path.is_dir() else _read(path)
    if not any(re.fullmatch(r"P\d", key) for key in lines):
        lines = _raw(path, lines)
    cameras = {f"0{key[-1]}": key for key in lines if re.fullmatch(r"(P_rect_0|P)\d", key)}
    if not cameras:
        raise InputError("it has no projection matrix, such as P_rect_02")
    number = values.choose_camera(camera, cameras)
    projection = np.reshape(values.pinhole(lines[cameras[number]], cameras[number], 4), (3, 4))
    k = projection[:, :3]
    size = values.image_size(lines.get(f"S_rect_{number}", ["0", "0"]), f"S_rect_{number}")

    # KITTI's P takes points in the rectified frame of camera 0; ours start in the camera's own.
    camera_from_reference = np.eye(4)
    camera_from_reference[:3, 3] = np.linalg.solve(k, projection[:, 3])
    if "Tr" not in lines:  # the odometry benchmark's Tr is already rectified
        rectify = entry(lines, "R_rect_00", "R0_rect", "R_rect")
        camera_from_reference[:3, :3] = values.rotation(rectify, "the rectifying rotation")
    lidar = entry(lines, "Tr_velo_to_cam", "Tr_velo_cam", "Tr")
    camera_from_lidar = camera_from_reference @ values.transform(lidar, "the Velodyne's pose")
    imu = lines.get("Tr_imu_to_velo") or lines.get("Tr_imu_velo")
    return Calibration(
        camera=CameraInfo(
            *size, tuple(k.ravel().tolist()), p=tuple(np.pad(k, [(0, 0), (0, 1)]).ravel().tolist())
        ),
        camera_from_lidar=camera_from_lidar,
        camera_from_body=camera_from_lidar @ values.transform(imu, "the IMU's pose")
        if imu
        else None,
    )


def _raw(path: Path, lines: dict[str, list[str]]) -> dict[str, list[str]]:
    """The files of a recording day, of which `lines` is one, under a benchmark's keys."""
    folder = path if path.is_dir() else path.parent
    if not any(key.startswith("P_rect") for key in lines):
        if lines and path.name not in (_LIDAR, _IMU):
            raise InputError(f"it has no cameras; give {_CAMERAS}, with {_LIDAR} beside it")
        lines = _read(folder / _CAMERAS)
    lines["Tr_velo_to_cam"] = _pose(folder / _LIDAR)
    if (folder / _IMU).exists():
        lines["Tr_imu_to_velo"] = _pose(folder / _IMU)
    return lines


def _pose(path: Path) -> list[str]:
    lines = _read(path)
    r, t = entry(lines, "R"), entry(lines, "T")
    values.numbers(r, f"R in {path.name}", 9)
    values.numbers(t, f"T in {path.name}", 3)
    return [*r[:3], t[0], *r[3:6], t[1], *r[6:], t[2]]


def _read(path: Path) -> dict[str, list[str]]:
    lines: dict[str, list[str]] = {}
    for line in values.read_text(path).splitlines():
        words = line.partition("#")[0].replace(":", " ", 1).split()
        if words and lines.setdefault(words[0], words[1:]) != words[1:]:
            raise InputError(f"{path.name} gives {words[0]} twice, with different values")
    return lines
