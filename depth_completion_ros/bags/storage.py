"""One file of a bag: through its index if that is sound, else as far as it goes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from mcap.reader import McapReader, make_reader
from rosbags import rosbag1, rosbag2

from depth_completion_ros.bags.files import storage_of
from depth_completion_ros.bags.recording import Topic, check_sqlite_path, offered
from depth_completion_ros.bags.salvage import SCANS, mcap_topic

# The topic's name as recorded, the arrival in nanoseconds, and the serialised message.
Entries = Iterator[tuple[str, int, bytes]]


@dataclass(frozen=True)
class Storage:
    """`publishers` may repeat a topic. `entries` takes names, and the first arrival wanted."""

    name: str
    publishers: list[Topic]
    span_ns: tuple[int, int]
    entries: Callable[[Collection[str], int | None], Entries]
    ros1: bool


def open_storage(path: Path, stack: ExitStack, damage: list[str]) -> Storage:
    """Open a file until `stack` closes. What cannot be read is added to `damage`."""
    kind = storage_of(path)
    ros1 = kind == "bag"
    # Damage surfaces as the errors of SQLite, zstd, LZ4, struct or YAML, among others.
    with suppress(Exception):
        if kind == "mcap":
            with path.open("rb") as file:
                ros1 = make_reader(file).get_header().profile == "ros1"
            if ros1:
                return _ros1_mcap(path, make_reader(stack.enter_context(path.open("rb"))))
        elif kind == "db3":
            check_sqlite_path(path)
        reader = stack.enter_context((rosbag1 if ros1 else rosbag2).Reader(path))
        if reader.message_count:
            return _indexed(path, reader, ros1)
    return _scanned(path, ros1, damage)


def _indexed(path: Path, reader: Any, ros1: bool) -> Storage:
    def entries(names: Collection[str], start_ns: int | None) -> Entries:
        connections = [each for each in reader.connections if each.topic in names]
        for connection, arrival_ns, data in reader.messages(connections, start_ns):
            yield connection.topic, arrival_ns, data

    publishers = [
        offered(
            Topic(c.topic, c.msgtype, c.msgcount, bool(getattr(c.ext, "latching", False))),
            getattr(c.ext, "offered_qos_profiles", ()),
        )
        for c in reader.connections
    ]
    return Storage(path.name, publishers, (reader.start_time, reader.end_time - 1), entries, ros1)


def _ros1_mcap(path: Path, reader: McapReader) -> Storage:
    """What `mcap convert` makes of a ROS 1 bag, and `rosbags` refuses."""
    summary: Any = reader.get_summary()
    totals = summary.statistics

    def entries(names: Collection[str], start_ns: int | None) -> Entries:
        for _, channel, entry in reader.iter_messages(names, start_ns):
            yield channel.topic, entry.log_time, entry.data

    publishers = [
        replace(
            mcap_topic(channel, summary.schemas[channel.schema_id].name),
            count=totals.channel_message_counts.get(channel.id, 0),
        )
        for channel in summary.channels.values()
    ]
    span_ns = totals.message_start_time, totals.message_end_time
    return Storage(path.name, publishers, span_ns, entries, ros1=True)


def _scanned(path: Path, ros1: bool, damage: list[str]) -> Storage:
    scan = SCANS[storage_of(path)]
    counts: Counter[Topic] = Counter()
    first_ns, last_ns = 2**63, 0
    try:
        for topic, arrival_ns, _ in scan(path):
            counts[topic] += 1
            first_ns, last_ns = min(first_ns, arrival_ns), max(last_ns, arrival_ns)
    except PermissionError:
        raise
    except Exception as error:
        damage.append(
            f"{path.name} is cut off or damaged after {counts.total()} messages "
            f"({(last_ns - first_ns) / 1e9:.1f} s); what followed them is lost"
            if counts
            else f"{path.name} has no readable message ({str(error) or 'it is cut off'})"
        )

    def entries(names: Collection[str], start_ns: int | None) -> Entries:
        for topic, arrival_ns, data in islice(scan(path), counts.total()):
            if topic.name in names and arrival_ns >= (start_ns or 0):
                yield topic.name, arrival_ns, data

    publishers = [replace(topic, count=count) for topic, count in counts.items()]
    return Storage(path.name, publishers, (first_ns, last_ns), entries, ros1)
