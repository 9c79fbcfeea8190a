"""Where everything is: TF, a pose topic and a calibration file, behind one question."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from depth_completion_ros.data import Calibration, Pose
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.poses import MissingPose, PoseBuffer, Poses
from depth_completion_ros.geometry.projection import PosedPoints
from depth_completion_ros.pipeline.streams import Scan
from depth_completion_ros.settings import Settings

KNOT_S = 0.02  # between poses of a sweep; a turn of 180 degrees a second strays 0.05% from a line
ROBOT_FRAME = "base_link"  # z is up, by REP 103
_TRACKED = "the pose topic"

_Anchors = dict[str, Callable[[], np.ndarray]]


class Rig:
    """Answers `camera_from(frame, time)`, and moves points to an image's instant."""

    def __init__(self, tf: Poses, calibration: Calibration, settings: Settings) -> None:
        self.world_frame: str | None = None
        self._tf = tf
        self._calibration = calibration
        self._lidar_frame = calibration.lidar_frame or None
        self._track = PoseBuffer()
        self._body_frame = ""
        self._settings = settings

    @property
    def fixed_frame(self) -> str:
        """The frame through which points are moved: the pose topic's, if there is one."""
        return self._settings.fixed_frame and (self.world_frame or self._settings.fixed_frame)

    def add_pose(self, pose: Pose) -> None:
        """Record a message of the pose topic."""
        self.world_frame = pose.parent
        self._body_frame = self._settings.pose_frame or pose.child
        self._track.add(Pose(pose.stamp_ns, pose.parent, _TRACKED, pose.parent_from_child))

    def name_lidar(self, frame: str, camera: Camera) -> None:
        """Take `frame` for the LiDAR of a calibration file that names none."""
        if not self._calibration.lidar_frame and (frame != camera.frame_id or not frame):
            self._lidar_frame = frame

    def camera_from(self, frame: str, stamp_ns: int | None, camera: Camera) -> np.ndarray:
        """Return `camera_from_frame` at `stamp_ns` (None: the latest), or raise `MissingPose`."""
        anchors = self._mounted(camera)
        if self.world_frame is not None and self.world_frame not in anchors:
            anchors[self.world_frame] = lambda: self._camera_from_world(stamp_ns, camera)
        return self._through(anchors, frame, stamp_ns)

    def knows(self, frame: str, camera: Camera) -> bool:
        """Whether anything connects `frame` to the camera, at whatever time."""
        try:
            self.camera_from(frame, None, camera)
        except MissingPose:
            return False
        return True

    def tracks_motion(self, camera: Camera) -> bool:
        """Whether the camera has a pose in the fixed frame."""
        return bool(self.fixed_frame) and self.knows(self.fixed_frame, camera)

    def unmoved(self, scan: Scan, stamp_ns: int, camera: Camera) -> PosedPoints:
        """Pose points as if measured at `stamp_ns`; exact for those in a world frame."""
        camera_from_points = self.camera_from(scan.frame_id, stamp_ns, camera).copy()
        camera_from_points[:3, 3] += camera_from_points[:3, :3] @ scan.origin
        return PosedPoints(
            scan.xyz, camera_from_points[None], source=scan.source, frame_id=scan.frame_id
        )

    def moved(self, scan: Scan, stamp_ns: int, camera: Camera, deskew: bool) -> PosedPoints:
        """Pose a sensor's points at `stamp_ns`, through the fixed frame."""
        start_s, end_s = scan.span_s
        count = math.ceil((end_s - start_s) / KNOT_S) + 1 if deskew else 1
        if scan.kind != "scan" or (count == 1 and scan.time_ns == stamp_ns):
            return self.unmoved(scan, stamp_ns, camera)
        fixed = self.fixed_frame
        if scan.fixed_from_points is None or scan.fixed_from_points[0] != (fixed, count):
            instants = [scan.stamp_ns + round(s * 1e9) for s in np.linspace(start_s, end_s, count)]
            knots = [
                np.linalg.inv(self.camera_from(fixed, instant, camera))
                @ self.camera_from(scan.frame_id, instant, camera)
                for instant in (instants if count > 1 else [scan.time_ns])
            ]
            scan.fixed_from_points = ((fixed, count), np.array(knots))
        camera_from_points = self.camera_from(fixed, stamp_ns, camera) @ scan.fixed_from_points[1]
        return PosedPoints(
            scan.xyz, camera_from_points, scan.times_s, scan.span_s, scan.source, scan.frame_id
        )

    def upright_turns(self, points: PosedPoints, camera: Camera) -> int:
        """Return the clockwise quarter turns that bring the top of the world to the image's top."""
        with suppress(MissingPose):
            return _turns(self.camera_from(ROBOT_FRAME, None, camera))
        # A LiDAR can hang upside down, so its z axis only tells a camera on its side.
        turns = _turns(points.camera_from_points[0]) if points.source == "sensor" else 0
        return turns if turns % 2 else 0

    def _mounted(self, camera: Camera) -> _Anchors:
        """The frames whose place is known without TF."""
        camera_from_frame = np.eye(4)
        camera_from_frame[:3, 3] = camera.offset_m
        anchors: _Anchors = {camera.frame_id: camera_from_frame.view}
        from_lidar = self._calibration.camera_from_lidar
        if from_lidar is not None and self._lidar_frame is not None:
            anchors[self._lidar_frame] = from_lidar.view
        return anchors

    def _camera_from_world(self, stamp_ns: int | None, camera: Camera) -> np.ndarray:
        body_from_world = self._track.lookup(_TRACKED, self.world_frame or "", stamp_ns)
        body, in_file = self._body_frame, self._calibration.camera_from_body
        # A file does not name its body, so it serves only where TF does not know the frame.
        if body != self.world_frame and (body or in_file is None):  # VINS names the world twice
            with suppress(MissingPose):
                anchors = self._mounted(camera)
                return self._through(anchors, body or camera.frame_id, stamp_ns) @ body_from_world
        if in_file is None:
            raise MissingPose(
                f"the pose topic describes '{body}', whose place on the robot is not known; "
                "name the frame that it describes in pose_frame"
            )
        return in_file @ body_from_world

    def _through(self, anchors: _Anchors, frame: str, stamp_ns: int | None) -> np.ndarray:
        if frame in anchors:
            return anchors[frame]()
        failures = []
        for anchor, camera_from_anchor in anchors.items():
            try:
                anchor_from_frame = self._tf.lookup(anchor, frame, stamp_ns)
                return camera_from_anchor() @ anchor_from_frame
            except MissingPose as failure:
                failures.append(str(failure))
        raise MissingPose(failures[0])


def _turns(camera_from_upright: np.ndarray) -> int:
    right, down = camera_from_upright[:2, 2]
    if max(abs(right), abs(down)) < 0.8:  # looking up or down, or at a slant: leave it
        return 0
    return round(math.atan2(-right, -down) / (math.pi / 2)) % 4
