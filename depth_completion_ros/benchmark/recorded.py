"""The doors that need no ROS: serialised messages in memory, and `run` on a bag."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from depth_completion_ros import bags, messages
from depth_completion_ros.bags.recording import message_class, standard_types
from depth_completion_ros.benchmark import traffic
from depth_completion_ros.benchmark.cases import Case
from depth_completion_ros.benchmark.start import command
from depth_completion_ros.benchmark.timing import Row, Subject, beside_complete, spread, take_turns
from depth_completion_ros.errors import InputError
from depth_completion_ros.pipeline import Pipeline, Router
from depth_completion_ros.settings import Settings
from depth_completion_ros.stopwatch import stage

_START_NS = 10**18
_FILLING_SWEEPS = 8
"""The pipeline holds half a second of scans, and takes new memory for each until then."""
_BUILD = messages.Builder(message_class)


def pipeline(subject: Subject, cases: Sequence[Case], points: int, rounds: int) -> Row:
    """From the bytes of a sweep's messages to those of depth, its `CameraInfo` and the cloud."""
    sent, types = traffic.Traffic(cases, points, _BUILD), standard_types()
    with TemporaryDirectory() as folder:
        core = _pipeline(subject, Path(folder))
    router, sweeps = Router(core), sent.sweeps(_START_NS)

    def through(events: list[tuple[int, str, Any]]) -> None:
        before = core.monitor.completed
        for at_ns, topic, data in events:
            with stage("decode"):
                msg = types.deserialize_cdr(data, traffic.TYPES[topic])
            router.feed(topic, topic, traffic.TYPES[topic], msg, at_ns)
            for frame in core.frames(at_ns):
                for name in traffic.OUTPUTS:
                    output = messages.encode(name, frame, message_class)
                    with stage("serialise"):
                        types.serialize_cdr(output, messages.OUTPUTS[name])
        if core.monitor.completed == before:
            raise InputError("\n  ".join(["a sweep gave no depth", *core.monitor.explain()]))

    def calls() -> Iterator[Any]:
        for sweep in islice(sweeps, len(sent.cases)):
            events = [
                (e.at_ns, e.topic, types.serialize_cdr(e.msg, traffic.TYPES[e.topic]))
                for e in sweep
            ]
            yield partial(through, events)

    for _ in range(_FILLING_SWEEPS // len(sent.cases)):
        for call in calls():
            call()
    figures, complete = take_turns([calls, partial(subject.calls, sent.cases)], rounds)
    return sent.label | subject.label | beside_complete(figures, complete)


def scaling(subject: Subject, cases: Sequence[Case], points: int, rounds: int) -> Iterator[Row]:
    """`pipeline` with more and fewer points, then with more pixels, then ten times both.

    `growth` is the rise in time over the rise in pixels plus points; 1 would be in proportion.
    """
    cases, (height, width) = cases[:2], cases[0].sparse.shape
    steps = [(1, count) for count in dict.fromkeys((points, 100, 10_000, 10 * points, 2_000_000))]
    usual_ms = 0.0
    for area, count in (*steps, (3, points), (10, points), (10, 10 * points)):
        size = f"{round(width * area**0.5)}x{round(height * area**0.5)}"
        row = pipeline(subject, [case.resized(size) for case in cases], count, rounds)
        usual_ms = usual_ms or row["median_ms"]
        load = (area * width * height + count) / (width * height + points)
        yield (
            row
            | {"load": load}
            | ({"growth": row["median_ms"] / usual_ms / load} if load > 1 else {})
        )


def run(subject: Subject, cases: Sequence[Case], points: int, rounds: int) -> Row:
    """The time between frames as `run -o` reads a bag, and writes one with every topic."""
    sent, finished = traffic.Traffic(cases, points, _BUILD), []
    (complete,) = take_turns([partial(subject.calls, sent.cases)], rounds)
    with TemporaryDirectory() as name:
        folder = Path(name)
        _record(folder / "in", sent, len(sent.cases) * (rounds + 1))
        core = _pipeline(subject, folder)
        with (
            bags.open_recording(folder / "in") as recording,
            bags.create_bag(folder / "out") as bag,
        ):
            roles = bags.find_topics(recording, "", "", (), core.settings)
            exports = [lambda _: finished.append(perf_counter())]
            bags.write_completed(recording.messages(roles), roles, core, bag, exports=exports)
    intervals_ms = 1000 * np.diff(finished[len(sent.cases) - 1 :])
    figures = spread(intervals_ms) | {"mean_ms": float(intervals_ms.mean())}
    return sent.label | subject.label | beside_complete(figures, complete)


def start(subject: Subject, cases: Sequence[Case], points: int) -> Row:
    """The command `run`, from start to end, on a bag of three frames."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        _record(folder / "in", traffic.Traffic(cases[:1], points, _BUILD), 3)
        parameters = traffic.rig_parameters(folder) | subject.parameters
        assignments = [f"--param={key}:={value}" for key, value in parameters.items()]
        return command("run", str(folder / "in"), "-o", str(folder / "out"), *assignments)


def _record(path: Path, sent: traffic.Traffic, frames: int) -> None:
    with bags.create_bag(path) as bag:
        for event in chain.from_iterable(islice(sent.sweeps(_START_NS), frames)):
            topic = bags.Topic(f"/{event.topic}", traffic.TYPES[event.topic])
            bag.write(topic, event.at_ns, event.msg)


def _pipeline(subject: Subject, folder: Path) -> Pipeline:
    settings = Settings(threads=subject.threads, **traffic.rig_parameters(folder))
    return Pipeline(settings, subject.completer)
