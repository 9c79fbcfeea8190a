"""A stretch of a recording, with what it needs from before and after."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

from depth_completion_ros.bags.recording import Message, Recording, Topic
from depth_completion_ros.errors import InputError
from depth_completion_ros.messages.records import INFO_TYPES, POSE_TYPES, TF_TYPES

POSE_MARGIN_NS = 1_000_000_000


class Excerpt:
    """What arrived from `start_s` to `end_s` after the recording began. Counts are estimates.

    Static transforms, intrinsics and maps from before it are kept, and poses a little around it.
    """

    def __init__(self, whole: Recording, start_s: float = 0.0, end_s: float | None = None) -> None:
        first_ns, last_ns = whole.span_ns
        length_s = (last_ns - first_ns) / 1e9
        if not 0 <= start_s <= length_s:
            raise InputError(f"--start is {start_s:g} s, and the recording lasts {length_s:.1f} s")
        if not (end_s := math.inf if end_s is None else end_s) > start_s:
            raise InputError(f"--end ({end_s:g} s) must be after --start ({start_s:g} s)")
        self._whole = whole
        self.damage = whole.damage
        end_ns = first_ns + round(end_s * 1e9) if end_s < length_s else last_ns
        self.span_ns = first_ns + round(start_s * 1e9), end_ns
        share = (end_ns - self.span_ns[0] + 1) / (last_ns - first_ns + 1)
        self.topics = {
            name: replace(topic, count=math.ceil(topic.count * share))
            for name, topic in whole.topics.items()
        }

    def messages(self, names: Collection[str], start_ns: int | None = None) -> Iterator[Message]:
        """The messages of the named topics, in order of arrival."""
        start_ns, end_ns = max(self.span_ns[0], start_ns or 0), self.span_ns[1]
        lead_ns = start_ns - POSE_MARGIN_NS
        lasting = [name for name in names if name in self.topics and _lasts(self.topics[name])]
        if lead_ns > self._whole.span_ns[0]:
            yield from self._standing(lasting, lead_ns)
        for message in self._whole.messages(names, max(lead_ns, 0)):
            if message.arrival_ns > end_ns + POSE_MARGIN_NS:
                return
            if (
                start_ns <= message.arrival_ns <= end_ns
                or message.topic.msgtype in (*TF_TYPES, *POSE_TYPES)
                or (message.topic.name in lasting and message.arrival_ns < start_ns)
            ):
                yield message

    def _standing(self, names: list[str], until_ns: int) -> Iterator[Message]:
        """Every static transform, and the last message of the other topics."""
        last = {}
        for message in self._whole.messages(names):
            if message.arrival_ns >= until_ns:
                break
            if message.topic.msgtype in TF_TYPES:
                yield replace(message, arrival_ns=until_ns)
            else:
                last[message.topic.name] = replace(message, arrival_ns=until_ns)
        yield from last.values()


def _lasts(topic: Topic) -> bool:
    return topic.latched or topic.msgtype in INFO_TYPES or topic.name.endswith("/tf_static")
