"""Score several models on the same trials of a recording."""

import heapq
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from depth_completion_ros.completer import Completer
from depth_completion_ros.data import CompletedFrame
from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation.steadiness import Tracks
from depth_completion_ros.evaluation.tally import Estimate, Tally
from depth_completion_ros.evaluation.trials import BURST, Replay, Trial
from depth_completion_ros.pipeline import Pipeline

RECORDED = "recorded"
WORST = 4


@dataclass(frozen=True, order=True)
class Exhibit:
    """A frame to look at, with the first model's depth."""

    rmse_m: float
    seconds: float
    frame: CompletedFrame = field(compare=False)
    estimate: Estimate = field(compare=False)
    truth_m: np.ndarray = field(compare=False)


@dataclass(frozen=True)
class Assessment:
    """`rows` has the figures of each model, and `worst` the first one's worst frames."""

    frames: int
    rows: list[dict[str, Any]]
    worst: list[Exhibit]


def assess(
    trials: Iterable[Trial], replay: Replay, completers: Mapping[str, Completer], start_ns: int = 0
) -> Assessment:
    """Give each trial to each model's own pipeline. Times count from the arrival `start_ns`."""
    pipelines = {name: Pipeline(replay.pipeline.settings, c) for name, c in completers.items()}
    for pipeline in pipelines.values():
        pipeline.monitor = replay.monitor
    tallies: dict[str, Tally] = {}
    burst: list[tuple[Trial, np.ndarray, dict[str, np.ndarray]]] = []
    worst: list[Exhibit] = []
    count = 0
    for trial in trials:
        # The first frame runs twice, so that its latency is not that of compiling.
        for _ in range(1 if count else 2):
            frames = _complete(trial, pipelines)
        if not frames:
            continue
        count += 1
        estimates = {RECORDED: trial.recorded} if trial.recorded else {}
        for name, frame in frames.items():
            maps = frame.depth_m, frame.uncertainty_m, frame.valid
            estimates[name] = Estimate(*maps, sum(frame.stage_ms.values()))
        seconds = (trial.job.arrival_ns - start_ns) / 1e9
        for place, (name, estimate) in enumerate(estimates.items()):
            rmse_m = tallies.setdefault(name, Tally()).add(seconds, estimate, trial.truth_m)
            if place == 0 and trial.truth_m is not None and np.isfinite(rmse_m):
                worst = _worst(worst, Exhibit(rmse_m, seconds, frame, estimate, trial.truth_m))

        burst = [entry for entry in burst if entry[0].number // BURST == trial.number // BURST]
        depths = {name: np.where(e.valid, e.depth_m, np.nan) for name, e in estimates.items()}
        burst.append((trial, frame.rgb, depths))
        if len(burst) == BURST:
            tracks = Tracks([e[1] for e in burst], [e[0].job.shot.stamp_ns for e in burst])
            for name, tally in tallies.items():
                tally.average(flicker=tracks.flicker([entry[2][name] for entry in burst]))
    if not count:
        raise InputError("\n  ".join(["no frame could be scored", *replay.monitor.explain()]))
    rows = [{"model": name, **tally.figures()} for name, tally in tallies.items()]
    return Assessment(count, rows, worst)


def _worst(exhibits: list[Exhibit], new: Exhibit) -> list[Exhibit]:
    """Of frames within a second, which show the same fault, only the worst is kept."""
    apart = [old for old in exhibits if abs(old.seconds - new.seconds) >= 1]
    alike = [old for old in exhibits if abs(old.seconds - new.seconds) < 1]
    return heapq.nlargest(WORST, [*apart, max([new, *alike])])


def _complete(trial: Trial, pipelines: Mapping[str, Pipeline]) -> dict[str, CompletedFrame]:
    """Every model's frame or, so that all are scored on the same frames, none."""
    frames = {}
    for name, pipeline in pipelines.items():
        if (frame := pipeline.process(trial.job)) is None:
            return {}
        frames[name] = frame
    return frames
