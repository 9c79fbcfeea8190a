"""A recording's inputs on ROS topics, with `/clock`.

Unlike `ros2 bag play`, it takes all that `run` takes, waits for the node, and latches static
transforms whatever QoS was recorded.
"""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from depth_completion_ros import messages
from depth_completion_ros.bags import Message, Recording
from depth_completion_ros.bags.data_sets import TF, TF_STATIC
from depth_completion_ros.bags.recording import message_class, standard_types
from depth_completion_ros.bags.replay import with_all_static
from depth_completion_ros.data import Cloud
from depth_completion_ros.errors import InputError
from depth_completion_ros.messages.clouds import LIVOX_TYPES
from depth_completion_ros.node.endpoints import qos
from depth_completion_ros.node.message_types import is_installed, message_type

CLOCK = "rosgraph_msgs/msg/Clock"
CLOUD = "sensor_msgs/msg/PointCloud2"
TICK_S = 0.01
SETTLE_S = 1.0  # for the node to follow our types and QoS, and for its last frame
_BUILD = messages.Builder(message_class)


class Player:
    """Publishes the topics in `roles`; those of TF go to `/tf` and `/tf_static`."""

    def __init__(
        self, node: Any, recording: Recording, roles: Mapping[str, str], tell: Callable[[str], None]
    ) -> None:
        self._recording, self._roles, self._tell = recording, roles, tell
        self._clock = node.create_publisher(message_type(CLOCK), "/clock", 10)
        self._publishers = {}
        for name, role in roles.items():
            topic = {"tf": TF, "tf_static": TF_STATIC}.get(role, recording.topics[name])
            msgtype = CLOUD if topic.msgtype in LIVOX_TYPES else topic.msgtype
            if is_installed(msgtype):
                profile = qos(
                    1 if topic.latched else 100 if role in ("tf", "pose") else 10,
                    True,
                    topic.latched,
                )
                self._publishers[name] = node.create_publisher(
                    message_type(msgtype), topic.name, profile
                )
            else:
                tell(f"warning: not playing {name}, since this ROS installation has no {msgtype}")

    def wait_for_subscribers(self) -> None:
        """Return once the image and the points are listened to."""
        sensors = [name for name, role in self._roles.items() if role in ("image", "points")]
        self._tell(f"Waiting for a subscriber to {' and '.join(sensors)}")
        while not all(self._publishers[name].get_subscription_count() for name in sensors):
            time.sleep(0.05)
        time.sleep(SETTLE_S)

    def play(self, rate: float) -> None:
        """Play once, at `rate` times the recorded speed."""
        began, first_ns, ticked = time.monotonic(), None, 0.0
        stream = self._recording.messages(self._publishers)
        for message in with_all_static(stream, self._roles):
            try:
                data = _serialised(message)
            except InputError as error:
                self._tell(f"warning: {error}")
                continue
            if first_ns is None:
                if self._roles[message.topic.name] == "tf_static":  # often dated long before
                    self._publishers[message.topic.name].publish(data)
                    continue
                began, first_ns = time.monotonic(), message.arrival_ns
            due = began + (message.arrival_ns - first_ns) / 1e9 / rate
            while True:
                if (now := time.monotonic()) - ticked >= TICK_S:
                    ticked = now
                    self._tick(first_ns + round((min(now, due) - began) * rate * 1e9))
                if now >= due:
                    break
                time.sleep(min(TICK_S, due - now))
            self._publishers[message.topic.name].publish(data)
        time.sleep(SETTLE_S)

    def _tick(self, now_ns: int) -> None:
        stamp = messages.Builder(message_type).header(now_ns, "").stamp
        self._clock.publish(message_type(CLOCK)(clock=stamp))


def _serialised(message: Message) -> bytes:
    """The message in ROS 2's form, whichever form it was recorded in."""
    msg, msgtype = message.load(), message.topic.msgtype
    if msgtype in messages.INFO_TYPES:
        msg = _BUILD.camera_info(*messages.header(msg), messages.decode_camera_info(msg))
    elif msgtype in LIVOX_TYPES:
        cloud = messages.decode_points(msg, msgtype)
        assert isinstance(cloud, Cloud)
        msg = _BUILD.cloud(*messages.header(msg), cloud.xyz, time=np.asarray(cloud.times_s))
    return bytes(standard_types().serialize_cdr(msg, CLOUD if msgtype in LIVOX_TYPES else msgtype))
