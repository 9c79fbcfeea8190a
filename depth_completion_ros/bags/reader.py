"""ROS 1 and ROS 2 bags."""

import struct
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
from mcap.reader import McapReader, make_reader
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection, QosDurability

from depth_completion_ros.bags.recording import (
    Message,
    Recording,
    Topic,
    check_sqlite_path,
    standard_types,
)
from depth_completion_ros.errors import InputError
from depth_completion_ros.messages.clouds import LIVOX_POINT, LIVOX_TYPES

# The topic's name as recorded, the arrival in nanoseconds, and the serialised message.
_Entries = Iterator[tuple[str, int, bytes]]


@contextmanager
def open_bag(path: Path) -> Iterator[Recording]:
    """A ROS 2 bag's folder, or one `.mcap`, `.db3` or ROS 1 `.bag` file."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not (path / "metadata.yaml").exists() and path.suffix not in (".mcap", ".db3", ".bag"):
        raise InputError(
            f"{path} is no recording: give a folder with metadata.yaml, a .mcap, .db3 or .bag "
            "file, a KITTI raw drive (…_sync) or a TUM sequence"
        )
    if path.suffix == ".db3" or any(path.glob("*.db3")):
        check_sqlite_path(path)
    with ExitStack() as stack:
        with _reading(path):
            bag = _open(path, stack)
        yield bag


def _open(path: Path, stack: ExitStack) -> Recording:
    if path.suffix == ".mcap" and path.is_file():
        mcap = make_reader(stack.enter_context(path.open("rb")))
        if mcap.get_header().profile == "ros1":
            return _ros1_mcap(path, mcap)
    ros1 = path.suffix == ".bag" and path.is_file()
    reader: Any = stack.enter_context((rosbag1 if ros1 else rosbag2).Reader(path))

    def entries(names: list[str]) -> _Entries:
        connections = [each for each in reader.connections if each.topic in names]
        for connection, arrival_ns, data in reader.messages(connections):
            yield connection.topic, arrival_ns, data

    topics = (Topic(c.topic, c.msgtype, c.msgcount, _latched(c)) for c in reader.connections)
    return _Bag(path, topics, entries, ros1)


def _latched(connection: Connection) -> bool:
    offers = getattr(connection.ext, "offered_qos_profiles", ())
    durable = [qos.durability == QosDurability.TRANSIENT_LOCAL for qos in offers]
    return all(durable) if durable else bool(getattr(connection.ext, "latching", False))


def _ros1_mcap(path: Path, reader: McapReader) -> Recording:
    """What `mcap convert` makes of a ROS 1 bag, and `rosbags` refuses."""
    summary = reader.get_summary()
    if not (summary and summary.statistics):
        raise InputError("it has no index; `mcap recover` writes one")

    def entries(names: list[str]) -> _Entries:
        for _, channel, entry in reader.iter_messages(names):
            yield channel.topic, entry.log_time, entry.data

    topics = (
        Topic(
            channel.topic,
            summary.schemas[channel.schema_id].name.replace("/", "/msg/"),
            summary.statistics.channel_message_counts.get(channel.id, 0),
            channel.metadata.get("latching") == "1",
        )
        for channel in summary.channels.values()
    )
    return _Bag(path, topics, entries, ros1=True)


class _Bag:
    """`publishers` may repeat a topic, and in ROS 1 may leave out its leading slash."""

    def __init__(
        self,
        path: Path,
        publishers: Iterable[Topic],
        entries: Callable[[list[str]], _Entries],
        ros1: bool,
    ) -> None:
        self._path, self._entries, self._ros1 = path, entries, ros1
        self._absolute: dict[str, str] = {}
        self.topics: dict[str, Topic] = {}
        for topic in publishers:
            name = self._absolute[topic.name] = "/" + topic.name.lstrip("/")
            known = self.topics.get(name, replace(topic, name=name, count=0))
            self.topics[name] = replace(
                known, count=known.count + topic.count, latched=known.latched and topic.latched
            )

    def messages(self, names: Collection[str]) -> Iterator[Message]:
        recorded = [name for name, absolute in self._absolute.items() if absolute in names]
        with _reading(self._path):
            for name, arrival_ns, data in self._entries(recorded) if recorded else ():
                topic = self.topics[self._absolute[name]]
                yield Message(topic, arrival_ns, partial(self._deserialise, data, topic))

    def _deserialise(self, data: bytes, topic: Topic) -> Any:
        types = standard_types(ros1=True) if self._ros1 else standard_types()
        read = types.deserialize_ros1 if self._ros1 else types.deserialize_cdr
        with _reading(f"a truncated or damaged message on {topic.name}"):
            if topic.msgtype not in LIVOX_TYPES:
                return read(data, topic.msgtype)
            without_points, points = _split_livox(data, self._ros1)
            return replace(cast(Any, read(without_points, topic.msgtype)), points=points)


def _split_livox(data: bytes, ros1: bool) -> tuple[bytes, np.ndarray]:
    """A `CustomMsg` with no points, and its points as records. An object for each is too slow."""
    at = 16 + struct.unpack_from("<I", data, 12)[0]  # the end of the frame's name
    if not ros1:
        at += (4 - at) % 8  # CDR aligns the 64-bit timebase, counting from byte 4
    at += 16
    (count,) = struct.unpack_from("<I", data, at)
    points = np.ndarray(count, LIVOX_POINT, data, at + 4, strides=(19 if ros1 else 20,))
    return bytes(data[:at]) + bytes(4), points


@contextmanager
def _reading(what: object) -> Iterator[None]:
    """Damage surfaces as the errors of SQLite, zstd, LZ4, struct or YAML, among others."""
    try:
        yield
    except Exception as error:
        raise InputError(f"cannot read {what}: {str(error) or 'it is cut off'}") from error
