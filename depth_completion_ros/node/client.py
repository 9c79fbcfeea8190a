"""The real node in a child process, and the other end of its topics, to show or time it."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

from depth_completion_ros import messages
from depth_completion_ros.errors import DepthCompletionError
from depth_completion_ros.isolation import isolate_dds
from depth_completion_ros.node.message_types import message_type
from depth_completion_ros.node.session import import_rclpy, session
from depth_completion_ros.parameter_file import NODE_NAME

PATIENCE_S = 180.0  # a first start compiles
_RESEND_S = 2.0


class Client:
    """Publishes to the node and listens to it. `build` makes messages of rclpy's classes."""

    def __init__(self, node: Any, executor: Any, process: subprocess.Popen, log: IO[bytes]) -> None:
        self.build = messages.Builder(message_type)
        self.process = process
        self._node, self._executor, self._log = node, executor, log
        self._publishers: dict[str, Any] = {}
        self._outputs: dict[str, dict[int, tuple[Any, float]]] = {}

    def exchange(
        self, inputs: Callable[[int], Mapping[str, Any]], output: str = "depth/image"
    ) -> tuple[Any, float]:
        """Publish `inputs(stamp_ns)`, by topic. Return the node's answer and the seconds it took.

        Messages can be lost while the two ends discover each other, so unanswered inputs are
        sent again, with a new stamp.
        """
        received = self.listen(output)
        received.clear()
        sent: dict[int, float] = {}

        def answered() -> bool:
            if sent.keys() & received.keys():
                return True
            if not sent or time.perf_counter() - max(sent.values()) > _RESEND_S:
                stamp_ns = time.time_ns()
                for topic, msg in inputs(stamp_ns).items():
                    publisher = self._publisher(topic, type(msg))
                    sent[stamp_ns] = time.perf_counter()  # latency counts from the last message
                    publisher.publish(msg)
            return False

        self._wait(answered, f"published no {output}")
        stamp_ns = min(sent.keys() & received.keys())
        answer, at = received[stamp_ns]
        return answer, at - sent[stamp_ns]

    def publish(self, topic: str, msg: Any) -> None:
        """Publish; the first time on a topic, only once the node has subscribed."""
        self._publisher(topic, type(msg)).publish(msg)

    def spin_until(self, deadline: float) -> None:
        """Receive until `time.perf_counter` says `deadline`."""
        if self.process.poll() is not None:
            raise DepthCompletionError(f"the node has ended. It said:\n{self.log()}")
        self._executor.spin_once(timeout_sec=0)
        while (left_s := deadline - time.perf_counter()) > 0:
            self._executor.spin_once(timeout_sec=left_s)

    def log(self) -> str:
        """What the node has printed."""
        self._log.seek(0)
        return self._log.read().decode(errors="replace").strip()

    def listen(self, output: str, keep: bool = True) -> dict[int, tuple[Any, float]]:
        """What comes of an output from now on, by stamp: the message, if kept, and when it came."""
        if output not in self._outputs:
            received = self._outputs[output] = {}
            topic = f"/{NODE_NAME}/{output}"

            def receive(msg: Any) -> None:
                received[messages.header(msg)[0]] = msg if keep else None, time.perf_counter()

            self._node.create_subscription(
                message_type(messages.OUTPUTS[output]), topic, receive, 5
            )
            self._wait(lambda: self._node.count_publishers(topic), "did not start")
        return self._outputs[output]

    def _publisher(self, topic: str, cls: type) -> Any:
        if topic not in self._publishers:
            publisher = self._publishers[topic] = self._node.create_publisher(cls, topic, 5)
            self._wait(publisher.get_subscription_count, f"did not subscribe to {topic}")
        return self._publishers[topic]

    def _wait(self, done: Callable[[], object], fault: str) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not done():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise DepthCompletionError(f"the node {fault}. It said:\n{self.log()}")
            self._executor.spin_once(timeout_sec=0.05)


@contextmanager
def running_node(**parameters: object) -> Iterator[Client]:
    """Start the node with `parameters`, on a DDS domain of its own on this machine."""
    import_rclpy()
    isolate_dds()
    command = [sys.executable, "-m", "depth_completion_ros.node", "--ros-args"]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={json.dumps(value)}"]
    with ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile("a+b"))
        process = subprocess.Popen(command, stdout=log, stderr=log)
        stack.callback(_stop, process)
        node, executor = stack.enter_context(session("depth_completion_client"))
        yield Client(node, executor, process, log)


def _stop(process: subprocess.Popen) -> None:
    process.send_signal(signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        process.wait(10)
    process.kill()
    process.wait()
