"""A run's folder. Whenever the training is killed, what the folder holds can be resumed."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from tensorboardX import SummaryWriter
from torch import Tensor

from depth_completion_ros.errors import InputError, ModelError
from depth_completion_ros.networks.checkpoint import write_atomically
from depth_completion_ros.training.recipe import Recipe

BEST, LAST, STATE, LOG = "best.safetensors", "last.safetensors", "state.safetensors", "log.jsonl"
BOARD = "tensorboard"


def read_state(output: Path, recipe: Recipe) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The progress and the tensors of the run in `output`, which must be of the same recipe."""
    wanted = _identity(recipe)
    if not (output / STATE).exists():
        if any((output / name).exists() for name in (BEST, LAST)):
            raise InputError(f"{output} holds weights but no {STATE}; train into another folder")
        return {"step": 0, "best": np.inf, "recipe": wanted}, {}
    try:
        with safe_open(output / STATE, "pt") as file:
            progress = json.loads(file.metadata()["progress"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{output / STATE} is damaged: {error}") from error
    # A key that did not exist when the run began had its default.
    begun = _identity(Recipe(recipe.data, (), 1)) | progress["recipe"]
    if changed := [key for key, value in begun.items() if wanted.get(key) != value]:
        raise InputError(
            f"{output} holds a run with other {', '.join(changed)}; use another folder"
        )
    return {"network": "realtime"} | progress, tensors


def _identity(recipe: Recipe) -> dict[str, Any]:
    fields = asdict(recipe)
    del fields["data"], fields["steps"]
    return json.loads(json.dumps(fields))


def write_state(output: Path, tensors: dict[str, Tensor], progress: dict[str, Any]) -> None:
    """Save all that resuming needs."""
    copies = {name: value.cpu().contiguous() for name, value in tensors.items()}
    write_atomically(output / STATE, save(copies, {"progress": json.dumps(progress)}))


class Journal:
    """The curves and pictures of a run, for TensorBoard, and its reports as lines of JSON."""

    def __init__(self, output: Path, board: SummaryWriter, step: int) -> None:
        self._path, self._board = output / LOG, board
        lines = self._path.read_text().splitlines() if self._path.exists() else []
        self._reports = [report for report in map(json.loads, lines) if report["step"] <= step]

    def curves(self, step: int, values: dict[str, float]) -> None:
        """Add a point to each named curve."""
        for name, value in values.items():
            self._board.add_scalar(_tag(name), value, step)

    def report(self, report: dict[str, Any], pictures: dict[str, np.ndarray]) -> None:
        """Record a validation, with a picture for each of its figures."""
        self._reports.append(report)
        write_atomically(self._path, "".join(f"{json.dumps(r)}\n" for r in self._reports).encode())
        self.curves(report["step"], {f"rmse_m/{name}": report[name] for name in pictures})
        for name, picture in pictures.items():
            self._board.add_image(_tag(name), picture, report["step"], dataformats="HWC")
        self._board.flush()


def _tag(name: str) -> str:
    return name.replace(" ", "/").replace(":", "_")


@contextmanager
def open_journal(output: Path, step: int) -> Iterator[Journal]:
    """Take the folder for this process, and forget what a killed run recorded after `step`."""
    (output / BOARD).mkdir(parents=True, exist_ok=True)
    with (output / ".lock").open("w") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError) as error:
            raise InputError(f"another training is writing to {output}") from error
        with SummaryWriter(
            str(output.resolve() / BOARD), purge_step=step + 1, flush_secs=30
        ) as board:
            yield Journal(output, board, step)
