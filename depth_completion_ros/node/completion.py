"""The node: topics and parameters wired to a `Pipeline`."""

from time import monotonic_ns
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name

from depth_completion_ros import messages
from depth_completion_ros.data import CompletedFrame
from depth_completion_ros.errors import InputError
from depth_completion_ros.node import parameters
from depth_completion_ros.node.diagnostics import Diagnostics
from depth_completion_ros.node.endpoints import publisher
from depth_completion_ros.node.inputs import Input
from depth_completion_ros.node.message_types import message_type
from depth_completion_ros.node.upstream import Synchroniser, Tf2Poses
from depth_completion_ros.node.worker import Worker
from depth_completion_ros.parameter_file import NODE_NAME
from depth_completion_ros.pipeline import Pipeline, Router
from depth_completion_ros.pipeline.lanes import Lanes

OUTPUT_DEPTH = 2


class CompletionNode(Node):
    """Receives and pairs on the executor's thread; completes and publishes on the worker's."""

    def __init__(self) -> None:
        super().__init__(NODE_NAME, automatically_declare_parameters_from_overrides=True)
        settings = parameters.declare(self)
        matcher = None
        if settings.sync_policy != "nearest" and Synchroniser.available():
            matcher = Synchroniser(lambda: self.pipeline.settings)
        lanes = Lanes(settings)
        self.pipeline: Pipeline = Pipeline(settings, lanes, self._log, Tf2Poses(self), matcher)
        self.pipeline.warm_up()
        parameters.follow(self, self.pipeline)
        self._router = Router(self.pipeline)
        self._outputs = {
            name: publisher(self, msgtype, f"~/{name}", OUTPUT_DEPTH)
            for name, msgtype in messages.OUTPUTS.items()
        }
        self._inputs = self._subscribe()
        self._diagnostics = Diagnostics(self, self.pipeline, self._inputs)
        self._worker = Worker(self.pipeline.process, self._publish, lanes.count)

        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time may stand still
        self._retry = self.create_timer(0.005, self._poll, clock=steady)
        self.create_timer(0.25, self._watch, clock=steady)
        self.create_timer(1.0, lambda: self._diagnostics.report(self._worker.busy_s), clock=steady)
        topics = ", ".join(each.topic for each in self._inputs)
        self._log(
            "info", f"Ready: {settings.model}, {self.pipeline.completer.runtime}; on {topics}"
        )

    def __enter__(self) -> "CompletionNode":
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.stop()
        self.destroy_node()

    def _subscribe(self) -> list[Input]:
        settings = self.pipeline.settings
        wanted: list[tuple[str, str, tuple[str, ...]]] = [("image", "image", messages.IMAGE_TYPES)]
        if self.pipeline.calibration.camera is None:
            wanted.append(("camera_info", "camera_info", ("sensor_msgs/msg/CameraInfo",)))
        wanted += [("points", n, messages.POINT_TYPES) for n in ("points", *settings.extra_points)]
        if settings.pose_topic:
            wanted.append(("pose", settings.pose_topic, messages.POSE_TYPES))
        for _, name, _ in wanted:
            try:
                validate_topic_name(name)
            except InvalidTopicNameException:
                raise InputError(
                    f"{name!r} in extra_points or pose_topic is no topic name"
                ) from None
        return [Input(self, *each, self._receive) for each in wanted]

    def _receive(self, *message: Any) -> None:
        self._router.feed(*message)
        self._poll()

    def _poll(self) -> None:
        monitor = self.pipeline.monitor
        for job in self.pipeline.poll(monotonic_ns()):
            if not self._wanted():
                monitor.heard("idle", job.arrival_ns)
            elif self._worker.submit(job):
                monitor.drop("busy", "frames come faster than they are completed", routine=True)
        if self.pipeline.waiting == self._retry.is_canceled():
            (self._retry.reset if self.pipeline.waiting else self._retry.cancel)()

    def _watch(self) -> None:
        self._worker.check()
        for each in self._inputs:
            each.adapt()

    def _wanted(self) -> list[str]:
        return [name for name, output in self._outputs.items() if output.get_subscription_count()]

    def _publish(self, frame: CompletedFrame | None) -> None:
        if frame is None:
            return
        started_ns = monotonic_ns()
        for name in self._wanted():
            self._outputs[name].publish(messages.encode(name, frame, message_type))
        now_ns = monotonic_ns()
        self.pipeline.monitor.heard("depth", now_ns)
        self.pipeline.monitor.timed(
            {"publish": (now_ns - started_ns) / 1e6, "total": (now_ns - frame.arrival_ns) / 1e6}
        )

    def _log(self, level: str, text: str) -> None:
        if level == "info":  # rclpy ties each line of code to one level
            self.get_logger().info(text)
        else:
            self.get_logger().warning(text)
