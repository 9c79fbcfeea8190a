"""What every kind of recording looks like to its reader."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from depth_completion_ros.messages.clouds import LIVOX_TYPES

# Humble's sqlite3 bags carry no message definitions.
_LIVOX_POINT = "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\n" + "".join(
    f"uint8 {name}\n" for name in ("reflectivity", "tag", "line")
)
_LIVOX_SCAN = (
    "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8 lidar_id\nuint8[3] rsvd\n"
    "CustomPoint[] points\n"
)


@cache
def standard_types() -> Typestore:
    """The message types that we write, and assume where a bag defines none."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    for scan in LIVOX_TYPES:
        store.register(get_types_from_msg(_LIVOX_POINT, scan.replace("CustomMsg", "CustomPoint")))
        store.register(get_types_from_msg(_LIVOX_SCAN, scan))
    return store


def message_class(msgtype: str) -> Any:
    """The class of a standard message type, for `messages.Builder` and `messages.encode`."""
    return standard_types().types[msgtype]


@dataclass(frozen=True)
class Topic:
    """`latched` topics were published with transient-local durability."""

    name: str
    msgtype: str
    count: int = 0
    latched: bool = False


@dataclass(frozen=True)
class Message:
    """One entry. `load` gives the ROS message, or raises `InputError` if it is damaged."""

    topic: Topic
    arrival_ns: int
    load: Callable[[], Any]


class Recording(Protocol):
    """Topics by name, and their messages."""

    topics: dict[str, Topic]

    def messages(self, names: Collection[str]) -> Iterator[Message]:
        """The messages of the named topics, in order of arrival."""
