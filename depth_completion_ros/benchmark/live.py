"""The real node in another process, from publish to receipt over DDS."""

import gc
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from depth_completion_ros.benchmark import traffic
from depth_completion_ros.benchmark.cases import Case
from depth_completion_ros.benchmark.timing import (
    Row,
    Subject,
    beside_complete,
    peak_mb,
    spread,
    take_turns,
)
from depth_completion_ros.errors import DepthCompletionError
from depth_completion_ros.messages import Builder
from depth_completion_ros.node.client import PATIENCE_S, Client, running_node
from depth_completion_ros.node.message_types import message_type
from depth_completion_ros.node.session import import_rclpy

SETTLE_S = 4.0  # after the first depth, for the engine to compile for every case
LATE_S = 1.0  # a frame that takes longer is lost
IDLE_S = 2.0


def latency(subject: Subject, cases: Sequence[Case], points: int, seconds: float) -> Row:
    """A 10 Hz camera and LiDAR, from the cloud to the last output. Then the node stands idle."""
    sent = _traffic(cases, points)
    (complete,) = take_turns([partial(subject.calls, sent.cases)], 3)
    with _node(subject) as client:
        figures = _play(client, sent, seconds, images=1)
        before = _cpu_s(client)
        time.sleep(IDLE_S)
        figures["idle_cpu_percent"] = 100 * (_cpu_s(client) - before) / IDLE_S
    return sent.label | subject.label | beside_complete(figures, complete)


def rate(subject: Subject, cases: Sequence[Case], points: int, seconds: float) -> Row:
    """A 30 Hz camera and a 10 Hz LiDAR with `trigger: image`, from each image to its outputs."""
    sent = _traffic(cases, points)
    with _node(subject, trigger="image") as client:
        return sent.label | subject.label | _play(client, sent, seconds, images=3)


def start(subject: Subject, cases: Sequence[Case], points: int) -> Row:
    """From starting the process to receiving its first depth, with the sensors running."""
    sent, started = _traffic(cases[:1], points), time.perf_counter()
    with _node(subject, pose_topic="") as client:
        received = client.listen("depth/image")
        for event in _paced(client, sent, images=1):
            if received:
                break
            if event.topic != "pose":
                client.publish(event.topic, event.msg)
        return {"seconds": min(at for _, at in received.values()) - started} | _peak(client)


def _play(client: Client, sent: traffic.Traffic, seconds: float, images: int) -> Row:
    outputs = [client.listen(name, keep=False) for name in traffic.OUTPUTS]
    gc.freeze()  # a pause here would send a burst, which the node is right to drop
    published: dict[int, float] = {}
    begin, cpu_s = float("inf"), 0.0
    for event in _paced(client, sent, images, seconds):
        now = time.perf_counter()
        if begin == float("inf") and all(outputs):
            begin = now + SETTLE_S
        if now < begin:
            cpu_s = _cpu_s(client) if event.topic == "points" else cpu_s
        elif now > begin + seconds + LATE_S:
            break
        elif now < begin + seconds and event.topic == ("points" if images == 1 else "image"):
            published[event.frame_ns] = now
        client.publish(event.topic, event.msg)
    cpu_percent = 100 * (_cpu_s(client) - cpu_s) / (seconds + LATE_S)
    times_ms = [
        1000 * (max(output[stamp][1] for output in outputs) - at)
        for stamp, at in published.items()
        if all(stamp in output for output in outputs)
    ]
    return (
        spread(times_ms or [float("nan")])
        | {"sent": len(published), "output_hz": len(times_ms) / seconds}
        | {"dropped_percent": 100 * (1 - len(times_ms) / max(len(published), 1))}
        | {"cpu_percent": cpu_percent}
        | _peak(client)
    )


def _paced(
    client: Client, sent: traffic.Traffic, images: int, seconds: float = 0
) -> Iterator[traffic.Event]:
    """Each event when it is due; meanwhile the client listens."""
    start_ns, started = time.time_ns(), time.perf_counter()
    for event in chain.from_iterable(sent.sweeps(start_ns, images)):
        client.spin_until(started + (event.at_ns - start_ns) / 1e9)
        if time.perf_counter() > started + seconds + PATIENCE_S:
            raise DepthCompletionError(f"the node published no depth. It said:\n{client.log()}")
        yield event


def _traffic(cases: Sequence[Case], points: int) -> traffic.Traffic:
    import_rclpy()
    return traffic.Traffic(cases, points, Builder(message_type))


@contextmanager
def _node(subject: Subject, **parameters: Any) -> Iterator[Client]:
    with TemporaryDirectory() as folder:
        parameters = traffic.rig_parameters(Path(folder)) | subject.parameters | parameters
        with running_node(**parameters) as client:
            yield client


def _cpu_s(client: Client) -> float:
    fields = Path(f"/proc/{client.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _peak(client: Client) -> Row:
    return {"peak_mb": peak_mb(Path(f"/proc/{client.process.pid}/status").read_text())}
