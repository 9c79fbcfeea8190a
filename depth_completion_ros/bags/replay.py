"""A recording through the pipeline, with no frame dropped for lack of time."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from depth_completion_ros import messages
from depth_completion_ros.bags.data_sets import TF, TF_STATIC
from depth_completion_ros.bags.recording import Message, Topic, message_class
from depth_completion_ros.bags.topics import NODE
from depth_completion_ros.bags.writer import BagWriter
from depth_completion_ros.data import CompletedFrame
from depth_completion_ros.errors import InputError

if TYPE_CHECKING:
    from depth_completion_ros.pipeline import Pipeline


def completed_frames(
    stream: Iterable[Message], roles: Mapping[str, str], pipeline: "Pipeline"
) -> Iterator[CompletedFrame]:
    """Feed `stream` to `pipeline`, each topic in its role, and yield the frames."""
    from depth_completion_ros.pipeline import Router

    router = Router(pipeline)
    for message in stream:
        topic, now_ns = message.topic, message.arrival_ns
        try:
            msg = message.load()
        except InputError as error:
            pipeline.monitor.drop("bad_message", str(error))
            continue
        router.feed(roles[topic.name], topic.name, topic.msgtype, msg, now_ns, topic.latched)
        yield from pipeline.frames(now_ns)
    yield from pipeline.flush()


def write_completed(
    stream: Iterable[Message],
    roles: Mapping[str, str],
    pipeline: "Pipeline",
    bag: BagWriter,
    outputs: Iterable[str] = messages.OUTPUTS,
) -> None:
    """Write the node's `outputs` for `stream`, and the transforms that place them in the world."""
    topics = {name: Topic(f"{NODE}/{name}", messages.OUTPUTS[name]) for name in outputs}
    for frame in completed_frames(_copying_tf(stream, roles, bag), roles, pipeline):
        for name, topic in topics.items():
            bag.write(topic, frame.arrival_ns, messages.encode(name, frame, message_class))
    if not pipeline.monitor.completed:
        raise InputError("\n  ".join(["no frame was completed", *pipeline.monitor.explain()]))


def _copying_tf(
    stream: Iterable[Message], roles: Mapping[str, str], bag: BagWriter
) -> Iterator[Message]:
    static: dict[str, Any] = {}
    for message in stream:
        if (role := roles[message.topic.name]) in ("tf", "tf_static"):
            with suppress(InputError):  # counted when the pipeline gets the message
                transforms = message.load().transforms
                if role == "tf_static":
                    # One player stands in for all the publishers, and keeps only its last message.
                    static |= {transform.child_frame_id: transform for transform in transforms}
                    transforms = list(static.values())
                msg = message_class(TF.msgtype)(transforms)
                bag.write(TF if role == "tf" else TF_STATIC, message.arrival_ns, msg)
        yield message
