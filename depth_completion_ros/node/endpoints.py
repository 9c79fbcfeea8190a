"""Publishers without rclpy's default event handlers, each of which slows every spin."""

from typing import Any

from rclpy.node import Node

from depth_completion_ros.node.message_types import message_type

try:
    from rclpy import event_handler as events
except ImportError:  # Humble
    from rclpy import qos_event as events


def publisher(node: Node, msgtype: str, topic: str, depth: int) -> Any:
    """Create a reliable, volatile publisher, which is what RViz expects."""
    quiet = events.PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(message_type(msgtype), topic, depth, event_callbacks=quiet)
