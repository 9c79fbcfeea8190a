"""rclpy's message classes by name."""

from functools import cache
from importlib import import_module
from typing import Any


@cache
def message_type(name: str) -> Any:
    """Return the class for a name such as `sensor_msgs/msg/Image`."""
    module, _, attribute = name.replace("/", ".").rpartition(".")
    return getattr(import_module(module), attribute)
