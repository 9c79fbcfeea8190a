"""ROS 1 and ROS 2 bags, read as far as they can be and never changed."""

import struct
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import zstandard

from depth_completion_ros.bags.files import list_files, readable
from depth_completion_ros.bags.recording import Message, Recording, Topic, standard_types
from depth_completion_ros.bags.storage import Storage, open_storage
from depth_completion_ros.errors import InputError
from depth_completion_ros.messages.clouds import LIVOX_POINT, LIVOX_TYPES


@contextmanager
def open_bag(path: Path) -> Iterator[Recording]:
    """A bag's folder, or one `.mcap`, `.db3` or ROS 1 `.bag` file."""
    damage: list[str] = []
    files, promised = list_files(path, damage)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        parts = [open_storage(readable(file, scratch, damage), stack, damage) for file in files]
        counts = [sum(topic.count for topic in part.publishers) for part in parts]
        if not any(counts):
            raise InputError(f"cannot read {path}: {'; '.join(damage) or 'it has no message'}")
        if sum(counts) < promised:
            damage.append(f"{sum(counts)} of the {promised} messages in metadata.yaml are there")
        yield _Bag([part for part, count in zip(parts, counts, strict=True) if count], damage)


class _Bag:
    def __init__(self, parts: list[Storage], damage: list[str]) -> None:
        self._parts = parts
        self.damage = damage
        self.span_ns = min(p.span_ns[0] for p in parts), max(p.span_ns[1] for p in parts)
        self.topics: dict[str, Topic] = {}
        for topic in (topic for part in parts for topic in part.publishers):
            name = _absolute(topic.name)
            known = self.topics.get(name, replace(topic, name=name, count=0))
            self.topics[name] = replace(
                known,
                count=known.count + topic.count,
                latched=known.latched and topic.latched,
                reliable=known.reliable and topic.reliable,
            )

    def messages(self, names: Collection[str], start_ns: int | None = None) -> Iterator[Message]:
        for part in self._parts:
            recorded = {topic.name for topic in part.publishers if _absolute(topic.name) in names}
            if not recorded or part.span_ns[1] < (start_ns or 0):
                continue
            arrival_ns = max(part.span_ns[0], start_ns or 0)
            try:
                for name, arrival_ns, data in part.entries(recorded, start_ns):
                    topic = self.topics[_absolute(name)]
                    yield Message(topic, arrival_ns, partial(deserialise, data, topic, part.ros1))
            except Exception as error:
                since, until = (
                    (at - self.span_ns[0]) / 1e9 for at in (arrival_ns, part.span_ns[1])
                )
                text = f"{part.name} is damaged; {since:.1f} s to {until:.1f} s is lost ({error})"
                if text not in self.damage:
                    self.damage.append(text)


def _absolute(name: str) -> str:
    return "/" + name.lstrip("/")  # ROS 1 may leave the slash out


def deserialise(data: bytes, topic: Topic, ros1: bool) -> Any:
    """The message in `data`, or `InputError`."""
    types = standard_types(ros1=True) if ros1 else standard_types()
    read = types.deserialize_ros1 if ros1 else types.deserialize_cdr
    try:
        # CDR starts with a zero, so a compressed message is known without the metadata.
        if not ros1 and data[:4] == zstandard.FRAME_HEADER:
            data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
        if topic.msgtype not in LIVOX_TYPES:
            return read(data, topic.msgtype)
        without_points, points = _split_livox(data, ros1)
        return replace(cast(Any, read(without_points, topic.msgtype)), points=points)
    except Exception as error:
        raise InputError(
            f"cannot read a truncated or damaged message on {topic.name}: "
            f"{str(error) or 'it is cut off'}"
        ) from error


def _split_livox(data: bytes, ros1: bool) -> tuple[bytes, np.ndarray]:
    """A `CustomMsg` with no points, and its points as records. An object for each is too slow."""
    at = 16 + struct.unpack_from("<I", data, 12)[0]  # the end of the frame's name
    if not ros1:
        at += (4 - at) % 8  # CDR aligns the 64-bit timebase, counting from byte 4
    at += 16
    (count,) = struct.unpack_from("<I", data, at)
    points = np.ndarray(count, LIVOX_POINT, data, at + 4, strides=(19 if ros1 else 20,))
    return bytes(data[:at]) + bytes(4), points
