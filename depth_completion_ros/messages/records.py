"""The small messages: camera intrinsics and poses."""

from typing import Any

from depth_completion_ros.data import CameraInfo, Pose
from depth_completion_ros.errors import InputError
from depth_completion_ros.geometry.poses import rigid
from depth_completion_ros.messages.headers import frame_name, header

INFO_TYPES = ("sensor_msgs/msg/CameraInfo",)
POSE_TYPES = (
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/TransformStamped",
)
# ROS 1's first tf package had its own name for the same message.
TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


def decode_camera_info(msg: Any) -> CameraInfo:
    """The fields of a `CameraInfo`, uninterpreted."""
    names = "kdrp" if hasattr(msg, "k") else "KDRP"  # ROS 1 spells them in capitals
    k, d, r, p = (tuple(map(float, getattr(msg, name))) for name in names)
    return CameraInfo(
        width=msg.width,
        height=msg.height,
        k=k,
        d=d,
        distortion_model=msg.distortion_model,
        r=r,
        p=p,
        binning=(msg.binning_x, msg.binning_y),
        roi=(msg.roi.x_offset, msg.roi.y_offset, msg.roi.width, msg.roi.height),
        frame_id=header(msg)[1],
    )


def decode_poses(msg: Any, msgtype: str) -> list[Pose]:
    """The poses in a TF, transform, pose or odometry message."""
    if msgtype in TF_TYPES:
        return [_pose(transform) for transform in msg.transforms]
    if msgtype not in POSE_TYPES:
        raise InputError(f"the pose must be one of {', '.join(POSE_TYPES)}, not {msgtype}")
    return [_pose(msg)]


def _pose(msg: Any) -> Pose:
    if hasattr(msg, "transform"):
        t, q = msg.transform.translation, msg.transform.rotation
    else:
        pose = getattr(msg.pose, "pose", msg.pose)  # with or without a covariance
        t, q = pose.position, pose.orientation
    child = frame_name(getattr(msg, "child_frame_id", ""))
    return Pose(*header(msg), child, rigid((t.x, t.y, t.z), (q.x, q.y, q.z, q.w)))
