"""Subscriptions that take their type and QoS from whatever publishes the topic."""

from collections.abc import Callable, Sequence
from time import monotonic_ns
from typing import Any

from rclpy.node import Node

from depth_completion_ros.messages.clouds import LIVOX_TYPES
from depth_completion_ros.node.endpoints import events, qos, shared_qos
from depth_completion_ros.node.message_types import message_type
from depth_completion_ros.pipeline.monitor import SILENT_NS

Feed = Callable[[str, str, str, Any, int, bool], None]

_DEPTHS = {"pose": 200}
_LATCHABLE = ("camera_info", "points")


class Input:
    """One input topic. `types` are the message types that it takes, the usual one first.

    A best-effort subscription would hear everyone, but it loses large messages and misses
    latched ones. So this one is as reliable and as durable as all of its publishers.
    """

    def __init__(self, node: Node, role: str, name: str, types: Sequence[str], feed: Feed) -> None:
        self.role = role
        self.topic = node.resolve_topic_name(name)
        self._node = node
        self._name = name
        self._types = [msgtype for msgtype in types if msgtype not in LIVOX_TYPES]
        self._feed = feed
        self._subscription: Any = None
        self._form = (self._types[0], True, False)
        self._offered: set[str] = set()
        self._heard_ns = monotonic_ns()
        self.adapt()

    @property
    def silent(self) -> bool:
        """Whether nothing has come of late, from a topic that is not latched."""
        return not self._form[2] and monotonic_ns() - self._heard_ns > SILENT_NS

    def adapt(self) -> None:
        """Subscribe anew if the publishers have changed."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        self._offered = {publisher.topic_type for publisher in publishers}
        form = self._form
        if msgtype := next((name for name in self._types if name in self._offered), None):
            reliable, latched = shared_qos([p for p in publishers if p.topic_type == msgtype])
            form = (msgtype, reliable, latched and self.role in _LATCHABLE)
        before, self._form = self._form, form
        if self._subscription is not None and form != before:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
            if form[0] != before[0]:
                return  # the executor still holds the old type, and a topic can have only one
        if self._subscription is None:
            self._subscribe(*form)

    def why_silent(self) -> str:
        """Say why nothing arrives, and what to change."""
        if self._offered & set(self._types):
            return f"'{self.topic}' has a publisher but is silent; check its driver"
        if self._offered:
            return wrong_type(self.topic, self._offered, self._types)
        own = self._node.get_fully_qualified_name() + "/"
        others = [
            topic
            for topic, types in self._node.get_topic_names_and_types()
            if set(types) & set(self._types if self.role != "points" else self._types[:1])
            if not topic.startswith(own) and self._node.count_publishers(topic)
        ]
        fix = f"remap {self.role}:=TOPIC" if self._name == self.role else "correct the parameter"
        choice = f" (there is {', '.join(sorted(others)[:6])})" if others else ""
        return f"nothing publishes '{self.topic}'; start its driver, or {fix}{choice}"

    def _subscribe(self, msgtype: str, reliable: bool, latched: bool) -> None:
        def receive(msg: Any) -> None:
            self._heard_ns = monotonic_ns()
            source = self._name if self.role == "points" else self.topic
            self._feed(self.role, source, msgtype, msg, self._heard_ns, latched)

        self._subscription = self._node.create_subscription(
            message_type(msgtype),
            self._name,
            receive,
            qos(1 if latched else _DEPTHS.get(self.role, 5), reliable, latched),
            event_callbacks=events.SubscriptionEventCallbacks(use_default_callbacks=False),
        )


def wrong_type(topic: str, offered: set[str], types: Sequence[str]) -> str:
    """Say what to do about a topic that carries none of `types`."""
    if offered & set(LIVOX_TYPES):
        return (
            f"'{topic}' carries Livox's CustomMsg; "
            "set xfer_format: 0 in the Livox driver, so that it sends PointCloud2"
        )
    return f"'{topic}' carries {', '.join(sorted(offered))}, not one of {', '.join(types)}"
