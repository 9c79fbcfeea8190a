"""A sequence of the TUM RGB-D benchmark (Sturm et al., IROS 2012)."""

import re
from bisect import bisect_left
from decimal import Decimal
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from depth_completion_ros.bags import data_sets
from depth_completion_ros.bags.data_sets import CAMERA_FRAME, DataSet, read_image, read_lines
from depth_completion_ros.bags.recording import Topic
from depth_completion_ros.data import CameraInfo, Pose
from depth_completion_ros.errors import InputError
from depth_completion_ros.geometry.poses import interpolate, rigid

DEPTH = Topic("/camera/depth", "sensor_msgs/msg/Image")

# fx, fy, cx and cy of the three Kinects.
_INTRINSICS = {
    "1": (517.3, 516.5, 318.6, 255.3),
    "2": (520.9, 521.0, 325.1, 249.7),
    "3": (535.4, 539.2, 320.1, 247.6),
}
_UNITS_PER_METRE = np.float32(5000)
_SAME_FRAME_NS = 20_000_000
# The motion capture has gaps, across which no pose is known.
_LONGEST_GAP_NS = 100_000_000


def is_sequence(path: Path) -> bool:
    """Whether `path` is the folder of one sequence."""
    return (path / "rgb.txt").is_file()


class Sequence(DataSet):
    """The images and poses, with the depth images or, as from a SLAM system, `keypoints` of them.

    Keypoints are corners of each image, with the Kinect's depth, in the frame `map`.
    """

    def __init__(
        self,
        path: Path,
        keypoints: int = 0,
        intrinsics: tuple[float, float, float, float] | None = None,
    ) -> None:
        super().__init__()
        self._intrinsics = fx, fy, cx, cy = intrinsics or _intrinsics_by_name(path)
        images, depths = _files(path / "rgb.txt"), _files(path / "depth.txt")
        if not (images and depths):
            raise InputError(f"rgb.txt or depth.txt in {path} lists no file")
        height, width = read_image(images[0][1], cv2.IMREAD_GRAYSCALE).shape
        k, p = (fx, 0, cx, 0, fy, cy, 0, 0, 1), (fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0)
        for stamp_ns, file in images:
            self.add_image(stamp_ns, file, CameraInfo(width, height, k, p=p))

        truth = path / "groundtruth.txt"
        poses = read_lines(truth, _pose).values() if keypoints or truth.exists() else []
        self._poses = sorted(poses, key=lambda pose: pose.stamp_ns)
        for pose in self._poses:
            self.add(data_sets.TF, pose.stamp_ns, self.build.transforms, [pose])

        if keypoints:
            self._add_keypoints(images, depths, keypoints)
        else:
            for stamp_ns, file in depths:
                self.add(DEPTH, stamp_ns, self._depth_image, stamp_ns, file)
        self.finish([Pose(0, "map", "odom", np.eye(4))])

    def _depth_image(self, stamp_ns: int, file: Path) -> Any:
        return self.build.image(stamp_ns, CAMERA_FRAME, _read_depth(file), "32FC1")

    def _add_keypoints(
        self, images: list[tuple[int, Path]], depths: list[tuple[int, Path]], count: int
    ) -> None:
        depth_stamps = np.array([stamp_ns for stamp_ns, _ in depths])
        for stamp_ns, image in images:
            depth_ns, depth = depths[np.abs(depth_stamps - stamp_ns).argmin()]
            pose = self._pose_at(depth_ns)
            if abs(depth_ns - stamp_ns) <= _SAME_FRAME_NS and pose is not None:
                arguments = stamp_ns, image, depth, pose, count
                self.add(data_sets.POINTS, max(stamp_ns, depth_ns), self._keypoints, *arguments)

    def _pose_at(self, stamp_ns: int) -> np.ndarray | None:
        index = bisect_left(self._poses, stamp_ns, key=lambda pose: pose.stamp_ns)
        if not 0 < index < len(self._poses):
            return None
        before, after = self._poses[index - 1 : index + 1]
        if (gap_ns := after.stamp_ns - before.stamp_ns) > _LONGEST_GAP_NS:
            return None
        fraction = (stamp_ns - before.stamp_ns) / gap_ns
        return interpolate(before.parent_from_child, after.parent_from_child, fraction)

    def _keypoints(
        self, stamp_ns: int, image: Path, depth: Path, map_from_camera: np.ndarray, count: int
    ) -> Any:
        depth_m, grey = _read_depth(depth), read_image(image, cv2.IMREAD_GRAYSCALE)
        if depth_m.shape != grey.shape:
            raise InputError(f"{depth} and {image} differ in size")
        measured = np.isfinite(depth_m).view(np.uint8)
        corners = cv2.goodFeaturesToTrack(grey, count, 0.001, 8, mask=measured)
        u, v = np.reshape([] if corners is None else corners, (-1, 2)).astype(int).T
        fx, fy, cx, cy = self._intrinsics
        z = depth_m[v, u]
        points = np.stack([(u - cx) / fx * z, (v - cy) / fy * z, z, np.ones_like(z)], axis=1)
        return self.build.cloud(stamp_ns, "map", points @ map_from_camera[:3].T)


def _intrinsics_by_name(path: Path) -> tuple[float, float, float, float]:
    if match := re.search(r"(?:freiburg|fr)([123])(?!\d)", path.resolve().name):
        return _INTRINSICS[match[1]]
    raise InputError(
        f"the name of {path} does not say which camera it is from (freiburg1, 2 or 3); "
        "use `depth-completion convert` with --intrinsics FX FY CX CY"
    )


def _read_depth(file: Path) -> np.ndarray:
    units = read_image(file, cv2.IMREAD_ANYDEPTH)
    if units.dtype != np.uint16:
        raise InputError(f"the depth image {file} is not 16-bit")
    return np.where(units > 0, units / _UNITS_PER_METRE, np.float32(np.nan))


def _nanoseconds(seconds: str) -> int:
    return int(Decimal(seconds) * 10**9)


def _files(index: Path) -> list[tuple[int, Path]]:
    def parse(line: str) -> tuple[int, Path]:
        stamp, name = line.split(maxsplit=1)
        return _nanoseconds(stamp), index.parent / name

    return list(read_lines(index, parse).values())


def _pose(line: str) -> Pose:
    stamp, *values = line.split()
    x, y, z, qx, qy, qz, qw = map(float, values)
    return Pose(_nanoseconds(stamp), "odom", CAMERA_FRAME, rigid((x, y, z), (qx, qy, qz, qw)))
