"""ROS 2 bags in the one form that Humble and Jazzy both play: version 8, in sqlite3."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from rosbags import interfaces as bag
from rosbags.rosbag2 import Writer

from depth_completion_ros.bags.recording import Topic, check_sqlite_path, standard_types
from depth_completion_ros.errors import DepthCompletionError, InputError
from depth_completion_ros.messages.records import TF_TYPES

_METADATA_BYTES = 128 * 1024
_CACHED_BYTES = 4 * 2**20


class BagWriter:
    """Takes messages of the standard types, and adds each topic at its first message.

    Each write is a transaction, so a killed process or a full disk costs only that one.
    """

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._database: sqlite3.Connection = cast(Any, writer.storage).conn
        self._database.execute("PRAGMA synchronous = OFF")  # as rosbag2: no wait for the disk
        # Pages of four times the usual size take images a third faster.
        self._database.executescript("PRAGMA page_size = 16384; VACUUM")
        self._connections: dict[str, bag.Connection] = {}
        # Holds the room for the metadata, without which `ros2 bag` refuses the rest.
        self._reserve = tempfile.TemporaryFile(dir=writer.path, buffering=0)  # noqa: SIM115
        self._reserve.write(bytes(_METADATA_BYTES))
        # Open to the end, since closing any handle on the file would drop SQLite's locks.
        self._file, self._cached = next(writer.path.glob("*.db3")).open("rb"), 0

    def write(self, topic: Topic, arrival_ns: int, msg: Any) -> None:
        """Append `msg`."""
        self.write_together(arrival_ns, {topic: msg})

    def write_together(self, arrival_ns: int, msgs: Mapping[Topic, Any]) -> None:
        """Append all of these messages, or none."""
        types = standard_types()
        for topic in msgs:
            if topic.name not in self._connections:
                self._connections[topic.name] = self._writer.add_connection(
                    topic.name, topic.msgtype, typestore=types, offered_qos_profiles=[_qos(topic)]
                )
                self._database.commit()
        with self._database:
            for topic, msg in msgs.items():
                data = types.serialize_cdr(msg, topic.msgtype)
                self._writer.write(self._connections[topic.name], arrival_ns, data)
                self._cached += len(data)
        if self._cached > _CACHED_BYTES:
            # Else gigabytes fill the page cache, and memory that is new costs more than the write.
            os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            self._cached = 0

    def close(self) -> None:
        """Write the metadata."""
        self._reserve.close()
        with self._file:
            self._writer.close()

    def abandon(self) -> bool:
        """Close after an error. Return whether the bag holds more than TF."""
        writer = self._writer
        self._reserve.close()
        self._database.rollback()
        counts = dict(self._database.execute("SELECT topic_id, count(*) FROM messages GROUP BY 1"))
        writer.counts = {each.id: counts.get(each.id, 0) for each in writer.connections}
        kept = any(c.id in counts and c.msgtype not in TF_TYPES for c in writer.connections)
        with self._file, suppress(sqlite3.Error, OSError):  # the messages can be read without it
            writer.close()
        return kept


def _qos(topic: Topic) -> bag.Qos:
    # The player offers what is recorded, and tf2 hears /tf_static only if it is transient local.
    durability = bag.QosDurability.TRANSIENT_LOCAL if topic.latched else bag.QosDurability.VOLATILE
    best_effort = topic.reliable is False
    unset = bag.QosTime(0, 0)
    return bag.Qos(
        history=bag.QosHistory.KEEP_LAST,
        depth=10,
        reliability=bag.QosReliability["BEST_EFFORT" if best_effort else "RELIABLE"],
        durability=durability,
        deadline=unset,
        lifespan=unset,
        liveliness=bag.QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=unset,
        avoid_ros_namespace_conventions=False,
    )


@contextmanager
def create_bag(
    path: Path, source: Path | None = None, overwrite: bool = False
) -> Iterator[BagWriter]:
    """Write the bag folder `path`, never at the cost of `source`.

    After an error or Ctrl-C, a new bag keeps what was written, unless that is only TF, and one
    that was to be overwritten stays as it was.
    """
    path = path.resolve()
    _check_destination(path, source, overwrite)
    if not path.exists():
        with _new_bag(path) as writer:
            yield writer
        return
    with tempfile.TemporaryDirectory(prefix=f"{path.name}.", dir=path.parent) as scratch:
        replacement = Path(scratch, "new", path.name)
        with _new_bag(replacement, replacing=True) as writer:
            yield writer
        path.rename(Path(scratch, "old"))
        replacement.rename(path)


def check_apart(path: Path, source: Path | None) -> None:
    """Refuse an output that would change the recording `source`."""
    if source:
        path, source = path.resolve(), source.resolve()
        if source.is_file() and (source.parent / "metadata.yaml").exists():
            source = source.parent
        if path.is_relative_to(source) or source.is_relative_to(path):
            raise InputError(f"the output {path} and the input {source} must not hold one another")


def _check_destination(path: Path, source: Path | None, overwrite: bool) -> None:
    check_apart(path, source)
    check_sqlite_path(path)
    if not path.exists():
        return
    if not path.is_dir():
        raise InputError(f"{path} is a file; a bag is a folder, so choose another output")
    others = [file for file in path.iterdir() if file.name != "metadata.yaml"]
    if others and not (
        (path / "metadata.yaml").exists() and all(f.suffix in (".db3", ".mcap") for f in others)
    ):
        raise InputError(f"{path} exists and is not just a bag; choose another output")
    if not overwrite and any(path.iterdir()):
        raise InputError(f"{path} exists; choose another output, or pass --overwrite")


@contextmanager
def _new_bag(path: Path, replacing: bool = False) -> Iterator[BagWriter]:
    writer = Writer(path, version=8)
    output = None
    try:
        writer.open()
        output = BagWriter(writer)
        yield output
    except BaseException as error:
        if not (kept := output and output.abandon()):
            shutil.rmtree(path, ignore_errors=True)
        if isinstance(error, sqlite3.Error):
            rest = "; the frames before that can be read" if kept and not replacing else ""
            raise DepthCompletionError(f"cannot write {path.name}: {error}{rest}") from None
        raise
    output.close()
