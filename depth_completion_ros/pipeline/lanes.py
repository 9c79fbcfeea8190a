"""Two frames at a time, each on half the cores, for depth at the camera's rate.

Threads that share one frame wait for each other at every layer, and longest when a sensor's
callback has taken a core from one of them. Threads with a frame each never wait.
"""

import os
from queue import SimpleQueue
from typing import Any

from depth_completion_ros.completer import Completer, Completion
from depth_completion_ros.networks.checkpoint import read_checkpoint
from depth_completion_ros.networks.interpolation import METHODS
from depth_completion_ros.settings import Settings


class Lanes:
    """Stands in for a `Completer`, and takes `count` calls at once."""

    def __init__(self, settings: Settings) -> None:
        model, threads = settings.model, settings.threads
        cores = min(threads or 256, len(os.sched_getaffinity(0)))
        split = settings.trigger == "image" and cores > 1
        # The other networks are too slow for a camera's rate, and too large to hold twice.
        split = split and (model in METHODS or read_checkpoint(model).name == "realtime")
        arguments = model, settings.device, cores // 2 if split else threads, settings.monocular
        first = Completer(*arguments)
        self.runtime = first.runtime
        self._free: SimpleQueue[Completer] = SimpleQueue()
        self._free.put(first)
        if split and self.runtime.endswith("on the CPU"):
            self._free.put(Completer(*arguments))
        self.count = self._free.qsize()

    def complete(self, *arguments: Any, **options: Any) -> Completion:
        """As `Completer.complete`."""
        completer = self._free.get()
        try:
            return completer.complete(*arguments, **options)
        finally:
            self._free.put(completer)
