"""rclpy's message classes by name."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any


@cache
def message_type(name: str) -> Any:
    """Return the class for a name such as `sensor_msgs/msg/Image`."""
    module, _, attribute = name.replace("/", ".").rpartition(".")
    return getattr(import_module(module), attribute)


def is_installed(name: str) -> bool:
    """Whether this ROS installation has the type; the wheels lack TF's."""
    return find_spec(name.partition("/")[0]) is not None
