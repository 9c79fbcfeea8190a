"""Timing calls, and the figures that every part gives."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter, sleep
from typing import Any

import numpy as np

from depth_completion_ros import stopwatch
from depth_completion_ros.benchmark.cases import Case
from depth_completion_ros.completer import Completer

Row = dict[str, Any]
Calls = Iterable[Callable[[], Any]]
SETTLE_S = 0.15
"""Before each pass. The threads of OpenBLAS, which `griddata` wakes, spin for 0.1 s after it."""


@dataclass(frozen=True)
class Subject:
    """A loaded model, and the parameters that load the same in another process."""

    completer: Completer
    model: str
    device: str
    threads: int

    @property
    def parameters(self) -> dict[str, Any]:
        """As the node and `Completer` take them."""
        return {"model": self.model, "device": self.device, "threads": self.threads}

    @property
    def label(self) -> Row:
        """How a row names it."""
        return {"model": self.model, "method": self.completer.runtime}

    def calls(self, cases: Sequence[Case]) -> Calls:
        """`Completer.complete` on each case."""
        return [partial(self.completer.complete, case.rgb, case.sparse, case.K) for case in cases]


def take_turns(contenders: Sequence[Callable[[], Calls]], rounds: int) -> list[Row]:
    """The `spread` of each contender's calls and of their stages; in a round, each has a pass."""
    laps: list[list[Row]] = [[] for _ in contenders]
    for _ in range(rounds + 1):
        for calls, taken in zip(contenders, laps, strict=True):
            sleep(SETTLE_S)
            taken += map(_lap, calls())
    # The first pass, which compiles, does not count.
    return [_summary(taken[len(taken) // (rounds + 1) :]) for taken in laps]


def spread(times_ms: Sequence[float] | np.ndarray) -> Row:
    """The median and the 99th percentile."""
    median, tail = np.percentile(times_ms, [50, 99]).tolist()
    return {"median_ms": median, "p99_ms": tail}


def beside_complete(figures: Row, complete: Row) -> Row:
    """`figures`, and their median as a multiple of that of `Completer.complete`."""
    complete_ms = complete["median_ms"]
    return figures | {"complete_ms": complete_ms, "ratio": figures["median_ms"] / complete_ms}


def peak_mb(status: str) -> float:
    """The most memory that a process has held, from the text of its `/proc/PID/status`."""
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def _lap(call: Callable[[], Any]) -> Row:
    with stopwatch.listening() as stages:
        started = perf_counter()
        call()
        return {"ms": 1000 * (perf_counter() - started), "stages": stages}


def _summary(laps: list[Row]) -> Row:
    names = dict.fromkeys(name for lap in laps for name in lap["stages"])
    stages = {name: spread([lap["stages"][name] for lap in laps]) for name in names}
    return spread([lap["ms"] for lap in laps]) | {"stages": stages}
