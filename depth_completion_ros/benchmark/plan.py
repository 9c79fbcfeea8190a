"""Which measurements make up each part of the benchmark."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType

import numpy as np

from depth_completion_ros.benchmark import arrays, start
from depth_completion_ros.benchmark.cases import Case
from depth_completion_ros.benchmark.timing import Row, Subject
from depth_completion_ros.completer import Completer
from depth_completion_ros.errors import DepthCompletionError, ModelError
from depth_completion_ros.messages import backends
from depth_completion_ros.runtimes import CPU_RUNTIMES

SIZES = ("320x240", "640x480", "1216x352", "1280x720", "1920x1080")
RATE_SIZE = "640x480"
MODELS = ("realtime", "gnn", "gnn-baseline", "mspn", "nearest", "linear")
DEVICES = (
    "auto",
    "cuda",
    "onnxruntime:cuda",
    "onnxruntime:tensorrt",
    "openvino:f32",
    "openvino:int8",
    *CPU_RUNTIMES,
)
_TRIAL = np.zeros((32, 32, 3), np.uint8), np.eye(32, dtype=np.float32), np.diag([32, 32, 1])


def spelt_out(names: Sequence[str], everything: Sequence[str]) -> list[str]:
    """`names`, with `everything` in place of "all"."""
    return list(
        dict.fromkeys(n for name in names for n in (everything if name == "all" else [name]))
    )


def load_subjects(
    models: Sequence[str], devices: Sequence[str], threads: int, tell: Callable[[str], None]
) -> list[Subject]:
    """Each model on each device. What only "all" asked for is left out if it cannot be loaded."""
    if "all" in models:  # which does not ask for a download
        os.environ["HF_HUB_OFFLINE"] = "1"
    subjects: dict[tuple[str, str], Subject] = {}
    for model in spelt_out(models, MODELS):
        for device in spelt_out(devices, DEVICES):
            try:
                completer = Completer(model, device, threads)
                completer.complete(*_TRIAL)  # a model can wait until now to load its parts
            except DepthCompletionError as error:
                if model in models and device in devices:
                    raise
                tell(f"left out {model} on {device}: {error}")
                continue
            key = (model, completer.runtime if "all" in devices else device)
            subjects[key] = Subject(completer, model, device, threads)
    if not subjects:
        raise ModelError("none of the models could be loaded")
    return list(subjects.values())


@dataclass(frozen=True)
class Plan:
    """`complete` and the API's start take every subject; all else takes the first."""

    subjects: list[Subject]
    cases: list[Case]
    sizes: list[str]
    points: list[int]
    rounds: int
    seconds: float

    def measure(self, part: str) -> list[Row]:
        """The rows of one part. Where a library is missing, a last row says so."""
        rows = []
        try:
            for row in getattr(self, f"_{part}")():
                rows.append({"part": part} | row)
        except ModuleNotFoundError as error:
            rows.append({"part": part, "left_out": f"{error.name} is not installed"})
        return rows

    def _complete(self) -> Iterator[Row]:
        for cases in self._sized():
            yield from arrays.compare(self.subjects, cases, self.rounds)

    def _pipeline(self) -> Iterator[Row]:
        return self._each(_recorded().pipeline, self.rounds)

    def _run(self) -> Iterator[Row]:
        return self._each(_recorded().run, self.rounds)

    def _node(self) -> Iterator[Row]:
        return self._each(_live().latency, self.seconds)

    def _rate(self) -> Iterator[Row]:
        return replace(self, sizes=self.sizes or [RATE_SIZE])._each(_live().rate, self.seconds)

    def _scaling(self) -> Iterator[Row]:
        return _recorded().scaling(self.subjects[0], self.cases, self.points[0], self.rounds)

    def _start(self) -> Iterator[Row]:
        first, cases, points = self.subjects[0], self.cases, self.points[0]
        yield {"door": "--help"} | _warm(start.command, "--help")
        for subject in self.subjects:
            yield {"door": "api"} | subject.label | _warm(start.api, subject, cases[0])
        yield {"door": "run"} | first.label | _warm(_recorded().start, first, cases, points)
        yield {"door": "node"} | first.label | _warm(_live().start, first, cases, points)

    def _sized(self) -> Iterator[list[Case]]:
        for size in self.sizes or [""]:
            yield [case.resized(size) for case in self.cases] if size else self.cases

    def _each(self, door: Callable[..., Row], length: float) -> Iterator[Row]:
        for cases in self._sized():
            for points in self.points:
                yield door(self.subjects[0], cases, points, length)


def _warm(measure: Callable[..., Row], *arguments: object) -> Row:
    measure(*arguments)  # fills the caches of numba, the exported graph and the disk
    return measure(*arguments)


def _recorded() -> ModuleType:
    _import_decoders()
    return import_module(f"{__package__}.recorded")


def _live() -> ModuleType:
    import_module("rclpy")
    _import_decoders()
    return import_module(f"{__package__}.live")


def _import_decoders() -> None:
    backends.image_reader()
    backends.point_dtype()
