"""QoS, and publishers without rclpy's default event handlers, which slow every spin."""

from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from depth_completion_ros.node.message_types import message_type

try:
    from rclpy import event_handler as events
except ImportError:  # Humble
    from rclpy import qos_event as events


def qos(depth: int, reliable: bool, latched: bool) -> QoSProfile:
    """Return the profile with these policies."""
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )


def shared_qos(publishers: list[Any]) -> tuple[bool, bool]:
    """Return whether all of these publishers are reliable, and whether all are latched."""
    offers = [each.qos_profile for each in publishers]
    return (
        all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers),
        all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers),
    )


def publisher(node: Node, msgtype: str, topic: str, depth: int) -> Any:
    """Create a reliable, volatile publisher, which is what RViz expects."""
    quiet = events.PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(message_type(msgtype), topic, depth, event_callbacks=quiet)
