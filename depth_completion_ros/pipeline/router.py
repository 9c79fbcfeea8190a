"""ROS messages into the pipeline, the same way for the node and for a recording."""

from functools import cache, partial
from time import perf_counter
from typing import Any

from depth_completion_ros import messages
from depth_completion_ros.errors import InputError
from depth_completion_ros.pipeline.core import Pipeline
from depth_completion_ros.pipeline.streams import Shot
from depth_completion_ros.stopwatch import stage


class Router:
    """Decodes messages, from rclpy or rosbags, and hands them to a `Pipeline`."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def feed(
        self, role: str, topic: str, msgtype: str, msg: Any, arrival_ns: int, latched: bool = False
    ) -> None:
        """Take one message; one that cannot be used is counted and explained, never raised.

        `role` is "image", "camera_info", "points", "pose", "tf" or "tf_static".
        """
        pipeline = self._pipeline
        try:
            if role == "image":
                load = cache(partial(messages.decode_image, msg, msgtype))
                pipeline.add_shot(
                    Shot(*messages.header(msg), arrival_ns, load, len(msg.data), topic)
                )
            elif role == "camera_info":
                pipeline.add_camera_info(messages.decode_camera_info(msg), arrival_ns)
            elif role == "points":
                started = perf_counter()
                with stage("decode"):
                    points = messages.decode_points(msg, msgtype)
                pipeline.monitor.timed({"decode_points": (perf_counter() - started) * 1e3})
                pipeline.add_points(points, arrival_ns, topic, latched)
            elif role == "pose":
                with stage("decode"):
                    for pose in messages.decode_poses(msg, msgtype):
                        pipeline.add_pose(pose)
            else:
                static = {"tf": False, "tf_static": True}[role]
                for pose in messages.decode_poses(msg, msgtype):
                    pipeline.tf.add(pose, static)
        except (InputError, MemoryError) as error:
            pipeline.monitor.heard(role, arrival_ns)
            pipeline.monitor.drop(f"bad_{role}", f"{topic}: {str(error) or 'out of memory'}")
