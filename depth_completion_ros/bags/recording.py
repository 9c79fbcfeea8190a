"""What every kind of recording looks like to its reader."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from rosbags.interfaces import Qos, QosDurability, QosReliability
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from depth_completion_ros.errors import InputError
from depth_completion_ros.messages.clouds import LIVOX_TYPES
from depth_completion_ros.messages.records import TF_TYPES

_LIVOX_POINT = "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\n" + "".join(
    f"uint8 {name}\n" for name in ("reflectivity", "tag", "line")
)
_LIVOX_SCAN = (
    "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8 lidar_id\nuint8[3] rsvd\n"
    "CustomPoint[] points\n"
)


@cache
def standard_types(ros1: bool = False) -> Typestore:
    """The message types that we read and write, whose layout is the same in every release.

    A bag's own definitions go unused: Humble's bags have none, and one that cannot be parsed,
    on a topic of no interest, would make the whole bag unreadable.
    """
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    definitions = dict.fromkeys(TF_TYPES, "geometry_msgs/TransformStamped[] transforms")
    for scan in LIVOX_TYPES:
        definitions |= {scan: _LIVOX_SCAN, scan.replace("CustomMsg", "CustomPoint"): _LIVOX_POINT}
    for msgtype, definition in definitions.items():
        if msgtype not in store.types:
            store.register(get_types_from_msg(definition, msgtype))
    return store


def message_class(msgtype: str) -> Any:
    """The class of a standard message type, for `messages.Builder` and `messages.encode`."""
    return standard_types().types[msgtype]


def check_sqlite_path(path: Path) -> None:
    """Refuse a path that would name another file: `rosbags` gives it to SQLite as a URI."""
    if set("?#%") & set(str(path)):
        raise InputError(f"the path of a sqlite3 bag cannot hold ?, # or %: {path}")


@dataclass(frozen=True)
class Topic:
    """`latched` topics were published with transient-local durability. None is not recorded."""

    name: str
    msgtype: str
    count: int = 0
    latched: bool = False
    reliable: bool | None = None


def offered(topic: Topic, offers: Sequence[Qos]) -> Topic:
    """`topic` with the QoS that all of its publishers offered."""
    if not offers:
        return topic
    return replace(
        topic,
        latched=all(qos.durability == QosDurability.TRANSIENT_LOCAL for qos in offers),
        reliable=all(qos.reliability != QosReliability.BEST_EFFORT for qos in offers),
    )


@dataclass(frozen=True)
class Message:
    """One entry. `load` gives the ROS message, or raises `InputError` if it is damaged."""

    topic: Topic
    arrival_ns: int
    load: Callable[[], Any]


class Recording(Protocol):
    """Topics by name, and their messages.

    `span_ns` is the first and the last arrival. `damage` says what is missing, and can grow as
    the messages are read.
    """

    topics: dict[str, Topic]
    span_ns: tuple[int, int]
    damage: list[str]

    def messages(self, names: Collection[str], start_ns: int | None = None) -> Iterator[Message]:
        """The messages of the named topics, in order of arrival, from `start_ns` on."""
