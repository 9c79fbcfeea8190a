"""From a recording to trials: an input for the models, and a truth that is no part of it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from depth_completion_ros import bags, messages
from depth_completion_ros.completer import Completer
from depth_completion_ros.data import DepthImage
from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation.holdout import GROUPS, HoldOut, newest_depth, visible
from depth_completion_ros.evaluation.tally import Estimate
from depth_completion_ros.pipeline import Job, Pipeline
from depth_completion_ros.pipeline.monitor import Log
from depth_completion_ros.settings import Settings

T = TypeVar("T")
BURST = 3
"""Frames in a row that hold out the same group; flicker is measured over each such burst."""


class Replay:
    """The jobs that a node would make of a stream of messages."""

    def __init__(
        self,
        stream: Iterable[bags.Message],
        roles: Mapping[str, str],
        settings: Settings,
        log: Log | None = None,
    ) -> None:
        self.pipeline = Pipeline(settings, Completer("nearest"), log)
        self.monitor = self.pipeline.monitor
        self.jobs = bags.ready_jobs(stream, roles, self.pipeline)

    @contextmanager
    def dropping(self) -> Iterator[None]:
        """Let a frame that cannot be used cost only itself, as in the node."""
        try:
            yield
        except InputError as error:
            self.monitor.drop(getattr(error, "reason", "bad_image"), str(error))


@dataclass(frozen=True, eq=False)
class Trial:
    """`number` counts the recording's frames. `truth_m` is H x W, 0 for none."""

    number: int
    job: Job
    truth_m: np.ndarray | None
    recorded: Estimate | None


class ByStamp(Generic[T]):
    """Finds the items of a second stream by their stamps, holding one at a time."""

    def __init__(self, items: Iterable[T], stamp_ns: Callable[[T], int]) -> None:
        self._items, self._stamp_ns = iter(items), stamp_ns
        self._item = next(self._items, None)
        self._asked_ns = 0
        self._laps_behind = 0  # of a clock that jumps back

    def at(self, stamp_ns: int) -> T | None:
        """The item of that stamp, if there is one. Ask in the order of the recording."""
        self._laps_behind += stamp_ns < self._asked_ns
        self._asked_ns = stamp_ns
        while self._item is not None:
            place = -self._laps_behind, self._stamp_ns(self._item)
            if place >= (0, stamp_ns):
                return self._item if place == (0, stamp_ns) else None
            self._item = next(self._items, None)
            if self._item is not None and self._stamp_ns(self._item) < place[1]:
                self._laps_behind -= 1
        return None


class Truth:
    """A better sensor, taken through a pipeline of its own to the same images."""

    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        self._jobs = ByStamp(replay.jobs, lambda job: job.shot.stamp_ns)

    def at(self, stamp_ns: int) -> np.ndarray | None:
        """H x W metres for the image of that stamp, 0 for none."""
        if job := self._jobs.at(stamp_ns):
            with self.replay.dropping():
                return newest_depth(job, self.replay.pipeline)[1]
        return None


class Recorded:
    """What a node published. `timed` says that it was recorded together with its inputs."""

    def __init__(
        self, depth: Iterable[bags.Message], uncertainty: Iterable[bags.Message], timed: bool
    ) -> None:
        self._depth, self._uncertainty = (
            ByStamp(_decoded(stream), lambda entry: entry[0].stamp_ns)
            for stream in (depth, uncertainty)
        )
        self._timed = timed

    def of(self, job: Job) -> Estimate | None:
        """The depth with the stamp of the job's image."""
        if not (found := self._depth.at(job.shot.stamp_ns)):
            return None
        depth_m, size = found[0].depth_m, (job.camera.height, job.camera.width)
        if depth_m.shape != size:
            raise InputError(
                f"the recorded depth is {depth_m.shape[1]}x{depth_m.shape[0]}, but the camera's "
                f"images are {size[1]}x{size[0]}; pass the --image that the node took"
            )
        spread = self._uncertainty.at(job.shot.stamp_ns)
        return Estimate(
            depth_m,
            spread[0].depth_m if spread else np.full(size, np.nan, np.float32),
            np.isfinite(depth_m) & (depth_m > 0),
            (found[1] - job.arrival_ns) / 1e6 if self._timed else np.nan,
            dense=False,
        )


def _decoded(stream: Iterable[bags.Message]) -> Iterator[tuple[DepthImage, int]]:
    for message in stream:
        with suppress(InputError):  # the frame then counts as not recorded
            image = messages.decode_points(message.load(), message.topic.msgtype)
            assert isinstance(image, DepthImage)
            yield image, message.arrival_ns


def trials(
    replay: Replay,
    truth: HoldOut | Truth | None,
    recorded: Recorded | None = None,
    every: int = 1,
) -> Iterator[Trial]:
    """The trials of one burst of frames in `every`."""
    for number, job in enumerate(replay.jobs):
        burst, skipped = divmod(number // BURST, every)
        if skipped:
            continue
        estimate = recorded.of(job) if recorded else None
        if recorded and not estimate:
            text = "no recorded depth has the stamp of the image; check --recorded and --image"
            replay.monitor.drop("not_recorded", text, routine=True)
            continue
        truth_m = None
        if isinstance(truth, Truth):
            truth_m = truth.at(job.shot.stamp_ns)
        elif truth:
            thinned, held = truth.split(job, burst % GROUPS)
            with replay.dropping():
                job, truth_m = thinned, visible(held, newest_depth(job, replay.pipeline)[1])
            if truth_m is None:
                continue
        if truth and (truth_m is None or not truth_m.any()):
            causes = truth.replay.monitor.explain() if isinstance(truth, Truth) else []
            text = "; ".join(["no point of the truth falls in the image", *causes])
            replay.monitor.drop("no_truth", text, routine=True)
            continue
        yield Trial(number, job, truth_m, estimate)
