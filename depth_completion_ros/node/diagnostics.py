"""The node's account of itself, in the log and on `/diagnostics`."""

from collections.abc import Sequence
from time import monotonic_ns

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from depth_completion_ros.node.endpoints import publisher
from depth_completion_ros.node.inputs import Input
from depth_completion_ros.pipeline import Pipeline
from depth_completion_ros.pipeline.monitor import SILENT_NS


class Diagnostics:
    """OK while depth flows, WARN if it flows despite a fault, ERROR with the cause if not."""

    def __init__(self, node: Node, pipeline: Pipeline, inputs: Sequence[Input]) -> None:
        self._node = node
        self._monitor = pipeline.monitor
        self._device = pipeline.completer.runtime
        self._inputs = inputs
        self._publisher = publisher(node, "diagnostic_msgs/msg/DiagnosticArray", "/diagnostics", 10)
        self._started_ns = monotonic_ns()

    def report(self, busy_s: float) -> None:
        """Publish the state; `busy_s` is how long the frame at hand has taken."""
        now_ns = monotonic_ns()
        level, text = self._state(now_ns, busy_s)
        if level == DiagnosticStatus.ERROR:
            self._monitor.say("no_depth", text)
        figures = {"device": self._device, **self._monitor.figures(now_ns)}
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name().lstrip("/"),
            message=text,
            hardware_id=self._device,
            values=[KeyValue(key=key, value=value) for key, value in figures.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)

    def _state(self, now_ns: int, busy_s: float) -> tuple[bytes, str]:
        monitor = self._monitor
        silent = [each for each in self._inputs if each.silent and each.role not in monitor.lasting]
        if not (monitor.silent("depth", now_ns) and monitor.silent("idle", now_ns)):
            for each in silent:
                monitor.warn(f"silent {each.topic}", each.why_silent())
            if faults := monitor.warnings():
                return DiagnosticStatus.WARN, ". ".join(faults)
            idle = monitor.silent("depth", now_ns)
            return DiagnosticStatus.OK, "idle: no output has a subscriber" if idle else "running"
        if now_ns - self._started_ns < SILENT_NS:
            return DiagnosticStatus.WARN, "starting"
        for role in monitor.silence:
            monitor.silence[role] = ". ".join(
                each.why_silent() for each in self._inputs if each.role == role
            )
        causes = monitor.explain(now_ns)
        causes += [each.why_silent() for each in silent if each.role == "pose"]
        if busy_s * 1e9 > SILENT_NS:
            causes.append(f"one frame has taken {busy_s:.0f} s on {self._device}")
        return DiagnosticStatus.ERROR, "no depth: " + (". ".join(causes) or "waiting for a pair")
