"""Training examples from a recording: the rig's own samples, with a group of them held out."""

from dataclasses import dataclass

import cv2
import numpy as np

from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation.holdout import GROUPS, HoldOut, newest_depth, visible
from depth_completion_ros.evaluation.spread import Spread
from depth_completion_ros.evaluation.trials import Replay
from depth_completion_ros.geometry.camera import turn, turn_matrix
from depth_completion_ros.geometry.projection import z_buffer
from depth_completion_ros.networks import rescale
from depth_completion_ros.pipeline import Job, Pipeline
from depth_completion_ros.training.augment import View

MEMORY_BYTES = 300 * 2**20
"""Of a longer recording, frames are kept at even intervals."""
ZOOMED, MIN_ZOOM = 0.8, 0.5
"""This share of crops is shrunk, which brings a held-out beam's double gap to the usual width."""
ANCHORS = 0.1
"""The share of the input that is truth too, so that the depth keeps passing through it."""


@dataclass(frozen=True, eq=False)
class _Frame:
    """Upright, and at the size at which `Completer` works. Splits list (input, truth)."""

    rgb: np.ndarray
    K: np.ndarray
    splits: list[tuple[np.ndarray, np.ndarray]]
    mean_m: float

    def size(self) -> int:
        return self.rgb.nbytes + sum(points.nbytes for split in self.splits for points in split)


class RigFrames:
    """The frames of a replay, as a `Measured` source."""

    def __init__(self, replay: Replay, hold_out: HoldOut) -> None:
        kept: Spread[_Frame] = Spread(MEMORY_BYTES, _Frame.size)
        for job in replay.jobs:
            if kept.wants_next():
                splits = [hold_out.split(job, group) for group in range(GROUPS)]
                with replay.dropping():
                    kept.add(_frame(job, splits, replay.pipeline))
        self.frames = kept.items

    @property
    def images(self) -> list[np.ndarray]:
        """The photographs."""
        return [frame.rgb for frame in self.frames]

    def example(
        self, size: tuple[int, int], rng: np.random.Generator
    ) -> tuple[View, np.ndarray, float]:
        """A crop round a held-out point, its samples, and its frame's mean depth."""
        for _ in range(1000):
            frame = self.frames[rng.integers(len(self.frames))]
            samples, truth = frame.splits[rng.integers(len(frame.splits))]
            zoom = MIN_ZOOM ** rng.random() if rng.random() < ZOOMED else 1.0
            extent = np.array(size[::-1]) / zoom
            corner = truth[rng.integers(len(truth)), :2] - rng.uniform(0.2, 0.8, 2) * extent
            corner = np.maximum(np.minimum(corner, frame.rgb.shape[1::-1] - extent), 0).round()
            warp = np.column_stack([zoom * np.eye(2), -zoom * corner])
            if (sparse := _drawn(samples, warp, size)).any():
                break
        rgb = cv2.warpAffine(frame.rgb, warp, size[::-1], borderMode=cv2.BORDER_REPLICATE)
        depth = _drawn(truth, warp, size)
        depth = np.where((depth == 0) & (rng.random(size) < ANCHORS), sparse, depth)
        return View(rgb, np.vstack([warp, [0, 0, 1]]) @ frame.K, depth), sparse, frame.mean_m


def _drawn(points: np.ndarray, warp: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    depth_m = np.zeros(size, np.float32)
    gain, shift = np.array([[*warp.diagonal(), 1], [*warp[:, 2], 0]], np.float32)
    z_buffer(points * gain + shift, depth_m)
    return depth_m


def _listed(depth_m: np.ndarray) -> np.ndarray:
    """The rows (u, v, depth) of an image's samples."""
    v, u = np.divmod(np.flatnonzero(depth_m > 0), depth_m.shape[1])
    return np.column_stack([u, v, depth_m[v, u]]).astype(np.float32)


def _frame(job: Job, splits: list[tuple[Job, np.ndarray]], pipeline: Pipeline) -> _Frame:
    rgb, newest = newest_depth(job, pipeline)
    rgb, factor = turn(rgb, job.turns), rescale.shrink_factor(newest.shape)
    K = turn_matrix(job.camera.matrix, job.camera.width, job.camera.height, job.turns)

    def shrunk(depth_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return rescale.shrink(rgb, tuple(_listed(turn(depth_m, job.turns)).T), K, factor)

    pairs = [
        (_listed(shrunk(pipeline.project(thinned)[1])[1]), _listed(shrunk(truth)[1]))
        for thinned, held in splits
        if (truth := visible(held, newest)).any()
    ]
    if not pairs:
        raise InputError("no held-out point falls in the image")
    small_rgb, _, small_K = shrunk(newest)
    return _Frame(small_rgb, small_K, pairs, float(newest[newest > 0].mean()))
