"""ROS messages to arrays and back, for rclpy's classes and those of `rosbags` alike."""

from depth_completion_ros.messages.builder import Builder
from depth_completion_ros.messages.clouds import POINT_TYPES, decode_points
from depth_completion_ros.messages.headers import header
from depth_completion_ros.messages.images import IMAGE_TYPES, decode_image, holds_depth
from depth_completion_ros.messages.outputs import OUTPUTS, encode
from depth_completion_ros.messages.records import (
    INFO_TYPES,
    POSE_TYPES,
    TF_TYPES,
    decode_camera_info,
    decode_poses,
)

__all__ = [
    "IMAGE_TYPES",
    "INFO_TYPES",
    "OUTPUTS",
    "POINT_TYPES",
    "POSE_TYPES",
    "TF_TYPES",
    "Builder",
    "decode_camera_info",
    "decode_image",
    "decode_points",
    "decode_poses",
    "encode",
    "header",
    "holds_depth",
]
