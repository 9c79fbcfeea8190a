"""Denser truth for KITTI: neighbouring scans, kept where the stereo pair agrees with them.

    python -m depth_completion_ros.training.accumulate SEQUENCE... -o FOLDER

The stereo check removes what moved and what the camera cannot see (Uhrig et al., 3DV 2017).
"""

from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from depth_completion_ros.bags.kitti import is_drive, read_poses
from depth_completion_ros.calibration import load_calibration
from depth_completion_ros.geometry.projection import z_buffer
from depth_completion_ros.training.folders import Frame, write_frame

REACH = 5
"""Scans on each side of a frame."""


def accumulate(
    sequences: Annotated[list[Path], typer.Argument(help="Raw drives or odometry sequences.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The frame folder to create.")],
    every: Annotated[int, typer.Option(min=1, help="Take one instant in so many.")] = 3,
) -> None:
    """Write both colour cameras' frames, each with its own scan and its accumulated truth."""
    output.mkdir(parents=True)
    for path in sequences:
        raw = is_drive(path)
        scans = sorted(path.glob("velodyne_points/data/*.bin" if raw else "velodyne/*.bin"))
        images = [sorted(path.glob(f"image_0{n}/data/*" if raw else f"image_{n}/*")) for n in "23"]
        file = path.resolve().parent if raw else path / "calib.txt"
        rigs = [load_calibration(file, camera) for camera in ("02", "03")]
        world_from_lidar = _drive_poses(path) if raw else _odometry_poses(path)
        K = np.reshape(rigs[0].camera.k, (3, 3))  # type: ignore[union-attr]
        camera_from_lidar = np.array([rig.camera_from_lidar for rig in rigs])
        stereo_px_m = K[0, 0] * abs(camera_from_lidar[0, 0, 3] - camera_from_lidar[1, 0, 3])
        for at in range(1, len(scans), every):
            pair = [cv2.imread(str(files[at]))[..., ::-1] for files in images]
            near = range(max(at - REACH, 0), min(at + REACH + 1, len(scans)))
            here_from = np.linalg.inv(world_from_lidar[at]) @ world_from_lidar
            clouds = {i: here_from[i] @ _read_scan(scans[i]) for i in near}
            for side, disparity in enumerate(_disparities(*pair)):
                truth, lidar = np.zeros((2, *disparity.shape), np.float32)
                for i, cloud in clouds.items():
                    points = _project(K @ camera_from_lidar[side, :3] @ cloud, disparity.shape)
                    seen = disparity[tuple(np.rint(points[:, 1::-1].T).astype(int))]
                    apart = np.abs(stereo_px_m / points[:, 2] - seen)
                    z_buffer(points[apart < np.maximum(0.8, 0.05 * seen)], truth)
                    if i == at:
                        z_buffer(points, lidar)
                name = f"{path.resolve().name}_{at:06d}_{side + 2}"
                write_frame(output, name, Frame(pair[side], K, truth, lidar))


def _drive_poses(path: Path) -> np.ndarray:
    rig = load_calibration(path.resolve().parent, "02")
    assert rig.camera_from_body is not None and rig.camera_from_lidar is not None
    imu_from_lidar = np.linalg.inv(rig.camera_from_body) @ rig.camera_from_lidar
    return np.array([pose.parent_from_child for pose in read_poses(path / "oxts")]) @ imu_from_lidar


def _odometry_poses(path: Path) -> np.ndarray:
    path = path.resolve()
    rows = np.loadtxt(path.parents[1] / "poses" / f"{path.name}.txt").reshape(-1, 3, 4)
    poses = np.tile(np.eye(4), (len(rows), 1, 1))
    poses[:, :3] = rows
    return poses @ np.asarray(load_calibration(path / "calib.txt", "00").camera_from_lidar)


def _read_scan(file: Path) -> np.ndarray:
    """4 x N homogeneous points."""
    points = np.fromfile(file, "<f4").reshape(-1, 4)
    points[:, 3] = 1
    return points.T


def _project(scaled: np.ndarray, shape: tuple) -> np.ndarray:
    """Rows (u, v, depth) inside the image, from columns (u, v, 1) times depth."""
    scaled = scaled[:, scaled[2] > 1]
    points = np.column_stack([*(scaled[:2] / scaled[2]), scaled[2]]).astype(np.float32)
    return points[(points[:, :2] > 0).all(1) & (points[:, 1::-1] < np.subtract(shape, 1)).all(1)]


def _disparities(left: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
    """Semi-global matching from each side, in pixels; negative where it finds no match."""
    span = 128
    matcher = cv2.StereoSGBM_create(
        0, span, 5, 600, 2400, 1, 31, 5, 100, 2, cv2.STEREO_SGBM_MODE_HH
    )

    def match(*pair: np.ndarray) -> np.ndarray:
        padded = (np.pad(image, [(0, 0), (span, 0), (0, 0)]) for image in pair)
        return matcher.compute(*padded)[:, span:] / 16

    return [match(left, right), match(right[:, ::-1], left[:, ::-1])[:, ::-1]]


if __name__ == "__main__":
    typer.run(accumulate)
