"""Rigid transforms over time, without ROS. Transforms are 4 x 4 float64."""

import math
from bisect import bisect_left
from typing import Protocol

import cv2
import numpy as np

from depth_completion_ros.data import Pose
from depth_completion_ros.errors import InputError

HISTORY_NS = 10_000_000_000  # as tf2
MAX_HISTORY_POSES = 20_000
REWIND_NS = 1_000_000_000  # a pose this far behind the newest means that the clock jumped back


class MissingPose(InputError):
    """A transform that is not known, or not at that time."""


class Poses(Protocol):
    """A tree of frames: `PoseBuffer`, or tf2."""

    def lookup(self, target: str, source: str, stamp_ns: int | None) -> np.ndarray:
        """Return `target_from_source` at `stamp_ns` (None: the latest), or raise `MissingPose`."""


def rigid(translation: tuple[float, ...], quaternion_xyzw: tuple[float, ...]) -> np.ndarray:
    """Return the transform with this translation and rotation."""
    norm = math.hypot(*quaternion_xyzw)
    if not (math.isfinite(sum(translation) + norm) and norm > 1e-6):
        raise InputError(f"not a pose: translation {translation}, quaternion {quaternion_xyzw}")
    x, y, z, w = (value / norm for value in quaternion_xyzw)
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), translation[0]],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), translation[1]],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), translation[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def interpolate(start: np.ndarray, end: np.ndarray, fraction: float) -> np.ndarray:
    """Blend two transforms as tf2 does: along a line, and along the shorter arc."""
    turn = cv2.Rodrigues(start[:3, :3].T @ end[:3, :3])[0]
    blend = start + fraction * (end - start)
    blend[:3, :3] = start[:3, :3] @ cv2.Rodrigues(fraction * turn)[0]
    return blend


class _Link:
    """The history of one frame in its parent."""

    def __init__(self, parent: str, child: str, static: bool) -> None:
        self.parent, self.child, self.static = parent, child, static
        self.stamps: list[int] = []
        self.transforms: list[np.ndarray] = []

    def add(self, stamp_ns: int, transform: np.ndarray) -> None:
        # Starting afresh after a jump back also gets over one stamp from the far future.
        if self.static or (self.stamps and stamp_ns < self.stamps[-1] - REWIND_NS):
            self.stamps, self.transforms = [], []
        at = bisect_left(self.stamps, stamp_ns)
        end = at + (self.stamps[at : at + 1] == [stamp_ns])
        self.stamps[at:end], self.transforms[at:end] = [stamp_ns], [transform]
        expired = bisect_left(self.stamps, self.stamps[-1] - HISTORY_NS)
        expired = max(expired, len(self.stamps) - MAX_HISTORY_POSES)
        del self.stamps[:expired], self.transforms[:expired]

    def at(self, stamp_ns: int | None) -> np.ndarray:
        if self.static or stamp_ns is None:
            return self.transforms[-1]
        nearest = min(max(stamp_ns, self.stamps[0]), self.stamps[-1])
        if nearest != stamp_ns:
            word = "ends {:.3f} s before" if nearest < stamp_ns else "starts {:.3f} s after"
            gap = word.format(abs(stamp_ns - nearest) / 1e9)
            raise MissingPose(f"the pose of '{self.child}' in '{self.parent}' {gap} that time")
        after = bisect_left(self.stamps, stamp_ns)
        if self.stamps[after] == stamp_ns:
            return self.transforms[after]
        start, end = self.stamps[after - 1 : after + 1]
        fraction = (stamp_ns - start) / (end - start)
        return interpolate(self.transforms[after - 1], self.transforms[after], fraction)


class PoseBuffer:
    """The last ten seconds of a tree of frames. Like tf2, it never extrapolates."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def add(self, pose: Pose, static: bool = False) -> None:
        """Record one transform."""
        parent, child = pose.parent.lstrip("/"), pose.child.lstrip("/")
        link = self._links.get(child)
        if link is None or (link.parent, link.static) != (parent, static):
            link = self._links[child] = _Link(parent, child, static)
        link.add(pose.stamp_ns, pose.parent_from_child)

    def lookup(self, target: str, source: str, stamp_ns: int | None) -> np.ndarray:
        """Return `target_from_source` at `stamp_ns` (None: the latest), or raise `MissingPose`."""
        above_target, above_source = self.ancestry(target), self.ancestry(source)
        common = next((frame for frame in above_source if frame in above_target), None)
        if common is None:
            raise MissingPose(f"nothing connects '{source}' to '{target}'")

        def common_from(ancestry: list[str]) -> np.ndarray:
            transform = np.eye(4)
            for frame in ancestry[: ancestry.index(common)]:
                transform = self._links[frame].at(stamp_ns) @ transform
            return transform

        return np.linalg.inv(common_from(above_target)) @ common_from(above_source)

    def ancestry(self, frame: str) -> list[str]:
        """Return `frame`, its parent, and so on up to the root."""
        frames = [frame]
        while (link := self._links.get(frames[-1])) and link.parent not in frames:
            frames.append(link.parent)
        return frames
