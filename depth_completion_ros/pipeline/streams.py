"""The recent messages of each sensor, and their clocks."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median_low
from typing import Generic, TypeVar

import numpy as np

from depth_completion_ros.data import Cloud, DepthImage, Image

CLOCK_STEP_NS = 1_000_000_000


@dataclass(eq=False)
class Shot:
    """An image that is decoded only if it is used; `size` is the bytes that it holds meanwhile."""

    stamp_ns: int
    frame_id: str
    arrival_ns: int
    load: Callable[[], Image]
    size: int = 0
    topic: str = ""


@dataclass(eq=False)
class Scan:
    """A cloud on the camera's clock.

    `kind` is "scan", "landmarks" or "map". `time_ns` is when the points in view were measured,
    and `span_s` their first and last time after `stamp_ns`. `xyz` is contiguous float32, counted
    from `origin` in the cloud's frame. `pair_ns` is the time by which it is paired.
    """

    frame_id: str
    kind: str
    stamp_ns: int
    time_ns: int
    arrival_ns: int
    xyz: np.ndarray
    times_s: np.ndarray | None = None
    span_s: tuple[float, float] = (0.0, 0.0)
    origin: np.ndarray = field(default_factory=lambda: np.zeros(3))
    source: str = "sensor"
    pair_ns: int = 0
    fixed_from_points: tuple[tuple[str, int], np.ndarray] | None = None


@dataclass(frozen=True, eq=False)
class Arrival:
    """Points as they came, until there is a camera to hold them against."""

    points: Cloud | DepthImage
    arrival_ns: int
    topic: str
    latched: bool


Item = TypeVar("Item", Shot, Scan)


class Stream(Generic[Item]):
    """One topic's recent messages, oldest first, and its rhythm."""

    def __init__(self) -> None:
        self.items: deque[Item] = deque()
        self.last_ns: int | None = None
        self.rewind_expected = False
        self._gaps_ns: deque[int] = deque(maxlen=9)
        self._offsets_ns: deque[int] = deque(maxlen=31)

    def advance(self, stamp_ns: int) -> int:
        """Note a message's stamp; return its distance from the last, which is 1 for the first."""
        gap_ns = 1 if self.last_ns is None else stamp_ns - self.last_ns
        if self.last_ns is not None and gap_ns > 0:
            self._gaps_ns.append(gap_ns)
        self.last_ns = stamp_ns
        return gap_ns

    @property
    def period_ns(self) -> int | None:
        """The usual time between two messages, once there have been two."""
        return median_low(self._gaps_ns) if self._gaps_ns else None

    def closer_is_due(self, newest_ns: int, wanted_ns: int) -> bool:
        """Whether, by the rate so far, the next message will be closer to `wanted_ns`."""
        return self.period_ns is not None and 2 * (wanted_ns - newest_ns) > self.period_ns

    def measure_offset(self, offset_ns: int) -> None:
        """Add one measurement of how far this sensor's clock is behind the camera's."""
        if abs(offset_ns - self.offset_ns) > CLOCK_STEP_NS:
            self._offsets_ns.clear()
        self._offsets_ns.append(offset_ns)

    @property
    def offset_is_settled(self) -> bool:
        """Whether enough clouds have agreed on the offset."""
        return len(self._offsets_ns) == self._offsets_ns.maxlen

    @property
    def offset_ns(self) -> int:
        """What to add to this sensor's stamps, if it and the camera take equally long to send."""
        return median_low(self._offsets_ns or [0])
