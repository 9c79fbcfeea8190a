"""ROS 2 bags in the one form that Humble and Jazzy both play: version 8, in sqlite3."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags import interfaces as bag
from rosbags.rosbag2 import Writer

from depth_completion_ros.bags.recording import Topic, check_sqlite_path, standard_types
from depth_completion_ros.errors import DepthCompletionError, InputError
from depth_completion_ros.messages.records import TF_TYPES


class BagWriter:
    """Takes messages of the standard types, and adds each topic at its first message."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, bag.Connection] = {}
        self.worth_keeping = False

    def write(self, topic: Topic, arrival_ns: int, msg: Any) -> None:
        """Append `msg`."""
        types = standard_types()
        if topic.name not in self._connections:
            self._connections[topic.name] = self._writer.add_connection(
                topic.name, topic.msgtype, typestore=types, offered_qos_profiles=[_qos(topic)]
            )
        data = types.serialize_cdr(msg, topic.msgtype)
        self._writer.write(self._connections[topic.name], arrival_ns, data)
        self.worth_keeping |= topic.msgtype not in TF_TYPES


def _qos(topic: Topic) -> bag.Qos:
    # The player offers what is recorded, and tf2 hears /tf_static only if it is transient local.
    durability = bag.QosDurability.TRANSIENT_LOCAL if topic.latched else bag.QosDurability.VOLATILE
    unset = bag.QosTime(0, 0)
    return bag.Qos(
        history=bag.QosHistory.KEEP_LAST,
        depth=10,
        reliability=bag.QosReliability.RELIABLE,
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
    _check_destination(path, source and source.resolve(), overwrite)
    if not path.exists():
        with _new_bag(path) as writer:
            yield writer
        return
    with tempfile.TemporaryDirectory(prefix=f"{path.name}.", dir=path.parent) as scratch:
        replacement = Path(scratch, "new", path.name)
        with _new_bag(replacement) as writer:
            yield writer
        path.rename(Path(scratch, "old"))
        replacement.rename(path)


def _check_destination(path: Path, source: Path | None, overwrite: bool) -> None:
    if source and (path.is_relative_to(source) or source.is_relative_to(path)):
        raise InputError(f"the output {path} and the input {source} must not hold one another")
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
def _new_bag(path: Path) -> Iterator[BagWriter]:
    writer = Writer(path, version=8)
    try:
        writer.open()
        output = BagWriter(writer)
        try:
            yield output
        except BaseException:
            writer.close()
            if not output.worth_keeping:
                shutil.rmtree(path)
            raise
        writer.close()
    except sqlite3.Error as error:
        raise DepthCompletionError(f"cannot write {path}: {error}") from None
