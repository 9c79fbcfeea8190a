"""The recording through the pipeline, with a close look at a few frames."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import cv2
import numpy as np

from depth_completion_ros import messages
from depth_completion_ros.bags import Message, Recording, ready_jobs
from depth_completion_ros.data import CompletedFrame
from depth_completion_ros.doctor import edges
from depth_completion_ros.errors import InputError
from depth_completion_ros.geometry.camera import OPTICAL_FROM_BODY, Camera
from depth_completion_ros.geometry.projection import in_view
from depth_completion_ros.pictures import overlay
from depth_completion_ros.pipeline import Job, Pipeline

VIEWS = 16
REACH_NS = 520_000_000  # how far before and after a frame other images are tried
_RECENT_IMAGES = 96
_PICTURE_WIDTH = 1600


@dataclass(eq=False)
class View:
    """One frame. `fits` is how well its points fit the images so many seconds later."""

    stamp_ns: int
    camera: Camera
    pairs: np.ndarray
    picture: edges.Picture
    overlay: np.ndarray
    figures: dict[str, float]
    fits: dict[float, float] = field(default_factory=dict)


class Trial:
    """Pairs and poses every frame, and completes `VIEWS` of the `expected` ones.

    `in_view` counts the points that land in the image, and `in_view_if_body` those that would if
    the camera's frame had x forward.
    """

    def __init__(
        self, recording: Recording, roles: Mapping[str, str], pipeline: Pipeline, expected: int
    ) -> None:
        self.pipeline, self.monitor = pipeline, pipeline.monitor
        self.views: list[View] = []
        self.jobs = self.tried = self.in_view = self.in_view_if_body = 0
        self.posed = 0
        self.gaps_s: list[float] = []
        self._recent: deque[tuple[int, Message]] = deque(maxlen=_RECENT_IMAGES)
        self._pending: deque[View] = deque()
        for job in ready_jobs(self._watching(recording.messages(roles), roles), roles, pipeline):
            self.jobs += 1
            if self.tried < VIEWS and self.jobs > self.tried * expected / VIEWS:
                self.tried += 1
                self._try(job)
        while self._pending:
            self._compare(self._pending.popleft())

    def _watching(self, stream: Iterable[Message], roles: Mapping[str, str]) -> Iterator[Message]:
        for message in stream:
            if roles[message.topic.name] == "image":
                with suppress(InputError):
                    stamp_ns, _ = messages.header(message.load())
                    while self._pending and abs(stamp_ns - self._pending[0].stamp_ns) > REACH_NS:
                        self._compare(self._pending.popleft())
                    while self._recent and abs(stamp_ns - self._recent[0][0]) > 3 * REACH_NS:
                        self._recent.popleft()
                    self._recent.append((stamp_ns, message))
            yield message

    def _try(self, job: Job) -> None:
        self.gaps_s.append(abs(job.gap_ns) / 1e9)
        for points in job.generations[0]:
            pose = points.camera_from_points[0]
            self.in_view += int(in_view(points.xyz, pose, job.camera).sum())
            self.in_view_if_body += int(
                in_view(points.xyz, OPTICAL_FROM_BODY @ pose, job.camera).sum()
            )
        with suppress(InputError):
            self.pipeline.fixed_from(job.camera.frame_id, job.shot.stamp_ns)
            self.posed += 1
        if frame := self.pipeline.process(job):
            drawn = overlay(frame.rgb, frame.sparse_m)
            scale = min(1, _PICTURE_WIDTH / drawn.shape[1])
            view = View(
                frame.stamp_ns,
                job.camera,
                edges.jumps(frame.sparse_m, job.camera.matrix),
                edges.Picture.of(frame.rgb, job.camera.matrix),
                cv2.resize(drawn, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA),
                _figures(frame),
            )
            self.views.append(view)
            self._pending.append(view)

    def _compare(self, view: View) -> None:
        for stamp_ns, message in self._recent:
            if abs(stamp_ns - view.stamp_ns) <= REACH_NS:
                with suppress(InputError):
                    rgb = messages.decode_image(message.load(), message.topic.msgtype).rgb
                    picture = edges.Picture.of(view.camera.rectify(rgb), view.camera.matrix)
                    later_s = (stamp_ns - view.stamp_ns) / 1e9
                    view.fits[later_s] = edges.fit_as_is(view.pairs, picture)


def _figures(frame: CompletedFrame) -> dict[str, float]:
    samples = frame.sparse_m > 0
    outline = cv2.convexHull(cv2.findNonZero(samples.view(np.uint8)))
    near, far = np.percentile(frame.sparse_m[samples], [1, 99])
    return {
        "samples": int(samples.sum()),
        "density": float(samples.mean()),
        "coverage": cv2.contourArea(outline) / samples.size,
        "published": float(frame.valid.mean()),
        "near_m": float(near),
        "far_m": float(far),
    }
