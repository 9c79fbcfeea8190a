"""A drive of KITTI's raw data, "synced and rectified" (Geiger et al., IJRR 2013)."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from depth_completion_ros.bags.data_sets import CAMERA_FRAME, POINTS, TF, DataSet, read_lines
from depth_completion_ros.calibration import load_calibration
from depth_completion_ros.calibration.values import choose_camera
from depth_completion_ros.data import Pose
from depth_completion_ros.errors import InputError
from depth_completion_ros.geometry.poses import rigid

_EARTH_RADIUS_M = 6378137.0


def is_drive(path: Path) -> bool:
    """Whether `path` is the folder of one drive."""
    return (path / "velodyne_points").is_dir()


class Drive(DataSet):
    """One camera (by default the left colour one), the Velodyne and the GPS/IMU's poses."""

    def __init__(self, path: Path, camera: str = "") -> None:
        super().__init__()
        cameras = sorted(folder.name for folder in path.glob("image_0?"))
        if not cameras:
            raise InputError(f"the drive {path} has no image_02 folder")
        camera = choose_camera(camera or ("image_02" if len(cameras) > 1 else ""), cameras)
        beside = path if (path / "calib_cam_to_cam.txt").exists() else path.resolve().parent
        calibration = load_calibration(beside, camera)
        assert calibration.camera and calibration.camera_from_lidar is not None

        for file, stamp_ns in _files(path / camera, "png"):
            self.add_image(stamp_ns, file, calibration.camera)
        self._add_scans(path / "velodyne_points")
        static = [Pose(0, "velodyne", CAMERA_FRAME, np.linalg.inv(calibration.camera_from_lidar))]
        if calibration.camera_from_body is not None and (path / "oxts").is_dir():
            imu_from_lidar = (
                np.linalg.inv(calibration.camera_from_body) @ calibration.camera_from_lidar
            )
            static.append(Pose(0, "base_link", "velodyne", imu_from_lidar))
            for pose in read_poses(path / "oxts"):
                self.add(TF, pose.stamp_ns, self.build.transforms, [pose])
        self.finish(static)

    def _add_scans(self, folder: Path) -> None:
        ends = _stamps(end) if (end := folder / "timestamps_end.txt").exists() else {}
        for file, stamp_ns in _files(folder, "bin"):
            # The stamp is mid-turn, when the scanner faces forward; a driver sends a whole turn.
            end_ns = ends.get(int(file.stem), stamp_ns + 50_000_000)
            self.add(POINTS, end_ns, self._scan, file, stamp_ns, (end_ns - stamp_ns) / 1e9)

    def _scan(self, file: Path, stamp_ns: int, half_turn_s: float) -> Any:
        if file.stat().st_size % 16:
            raise InputError(f"the scan {file} is truncated")
        points = np.fromfile(file, "<f4").reshape(-1, 4)
        # The scanner turns clockwise, so it passes the left side first.
        times = np.arctan2(points[:, 1], points[:, 0]) * np.float32(-half_turn_s / np.pi)
        return self.build.cloud(
            stamp_ns, "velodyne", points[:, :3], intensity=points[:, 3], time=times
        )


def read_poses(oxts: Path) -> Iterator[Pose]:
    """The IMU's poses in a drive's `oxts` folder: east, north and up from where it starts."""
    origin = None
    for file, stamp_ns in _files(oxts, "txt"):
        for position, quaternion, latitude in read_lines(file, _oxts).values():
            if origin is None:
                # Mercator's scale is true at the latitude where the drive starts.
                origin, scale = position, np.array([np.cos(latitude), np.cos(latitude), 1])
            odom_from_imu = rigid(tuple((position - origin) * scale), quaternion)
            yield Pose(stamp_ns, "odom", "base_link", odom_from_imu)


def _oxts(line: str) -> tuple[np.ndarray, tuple[float, ...], float]:
    """The Mercator position, the attitude and the latitude in radians."""
    latitude, longitude, altitude, roll, pitch, yaw = map(float, line.split()[:6])
    latitude, longitude = np.radians([latitude, longitude])
    north = np.log(np.tan(np.pi / 4 + latitude / 2))
    position = np.array([_EARTH_RADIUS_M * longitude, _EARTH_RADIUS_M * north, altitude])
    return position, tuple(Rotation.from_euler("xyz", [roll, pitch, yaw]).as_quat()), latitude


def _stamps(path: Path) -> dict[int, int]:
    return read_lines(path, lambda line: int(np.datetime64(line, "ns").astype(np.int64)))


def _files(folder: Path, suffix: str) -> list[tuple[Path, int]]:
    """A sensor's files with their stamps. A frame that was lost has a blank line and no file."""
    stamps = _stamps(folder / "timestamps.txt")
    files = sorted(file for file in folder.glob(f"data/*.{suffix}") if file.stem.isdigit())
    if not files:
        raise InputError(f"{folder / 'data'} has no .{suffix} files; use the drive's _sync form")
    for file in files:
        if int(file.stem) not in stamps:
            raise InputError(f"{folder / 'timestamps.txt'} has no stamp for {file.name}")
    return [(file, stamps[int(file.stem)]) for file in files]
