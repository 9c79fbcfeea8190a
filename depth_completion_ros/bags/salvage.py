"""Files with no usable index, as a power loss leaves them, read from the front.

Each scan yields messages in the order of the file, and raises where the file stops making sense.
"""

import io
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from mcap import records
from mcap.stream_reader import StreamReader
from rosbags.rosbag1 import reader as ros1
from rosbags.rosbag2.metadata import parse_qos

from depth_completion_ros.bags.recording import Topic, offered

# The topic, the arrival in nanoseconds, and the serialised message.
Entry = tuple[Topic, int, bytes]


class _Written(io.BufferedReader):
    """A file that raises at its end, which the MCAP library would take for a short message.

    It ends before a tail of zeros: a file system can record a length and lose the last blocks.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self.end = size = path.stat().st_size
        while self.end:
            start = self.seek(max(0, self.end - 2**16))
            self.end = start + len(super().read(self.end - start).rstrip(b"\0"))
            if self.end > start:
                break
        self.end = self.end if size - self.end >= 512 else size
        self.seek(0)

    def read(self, size: int | None = -1) -> bytes:
        if self.tell() + (size or 0) > self.end:
            raise EOFError
        return super().read(size)


def _mcap(path: Path) -> Iterator[Entry]:
    types: dict[int, str] = {}
    topics: dict[int, Topic] = {}
    with _Written(path) as file:
        for record in StreamReader(file, validate_crcs=True).records:
            if isinstance(record, records.Schema):
                types[record.id] = record.name
            elif isinstance(record, records.Channel):
                topics[record.id] = mcap_topic(record, types.get(record.schema_id, ""))
            elif isinstance(record, records.Message):
                yield topics[record.channel_id], record.log_time, record.data


def mcap_topic(channel: records.Channel, msgtype: str) -> Topic:
    """The topic of an MCAP channel, of ROS 1 or 2."""
    msgtype = msgtype if "/msg/" in msgtype else msgtype.replace("/", "/msg/")
    if channel.metadata.get("latching") == "1":
        return Topic(channel.topic, msgtype, latched=True)
    qos = parse_qos(channel.metadata.get("offered_qos_profiles", ""))
    return offered(Topic(channel.topic, msgtype), qos)


def _sqlite(path: Path) -> Iterator[Entry]:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        # This makes SQLite open a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        database.row_factory = sqlite3.Row
        topics = {
            row["id"]: offered(
                Topic(row["name"], row["type"]), parse_qos(row.get("offered_qos_profiles", ""))
            )
            for row in map(dict, database.execute("SELECT * FROM topics"))
        }
        # Row by row, since a cursor that reads ahead would lose the last whole message.
        query = (
            "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
        )
        last = -1
        while row := database.execute(query, [last]).fetchone():
            last, topic, arrival_ns, data = row
            yield topics[topic], arrival_ns, data


def _ros1(path: Path) -> Iterator[Entry]:
    with _Written(path) as file:
        if file.readline(20) != b"#ROSBAG V2.0\n":
            raise ValueError("it is no ROS 1 bag")
        yield from _ros1_records(file, path.stat().st_size, {})


def _ros1_records(file: BinaryIO, end: int, topics: dict[int, Topic]) -> Iterator[Entry]:
    while file.tell() < end:
        header = ros1.Header.read(file)
        kind = header.get_uint8("op")
        if kind == ros1.RecordType.CONNECTION:
            about = ros1.Header.read(file)
            msgtype = about.get_string("type").replace("/", "/msg/")
            topics[header.get_uint32("conn")] = Topic(
                header.get_string("topic"), msgtype, latched=about.get("latching") == b"1"
            )
            continue
        size = ros1.read_uint32(file)
        if kind == ros1.RecordType.CHUNK and header.get_string("compression") == "none":
            continue  # its records follow as they are, and an unfinished chunk has no size
        data = ros1.read_bytes(file, size)
        if kind == ros1.RecordType.CHUNK:
            data = ros1.decompressors[header.get_string("compression")](data)
            yield from _ros1_records(io.BytesIO(data), len(data), topics)
        elif kind == ros1.RecordType.MSGDATA:
            yield topics[header.get_uint32("conn")], header.get_time("time"), data


SCANS: dict[str, Callable[[Path], Iterator[Entry]]] = {"mcap": _mcap, "db3": _sqlite, "bag": _ros1}
