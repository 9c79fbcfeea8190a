"""The live topics of a robot as a recording."""

import time
from collections import deque
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

from depth_completion_ros import messages
from depth_completion_ros.bags import Message, Topic
from depth_completion_ros.bags.reader import deserialise
from depth_completion_ros.messages.clouds import LIVOX_TYPES
from depth_completion_ros.node.endpoints import qos, shared_qos
from depth_completion_ros.node.inputs import wrong_type
from depth_completion_ros.node.message_types import is_installed, message_type

DISCOVERY_S = 2.0
PATIENCE_S = 10.0
_OF_USE = (*messages.POINT_TYPES, *messages.POSE_TYPES, *messages.INFO_TYPES, *messages.TF_TYPES)


class Listener:
    """Each call of `messages` listens for `seconds`. A topic's count is of its publishers."""

    def __init__(self, node: Any, executor: Any, seconds: float) -> None:
        self._node, self._executor, self._seconds = node, executor, seconds
        self.span_ns = (0, 0)
        self.damage: list[str] = []
        self.topics: dict[str, Topic] = {}
        for name, offers in self._discover().items():
            msgtype = offers[0].topic_type
            if msgtype in LIVOX_TYPES:
                self.damage.append(wrong_type(name, {msgtype}, ()))
            elif msgtype in _OF_USE and not is_installed(msgtype):
                self.damage.append(
                    f"cannot listen to {name}: this ROS installation has no {msgtype}"
                )
            else:
                reliable, latched = shared_qos(offers)
                self.topics[name] = Topic(name, msgtype, len(offers), latched, reliable)

    def _discover(self) -> dict[str, list[Any]]:
        """The publishers of each topic, once there is a camera and no more topics appear."""
        began = changed = time.monotonic()
        found: dict[str, list[Any]] = {}
        while (now := time.monotonic()) - began < PATIENCE_S:
            known = set(found)
            found = {
                name: offers
                for name, _ in self._node.get_topic_names_and_types()
                if (offers := self._node.get_publishers_info_by_topic(name))
            }
            changed = changed if known == set(found) else now
            camera = any(offers[0].topic_type in messages.IMAGE_TYPES for offers in found.values())
            if camera and now - changed > DISCOVERY_S:
                break
            time.sleep(0.1)
        return found

    def messages(self, names: Collection[str], start_ns: int | None = None) -> Iterator[Message]:
        """The messages of the named topics as they come; arrival is by this computer's clock."""
        heard: deque[Message] = deque()

        def receive(topic: Topic, data: bytes) -> None:
            heard.append(Message(topic, time.time_ns(), partial(deserialise, data, topic, False)))

        subscriptions = [
            self._node.create_subscription(
                message_type(topic.msgtype),
                topic.name,
                partial(receive, topic),
                qos(
                    100 if topic.msgtype in messages.TF_TYPES else 10,
                    bool(topic.reliable),
                    topic.latched,
                ),
                raw=True,
            )
            for topic in map(self.topics.__getitem__, names)
        ]
        try:
            deadline = time.monotonic() + self._seconds
            while time.monotonic() < deadline:
                self._executor.spin_once(timeout_sec=0.05)
                while heard:
                    yield heard.popleft()
        finally:
            for subscription in subscriptions:
                self._node.destroy_subscription(subscription)
