"""A recording through the pipeline, with no frame dropped for lack of time."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from depth_completion_ros import messages
from depth_completion_ros.bags.data_sets import TF, TF_STATIC
from depth_completion_ros.bags.recording import Message, Topic, message_class
from depth_completion_ros.bags.topics import NODE
from depth_completion_ros.bags.writer import BagWriter
from depth_completion_ros.data import CompletedFrame
from depth_completion_ros.errors import InputError

if TYPE_CHECKING:
    from depth_completion_ros.pipeline import Job, Pipeline


def completed_frames(
    stream: Iterable[Message], roles: Mapping[str, str], pipeline: "Pipeline"
) -> Iterator[CompletedFrame]:
    """Feed `stream` to `pipeline`, each topic in its role, and yield the frames."""
    return filter(None, map(pipeline.process, ready_jobs(stream, roles, pipeline)))


def ready_jobs(
    stream: Iterable[Message], roles: Mapping[str, str], pipeline: "Pipeline"
) -> Iterator["Job"]:
    """As `completed_frames`, but the frames are only paired and posed."""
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
        yield from pipeline.poll(now_ns)
    yield from pipeline.last_jobs()


def write_completed(
    stream: Iterable[Message],
    roles: Mapping[str, str],
    pipeline: "Pipeline",
    bag: BagWriter | None,
    outputs: Iterable[str] = messages.OUTPUTS,
    exports: Sequence[Callable[[CompletedFrame], None]] = (),
    in_step: bool = False,
) -> None:
    """Write the node's `outputs` for `stream`, and the transforms that place them in the world.

    Each of `exports` gets every frame first. The next frame is completed meanwhile, unless
    `threads` is set, or `in_step` says that an export asks the pipeline about its frame.
    """
    topics = {name: Topic(f"{NODE}/{name}", messages.OUTPUTS[name]) for name in outputs}
    jobs = ready_jobs(_copying_tf(stream, roles, bag) if bag else stream, roles, pipeline)
    serial = in_step or pipeline.settings.threads
    results = (pipeline.process(job) for job in jobs) if serial else _one_ahead(jobs, pipeline)
    with closing(results):
        for frame in filter(None, results):
            for export in exports:
                export(frame)
            if bag:
                encoded = {t: messages.encode(n, frame, message_class) for n, t in topics.items()}
                bag.write_together(frame.arrival_ns, encoded)
    if not pipeline.monitor.completed:
        raise InputError("\n  ".join(["no frame was completed", *pipeline.monitor.explain()]))


def _one_ahead(
    jobs: Iterator["Job"], pipeline: "Pipeline"
) -> Generator[CompletedFrame | None, None, None]:
    """The result of each job, while another thread works on the next. A third gains nothing."""
    pending: deque[Future] = deque()
    with ThreadPoolExecutor(1, "completion") as pool:
        while True:
            try:
                pending.append(pool.submit(pipeline.process, next(jobs)))
            except BaseException as end:  # of the input, or Ctrl-C: what was begun is kept
                yield from (future.result() for future in pending)
                if isinstance(end, StopIteration):
                    return
                raise
            if len(pending) > 1:
                yield pending.popleft().result()


def _copying_tf(
    stream: Iterable[Message], roles: Mapping[str, str], bag: BagWriter
) -> Iterator[Message]:
    for message in with_all_static(stream, roles):
        if topic := {"tf": TF, "tf_static": TF_STATIC}.get(roles[message.topic.name]):
            with suppress(InputError):  # counted when the pipeline gets the message
                bag.write(topic, message.arrival_ns, message.load())
        yield message


def with_all_static(stream: Iterable[Message], roles: Mapping[str, str]) -> Iterator[Message]:
    """`stream`, with every static transform so far in each message of them.

    One player stands in for all their publishers, and keeps only its last message.
    """
    static: dict[str, Any] = {}
    for message in stream:
        if roles[message.topic.name] == "tf_static":
            with suppress(InputError):
                static |= {each.child_frame_id: each for each in message.load().transforms}
                load = partial(message_class(TF.msgtype), list(static.values()))
                message = replace(message, load=load)
        yield message
