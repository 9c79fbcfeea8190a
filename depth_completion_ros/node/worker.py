"""Threads that always take the newest job."""

import traceback
from collections import deque
from collections.abc import Callable
from threading import Condition, Thread
from time import monotonic
from typing import Any, Generic, TypeVar

from depth_completion_ros.errors import DepthCompletionError

Job = TypeVar("Job")

HUNG_S = 120.0  # longer than compiling the network for a new image size takes


class Worker(Generic[Job]):
    """Runs `work` on up to `lanes` jobs at a time, and `deliver` on the results, in order.

    One job can wait for a lane, and gives way to a newer one.
    """

    def __init__(
        self, work: Callable[[Job], Any], deliver: Callable[[Any], None], lanes: int = 1
    ) -> None:
        self._work, self._deliver = work, deliver
        self._changed = Condition()
        self._waiting: deque[Job] = deque()
        self._begun: deque[tuple[Job, float]] = deque()
        self._stopping = False
        self._failure = ""
        self._threads = [
            Thread(target=self._run, name="completion", daemon=True) for _ in range(lanes)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def busy_s(self) -> float:
        """How long the oldest job at hand has taken."""
        with self._changed:
            return monotonic() - self._begun[0][1] if self._begun else 0.0

    def submit(self, job: Job) -> bool:
        """Queue a job; return whether it displaced another."""
        with self._changed:
            if displaced := len(self._begun) + len(self._waiting) > len(self._threads):
                self._waiting.popleft()
            self._waiting.append(job)
            self._changed.notify_all()
        return displaced

    def check(self) -> None:
        """Raise if a thread has died or hangs."""
        if not all(thread.is_alive() for thread in self._threads):
            raise DepthCompletionError(f"the worker died: {self._failure}")
        if self.busy_s > HUNG_S:
            raise DepthCompletionError(f"the worker has hung on one frame for {HUNG_S:.0f} s")

    def stop(self) -> None:
        """Let the work at hand end, if that is quick."""
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join(timeout=4 / len(self._threads))

    def _run(self) -> None:
        try:
            while self._do_next():
                pass
        except DepthCompletionError as error:
            self._failure = str(error)
        except BaseException:
            self._failure = traceback.format_exc()

    def _do_next(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._stopping or self._waiting)
            if self._stopping:
                return False
            self._begun.append(entry := (self._waiting.popleft(), monotonic()))
        result = self._work(entry[0])
        with self._changed:
            self._changed.wait_for(lambda: self._stopping or self._begun[0] is entry)
            if self._stopping:
                return False
        self._deliver(result)
        with self._changed:
            self._begun.popleft()
            self._changed.notify_all()
        return True
