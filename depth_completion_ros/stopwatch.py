"""Where a frame's time goes. A stage is marked in place, and timed only while someone listens."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter

_laps: ContextVar[dict[str, float] | None] = ContextVar("laps", default=None)


class stage:
    """`with stage("network"):` adds to that stage's time. Stages must not nest."""

    __slots__ = ("_laps", "_name", "_started")

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        self._laps = _laps.get()
        if self._laps is not None:
            self._started = perf_counter()

    def __exit__(self, *_: object) -> None:
        if self._laps is not None:
            self._laps[self._name] += 1000 * (perf_counter() - self._started)


@contextmanager
def listening() -> Iterator[dict[str, float]]:
    """Yield the milliseconds that this thread spends in each stage, until the block ends."""
    laps: dict[str, float] = defaultdict(float)
    token = _laps.set(laps)
    try:
        yield laps
    finally:
        _laps.reset(token)
