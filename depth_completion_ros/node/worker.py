"""A thread that always takes the newest job."""

import traceback
from collections.abc import Callable
from threading import Condition, Thread
from time import monotonic
from typing import Generic, TypeVar

from depth_completion_ros.errors import DepthCompletionError

Job = TypeVar("Job")

HUNG_S = 120.0  # longer than compiling the network for a new image size takes


class Worker(Generic[Job]):
    """Runs `work` on one job at a time; a job that is still waiting gives way to a newer one."""

    def __init__(self, work: Callable[[Job], None]) -> None:
        self._work = work
        self._changed = Condition()
        self._job: Job | None = None
        self._stopping = False
        self._busy_since: float | None = None
        self._failure = ""
        self._thread = Thread(target=self._run, name="completion", daemon=True)
        self._thread.start()

    @property
    def busy_s(self) -> float:
        """How long the present job has taken."""
        since = self._busy_since
        return 0.0 if since is None else monotonic() - since

    def submit(self, job: Job) -> bool:
        """Queue a job; return whether it displaced another."""
        with self._changed:
            displaced, self._job = self._job is not None, job
            self._changed.notify()
        return displaced

    def check(self) -> None:
        """Raise if the thread has died or hangs."""
        if not self._thread.is_alive():
            raise DepthCompletionError(f"the worker died: {self._failure}")
        if self.busy_s > HUNG_S:
            raise DepthCompletionError(f"the worker has hung on one frame for {HUNG_S:.0f} s")

    def stop(self) -> None:
        """Finish the present job, if that is quick, and end."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join(timeout=4)

    def _run(self) -> None:
        try:
            while (job := self._next()) is not None:
                self._busy_since = monotonic()
                self._work(job)
                self._busy_since = None
        except DepthCompletionError as error:
            self._failure = str(error)
        except BaseException:
            self._failure = traceback.format_exc()

    def _next(self) -> Job | None:
        with self._changed:
            self._changed.wait_for(lambda: self._stopping or self._job is not None)
            job, self._job = self._job, None
            return None if self._stopping else job
