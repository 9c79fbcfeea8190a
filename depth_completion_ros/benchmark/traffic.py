"""What a robot would publish on seeing the cases: a camera, a spinning LiDAR and odometry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from depth_completion_ros.benchmark.cases import Case
from depth_completion_ros.calibration import save_calibration
from depth_completion_ros.data import Calibration, CameraInfo, Pose
from depth_completion_ros.geometry.camera import OPTICAL_FROM_BODY
from depth_completion_ros.messages import Builder

SWEEP_NS = 100_000_000
POSE_NS = 20_000_000
SPEED_M_S = 1.0
OUTPUTS = ("depth/image", "depth/camera_info", "points")
# Each topic is named after its role.
TYPES = {
    "image": "sensor_msgs/msg/Image",
    "camera_info": "sensor_msgs/msg/CameraInfo",
    "points": "sensor_msgs/msg/PointCloud2",
    "pose": "geometry_msgs/msg/TransformStamped",
}
_SECTORS = 6  # the camera sees one, as KITTI's does
_MAX_POINTS_HELD = 4_000_000
_CAMERA_FROM_LIDAR = OPTICAL_FROM_BODY.copy()
_CAMERA_FROM_LIDAR[:3, 3] = 0, -0.08, -0.27


@dataclass(frozen=True)
class Event:
    """A message, when it is sent, and the stamp of the image to which it belongs."""

    at_ns: int
    topic: str
    msg: Any
    frame_ns: int


class Traffic:
    """The cases as the sweeps of one rig, with `points` points in each."""

    def __init__(self, cases: Sequence[Case], points: int, build: Builder) -> None:
        first = cases[0]
        self.cases = [case.resized(first.size) for case in cases[: _MAX_POINTS_HELD // points + 1]]
        self.label = {"size": first.size, "points": points}
        self._build = build
        info = CameraInfo(first.rgb.shape[1], first.rgb.shape[0], tuple(first.K.ravel()))
        self._info = build.camera_info(0, "camera", info)
        self._pose = build.transform(Pose(0, "odom", "camera", OPTICAL_FROM_BODY.T))
        self._images = [build.image(0, "camera", case.rgb, "rgb8") for case in self.cases]
        self._clouds = [self._cloud(_sweep(case.sparse, first.K, points)) for case in self.cases]

    def sweeps(self, start_ns: int, images: int = 1) -> Iterator[Iterator[Event]]:
        """The events of one sweep after another, each with so many images.

        Messages are stamped anew and used again, so each is good only until the next.
        """
        return (self._events(start_ns, number, images) for number in count())

    def _events(self, start_ns: int, number: int, images: int) -> Iterator[Event]:
        begin_ns, case = start_ns + number * SWEEP_NS, number % len(self.cases)
        end_ns = begin_ns + SWEEP_NS
        # The middle image is taken as the beams cross the view. Each takes until the next pose.
        shots = [begin_ns + SWEEP_NS * (2 * n + 1) // (2 * images) for n in range(images)]
        plan = [(at, "pose", at) for at in range(begin_ns + POSE_NS, end_ns + 1, POSE_NS)]
        for shot in shots:
            plan += [
                (shot + -(shot - begin_ns) % POSE_NS, t, shot) for t in ("camera_info", "image")
            ]
        plan.append((end_ns, "points", end_ns))
        held = {
            "pose": self._pose,
            "camera_info": self._info,
            "image": self._images[case],
            "points": self._clouds[case],
        }
        for at_ns, topic, stamp_ns in sorted(plan, key=lambda entry: entry[0]):
            if topic == "pose":
                self._pose.transform.translation.x = SPEED_M_S * (at_ns - start_ns) / 1e9
            msg = held[topic]
            msg.header = self._build.header(stamp_ns, msg.header.frame_id)
            yield Event(at_ns, topic, msg, shots[images // 2] if topic == "points" else stamp_ns)

    def _cloud(self, xyz: np.ndarray) -> Any:
        """In Velodyne's layout, stamped at the end of the sweep."""
        turn = (np.arctan2(xyz[:, 1], xyz[:, 0]) + np.pi) / (2 * np.pi)
        return self._build.cloud(
            0,
            "lidar",
            xyz,
            intensity=np.zeros(len(xyz), np.float32),
            ring=np.zeros(len(xyz), np.uint16),
            time=(-turn * SWEEP_NS / 1e9).astype(np.float32),
        )


def rig_parameters(folder: Path) -> dict[str, Any]:
    """The parameters for this traffic; its calibration is saved in `folder`."""
    path = folder / "rig.yaml"
    save_calibration(path, Calibration(camera_from_lidar=_CAMERA_FROM_LIDAR, lidar_frame="lidar"))
    return {"calibration_file": str(path), "pose_topic": "pose", "min_samples": 1}


def _sweep(sparse: np.ndarray, K: np.ndarray, points: int) -> np.ndarray:
    """`points` x 3 in the LiDAR's frame: the samples, and turned copies of them out of view."""
    v, u = np.nonzero(sparse)
    chosen = np.linspace(0, len(u) - 1, -(-points // _SECTORS)).round().astype(int)
    pixels = np.column_stack([u, v, np.ones(len(u))])[chosen]
    # A sample that is taken again moves, by up to half the way to the next.
    again, reach = np.diff(chosen, prepend=-1) == 0, np.sqrt(sparse.size / len(u)) / 2
    pixels[again, :2] += np.random.default_rng(0).uniform(-reach, reach, (again.sum(), 2))
    seen = pixels @ np.linalg.inv(K).T * sparse[v, u][chosen, None]
    seen = (seen - _CAMERA_FROM_LIDAR[:3, 3]) @ _CAMERA_FROM_LIDAR[:3, :3]
    view = 2 * np.arctan(sparse.shape[1] / 2 / K[0, 0])
    yaws = np.r_[0, np.linspace(view, 2 * np.pi - view, _SECTORS - 1)]
    level = np.outer(np.exp(1j * yaws), seen[:, 0] + 1j * seen[:, 1]).ravel()
    return np.column_stack([level.real, level.imag, np.tile(seen[:, 2], _SECTORS)])[:points]
