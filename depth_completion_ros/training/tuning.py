"""Tune a model on the start of a recording, and judge it on the end."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from depth_completion_ros import bags
from depth_completion_ros.completer import Completer
from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation.assessment import assess
from depth_completion_ros.evaluation.holdout import HoldOut
from depth_completion_ros.evaluation.trials import Replay, trials
from depth_completion_ros.networks.checkpoint import read_checkpoint, write_checkpoint
from depth_completion_ros.networks.interpolation import METHODS
from depth_completion_ros.networks.published import torch_device
from depth_completion_ros.pipeline.monitor import Log
from depth_completion_ros.settings import Settings
from depth_completion_ros.training import trainer
from depth_completion_ros.training.recipe import Recipe, Source
from depth_completion_ros.training.rig import RigFrames

TRAINING_ENDS, VALIDATION_STARTS = 0.7, 0.75
"""Shares of the time that the sensors ran. The gap keeps the two stretches apart."""
MIN_FRAMES = 8
VALIDATION_FRAMES = 150
RECIPE = Recipe(
    Path(),
    # Generated scenes keep alive what sparse points cannot teach: sky, and edges between beams.
    (Source("rig", 0.75), Source("rooms", 0.125), Source("streets", 0.125)),
    steps=sys.maxsize,
    batch=8,
    crop=(160, 192),
    learning_rate=1e-3,
    weight_decay=0.0,
    paste=0.0,
)


@dataclass(frozen=True)
class Outcome:
    """`before` and `after` are the figures of `evaluate` from `validation_start_s` on."""

    kept: bool
    training_frames: int
    validation_frames: int
    validation_start_s: float
    before: dict[str, Any]
    after: dict[str, Any]


class Tuning:
    """Reads the recording, and fails on a useless one, before any time is spent on training."""

    def __init__(
        self,
        recording: bags.Recording,
        roles: Mapping[str, str],
        settings: Settings,
        hold_out: str,
        read: Callable[[bags.Recording, Mapping[str, str]], Iterable[bags.Message]],
        log: Log | None = None,
    ) -> None:
        """`read` gives the messages of a stretch; the model to tune is that of `settings`."""
        if settings.model in METHODS:
            raise InputError(f"{settings.model} is interpolation, and has no weights to tune")
        checkpoint = read_checkpoint(settings.model)
        if checkpoint.name != "realtime":
            raise InputError(
                f"only the realtime network is tuned on a recording; train {checkpoint.name} "
                "from a recipe, with --start-from"
            )
        self._network = checkpoint.network()
        self._settings, self._kind = settings, hold_out
        self._replay = lambda stretch, log: Replay(read(stretch, roles), roles, settings, log)
        first_s, last_s = _sensed_s(recording, roles)
        self._start_s = round(first_s + VALIDATION_STARTS * (last_s - first_s), 3)
        self._later = bags.Excerpt(recording, self._start_s, None)
        role = "image" if settings.trigger == "image" else "points"
        count = max(recording.topics[name].count for name in roles if roles[name] == role)
        self._every = max(1, math.ceil((1 - VALIDATION_STARTS) * count / VALIDATION_FRAMES))

        end_s = first_s + TRAINING_ENDS * (last_s - first_s)
        earlier = self._replay(bags.Excerpt(recording, 0.0, end_s), log)
        self.rig = RigFrames(earlier, HoldOut(hold_out))
        _require(len(self.rig.frames), "start", earlier)
        self._frames, self._before = self._validate(settings.model)

    def train(self, seconds: float, workers: int, on_step: Callable[[float], None]) -> int:
        """Train, telling the share of the time that is gone, and return the number of steps."""
        if self._settings.threads:
            torch.set_num_threads(self._settings.threads)
        where, rig, steps = torch_device(self._settings.device), {"rig": self.rig}, 0
        for share in trainer.train_for(seconds, self._network, RECIPE, rig, where, workers):
            on_step(share)
            steps += 1
        return steps

    def judge(self, output: Path) -> Outcome:
        """Validate, once, and write the weights to `output` only if they are better."""
        with TemporaryDirectory(prefix=f"{output.name}.", dir=output.parent) as scratch:
            write_checkpoint(self._network, candidate := Path(scratch, "tuned.safetensors"))
            frames, after = self._validate(str(candidate))
            if kept := frames == self._frames and is_better(after, self._before):
                candidate.replace(output)
        before, after = self._before | {"model": "before"}, after | {"model": "after"}
        return Outcome(kept, len(self.rig.frames), frames, self._start_s, before, after)

    def _validate(self, model: str) -> tuple[int, dict[str, Any]]:
        settings, replay = self._settings, self._replay(self._later, None)
        completers = {model: Completer(model, settings.device, settings.threads)}
        result = assess(trials(replay, HoldOut(self._kind), None, self._every), replay, completers)
        _require(result.frames, "end", replay)
        return result.frames, result.rows[0]


def is_better(after: Mapping[str, Any], before: Mapping[str, Any]) -> bool:
    """Both errors must fall: RMSE alone can be bought by smearing edges."""
    return all(after[name] < before[name] for name in ("rmse_mm", "mae_mm"))


def _sensed_s(recording: bags.Recording, roles: Mapping[str, str]) -> tuple[float, float]:
    """From when to when there are both images and points; other topics may run for longer."""
    names = [name for name, role in roles.items() if role in ("image", "points")]
    first: dict[str, float] = {}
    last: dict[str, float] = {}
    for message in recording.messages(names):
        role, seconds = roles[message.topic.name], (message.arrival_ns - recording.span_ns[0]) / 1e9
        first.setdefault(role, seconds)
        last[role] = math.inf if role == "points" and message.topic.latched else seconds
    start_s, end_s = max(first.values(), default=0.0), min(last.values(), default=0.0)
    if not start_s < end_s:
        raise InputError("the recording has no stretch with both images and points to tune on")
    return start_s, end_s


def _require(frames: int, part: str, replay: Replay) -> None:
    if frames < MIN_FRAMES:
        text = (
            f"the {part} of the recording has {frames} usable frames; tuning needs {MIN_FRAMES} in "
            f"its first {TRAINING_ENDS:.0%} and as many in its last {1 - VALIDATION_STARTS:.0%}"
        )
        raise InputError("\n  ".join([text, *replay.monitor.explain()]))
