"""ROS 1 and ROS 2 bags."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from mcap.reader import McapReader, make_reader
from rosbags.highlevel import AnyReader
from rosbags.interfaces import Connection, QosDurability
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from depth_completion_ros.bags.recording import Message, Recording, Topic, standard_types
from depth_completion_ros.errors import InputError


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
    with ExitStack() as stack:
        with _reading(path):
            bag = _open(path, stack)
        yield bag


def _open(path: Path, stack: ExitStack) -> Recording:
    if path.suffix == ".mcap" and path.is_file():
        mcap = make_reader(stack.enter_context(path.open("rb")))
        if mcap.get_header().profile == "ros1":
            return _Ros1Mcap(path, mcap)
    return _Bag(path, stack.enter_context(AnyReader([path], default_typestore=standard_types())))


@contextmanager
def _reading(what: object) -> Iterator[None]:
    """Damage surfaces as the errors of SQLite, zstd, LZ4, struct or YAML, among others."""
    try:
        yield
    except Exception as error:
        raise InputError(f"cannot read {what}: {str(error) or 'it is cut off'}") from error


def _deserialise(deserialise: Any, data: bytes, topic: Topic) -> Any:
    with _reading(f"a truncated or damaged message on {topic.name}"):
        return deserialise(data, topic.msgtype)


def _absolute(name: str) -> str:
    return "/" + name.lstrip("/")


class _Bag:
    def __init__(self, path: Path, reader: AnyReader) -> None:
        self._path, self._reader = path, reader
        self._connections: dict[str, list[Connection]] = defaultdict(list)
        for connection in reader.connections:
            self._connections[_absolute(connection.topic)].append(connection)
        self.topics = {
            name: Topic(
                name, same[0].msgtype, sum(c.msgcount for c in same), all(map(_latched, same))
            )
            for name, same in self._connections.items()
        }

    def messages(self, names: Collection[str]) -> Iterator[Message]:
        connections = [connection for name in names for connection in self._connections[name]]
        with _reading(self._path):
            for connection, arrival_ns, data in self._reader.messages(connections):
                topic = self.topics[_absolute(connection.topic)]
                load = partial(_deserialise, self._reader.deserialize, data, topic)
                yield Message(topic, arrival_ns, load)


def _latched(connection: Connection) -> bool:
    offers = getattr(connection.ext, "offered_qos_profiles", ())
    durable = any(qos.durability == QosDurability.TRANSIENT_LOCAL for qos in offers)
    return durable or bool(getattr(connection.ext, "latching", False))


class _Ros1Mcap:
    """What `mcap convert` makes of a ROS 1 bag, and `rosbags` refuses."""

    def __init__(self, path: Path, reader: McapReader) -> None:
        self._path, self._reader = path, reader
        self._types = get_typestore(Stores.EMPTY)
        self._recorded_names: set[str] = set()
        self.topics: dict[str, Topic] = {}
        summary = reader.get_summary()
        if not (summary and summary.statistics):
            raise InputError("it has no index; `mcap recover` writes one")
        for channel in summary.channels.values():
            schema = summary.schemas[channel.schema_id]
            name, msgtype = _absolute(channel.topic), schema.name.replace("/", "/msg/")
            self._types.register(get_types_from_msg(schema.data.decode(), msgtype))
            self._recorded_names.add(channel.topic)
            count = summary.statistics.channel_message_counts.get(channel.id, 0)
            count += self.topics[name].count if name in self.topics else 0
            self.topics[name] = Topic(name, msgtype, count, channel.metadata.get("latching") == "1")

    def messages(self, names: Collection[str]) -> Iterator[Message]:
        wanted = [name for name in self._recorded_names if _absolute(name) in names]
        with _reading(self._path):
            for _, channel, entry in self._reader.iter_messages(wanted):
                topic = self.topics[_absolute(channel.topic)]
                load = partial(_deserialise, self._types.deserialize_ros1, entry.data, topic)
                yield Message(topic, entry.log_time, load)
