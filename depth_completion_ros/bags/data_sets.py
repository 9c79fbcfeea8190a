"""A data set's files as a recording."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from depth_completion_ros.bags.recording import Message, Topic, message_class
from depth_completion_ros.data import CameraInfo, Pose
from depth_completion_ros.errors import InputError
from depth_completion_ros.messages import Builder

CAMERA_FRAME = "camera_optical"
IMAGE = Topic("/camera/image_rect", "sensor_msgs/msg/Image")
CAMERA_INFO = Topic("/camera/camera_info", "sensor_msgs/msg/CameraInfo")
POINTS = Topic("/points", "sensor_msgs/msg/PointCloud2")
TF = Topic("/tf", "tf2_msgs/msg/TFMessage")
TF_STATIC = Topic("/tf_static", "tf2_msgs/msg/TFMessage", latched=True)


class DataSet:
    """A list of messages, each of which reads its file only when it is loaded."""

    def __init__(self) -> None:
        self.build = Builder(message_class)
        self.topics: dict[str, Topic] = {}
        self.span_ns = (0, 0)
        self.damage: list[str] = []
        self._messages: list[Message] = []

    def add(self, topic: Topic, arrival_ns: int, make: Callable[..., Any], *arguments: Any) -> None:
        """List the message that `make(*arguments)` gives."""
        self._messages.append(Message(topic, arrival_ns, partial(make, *arguments)))

    def add_image(self, stamp_ns: int, path: Path, camera: CameraInfo) -> None:
        """List an image and its intrinsics."""
        self.add(CAMERA_INFO, stamp_ns, self.build.camera_info, stamp_ns, CAMERA_FRAME, camera)
        self.add(IMAGE, stamp_ns, self._image, stamp_ns, path)

    def finish(self, static: list[Pose]) -> None:
        """Put the messages in order, after the `static` transforms."""
        if not any(message.topic == IMAGE for message in self._messages):
            raise InputError("the data set has no images")
        start_ns = min(message.arrival_ns for message in self._messages) - 1
        poses = [replace(pose, stamp_ns=start_ns) for pose in static]
        self.add(TF_STATIC, start_ns, self.build.transforms, poses)
        self._messages.sort(key=lambda message: message.arrival_ns)
        self.span_ns = start_ns, self._messages[-1].arrival_ns
        counts = Counter(message.topic for message in self._messages)
        self.topics = {topic.name: replace(topic, count=n) for topic, n in counts.items()}

    def messages(self, names: Collection[str], start_ns: int | None = None) -> Iterator[Message]:
        """The messages of the named topics, in order of arrival."""
        return (
            m
            for m in self._messages
            if m.topic.name in names and m.arrival_ns >= (start_ns or m.arrival_ns)
        )

    def _image(self, stamp_ns: int, path: Path) -> Any:
        return self.build.image(stamp_ns, CAMERA_FRAME, read_image(path, cv2.IMREAD_COLOR), "bgr8")


def read_image(path: Path, flags: int) -> np.ndarray:
    """An image file, read with OpenCV's `flags`."""
    if not path.is_file() or (pixels := cv2.imread(str(path), flags)) is None:
        raise InputError(f"the image {path} is missing or damaged")
    return pixels


def read_lines(path: Path, parse: Callable[[str], Any]) -> dict[int, Any]:
    """`parse` of each line that is neither blank nor a comment, by its index in the file."""
    rows = {}
    for index, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines()):
        if text := line.partition("#")[0].strip():
            try:
                rows[index] = parse(text)
            except (ValueError, ArithmeticError):
                raise InputError(f"cannot read line {index + 1} of {path}: {text[:80]!r}") from None
    return rows
