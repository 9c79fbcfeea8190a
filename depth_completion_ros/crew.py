"""Share a frame's per-pixel work among threads. The kernels release the GIL."""

import ctypes
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

MOST_THREADS = 4
LEAST_ROWS = 16
"""Of cells, in a band. Less work is done before another thread has woken."""

_C = ctypes.PyDLL(None)


class Crew:
    """The caller and up to `threads` - 1 helpers, which sleep between frames. 0 is every core."""

    def __init__(self, threads: int) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
        self._size = min(threads or cores, cores, MOST_THREADS)
        ids: list[int] = []
        self._ids, self._helpers = ids, None
        if self._size > 1:
            self._helpers = ThreadPoolExecutor(
                self._size - 1, initializer=lambda: ids.append(threading.get_native_id())
            )

    def together(self, *jobs: Callable[[], Any]) -> list[Any]:
        """Run jobs that do not depend on each other, and return their results."""
        if self._helpers is None:
            return [job() for job in jobs]
        # Linux often wakes a thread on the core of its waker, and moves it only frames later.
        if elsewhere := os.sched_getaffinity(0) - {_C.sched_getcpu()}:
            for helper in self._ids:
                os.sched_setaffinity(helper, elsewhere)
        others = [self._helpers.submit(job) for job in jobs[1:]]
        return [jobs[0](), *(other.result() for other in others)]

    def in_bands(self, kernel: Callable[..., Any], rows: int, *arguments: Any) -> None:
        """Call `kernel(first, end, *arguments)` for bands that cover `rows`."""
        count = max(1, min(self._size, rows // LEAST_ROWS))
        edges = [rows * band // count for band in range(count + 1)]
        self.together(*(partial(kernel, *edges[at : at + 2], *arguments) for at in range(count)))


ALONE = Crew(1)
