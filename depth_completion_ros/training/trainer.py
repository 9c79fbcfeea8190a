"""Train from a recipe into an output folder, resuming whatever that folder holds."""

import json
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch.utils.data import DataLoader

from depth_completion_ros.completer import Completer
from depth_completion_ros.errors import InputError, ModelError
from depth_completion_ros.evaluation.protocol import score
from depth_completion_ros.networks.checkpoint import read_checkpoint, write_checkpoint
from depth_completion_ros.networks.realtime import Realtime
from depth_completion_ros.runtimes.pytorch import cuda_device
from depth_completion_ros.training.examples import Batch, Batches, Measured
from depth_completion_ros.training.folders import Frame, FrameFolder
from depth_completion_ros.training.recipe import Recipe
from depth_completion_ros.training.step import Stepper

BEST, LAST, STATE, LOG = "best.safetensors", "last.safetensors", "state.safetensors", "log.jsonl"
ECHO_LAG = 64


def train(
    recipe: Recipe,
    output: Path,
    start_from: str | None = None,
    device: str = "auto",
    workers: int = 1,
    on_step: Callable[[int], None] = lambda _step: None,
) -> Iterator[dict[str, Any]]:
    """Train up to `recipe.steps`, saving and yielding a report at each validation.

    `start_from` names weights for a new run to begin with. `workers` processes make the batches;
    with the same number of them and no echo, a resumed run ends as an unbroken one would.
    """
    where = torch_device(device)
    progress, saved = _read_state(output, recipe)
    if progress["step"] >= recipe.steps:
        return
    network = Realtime(**progress["architecture"]) if saved else _network(recipe, start_from)
    progress["architecture"] = network.architecture
    validation = _validation(recipe)
    steps = range(progress["step"], recipe.steps)
    stepper, batches = _begin(network, recipe, steps, where, workers)
    if saved:
        stepper.restore(saved)

    output.mkdir(parents=True, exist_ok=True)
    _write_state(output, stepper, progress)
    total, count, since = torch.zeros((), device=where), 0, time.monotonic()
    for step, batch in zip(steps, batches, strict=False):
        total += stepper(batch, recipe.learning_rate * _schedule(step, recipe.steps))
        count += 1
        on_step(step + 1)
        if (step + 1) % recipe.validate_every and step + 1 < recipe.steps:
            continue
        report = {"step": step + 1, "loss": total.item() / count}
        report["crops_per_s"] = count * recipe.batch / (time.monotonic() - since)
        write_checkpoint(network, output / LAST)
        completer = Completer(output / LAST, str(where) if where.type == "cuda" else "torch")
        rmse = {name: score(completer, *task)["rmse"] for name, task in validation.items()}
        # The geometric mean weighs rooms and roads, sparse and dense, alike.
        merit = float(np.log(list(rmse.values())).mean()) if rmse else -step
        if merit < progress["best"]:
            write_checkpoint(network, output / BEST)
        progress |= {"step": step + 1, "best": min(merit, progress["best"])}
        _write_state(output, stepper, progress)
        with (output / LOG).open("a") as log:
            print(json.dumps(report | rmse), file=log)
        yield report | rmse
        total, count, since = torch.zeros((), device=where), 0, time.monotonic()


def train_for(
    seconds: float,
    network: Realtime,
    recipe: Recipe,
    measured: Mapping[str, Measured],
    where: torch.device,
    workers: int,
) -> Iterator[float]:
    """Train `network` in place, on a schedule set by the clock; yield each step's share of it.

    `recipe.steps` is the most that it takes.
    """
    stepper, batches = _begin(network, recipe, range(recipe.steps), where, workers, measured)
    started, share = time.monotonic(), 0.0
    for step, batch in enumerate(batches, 1):
        stepper(batch, recipe.learning_rate * _schedule(int(1000 * share), 1000))
        share = min(max((time.monotonic() - started) / seconds, step / recipe.steps), 1)
        yield share
        if share == 1:
            return


def torch_device(device: str) -> torch.device:
    """Where to train, for a value of the setting `device`."""
    if device.startswith("cuda") or (device == "auto" and torch.cuda.is_available()):
        return cuda_device("cuda" if device == "auto" else device)
    return torch.device("cpu")


def _begin(
    network: Realtime,
    recipe: Recipe,
    steps: range,
    where: torch.device,
    workers: int,
    measured: Mapping[str, Measured] | None = None,
) -> tuple[Stepper, Iterator[Batch]]:
    """Start the loaders of these steps' batches, and move the network to its device."""
    cuda = where.type == "cuda"
    cv2.setNumThreads(0)  # its pool does not survive the loader's fork
    batches = Batches(recipe, max(workers, 1), measured)
    example = batches[0]  # also compiles the kernels once, before the fork
    loader = iter(
        DataLoader(
            batches,
            None,
            sampler=range(steps.start // recipe.echo, -(-steps.stop // recipe.echo)),
            num_workers=workers,
            pin_memory=cuda,
            multiprocessing_context="fork" if workers else None,
        )
    )
    if cuda:
        torch.cuda.set_device(where.index or 0)
        torch.backends.cudnn.benchmark = True
    network.to(where, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return Stepper(network, recipe.weight_decay, example), _echoed(loader, recipe.echo, where)


def _echoed(loader: Iterator[Batch], times: int, device: torch.device) -> Iterator[Batch]:
    """Each batch `times` over, the repeats far enough apart to count almost as new ones."""
    recent: deque[Batch] = deque(maxlen=1 + ECHO_LAG * (times - 1))
    for batch in loader:
        recent.append(Batch(*(value.to(device, non_blocking=True) for value in batch)))
        for repeat in range(times):
            yield recent[max(len(recent) - 1 - ECHO_LAG * repeat, 0)]


def _schedule(step: int, steps: int) -> float:
    """Warm up, hold, then fall linearly to zero over the last 70%."""
    return min((step + 1) / min(200, steps / 10), 1, (steps - step) / (0.7 * steps))


def _network(recipe: Recipe, start_from: str | None) -> Realtime:
    if start_from:
        return read_checkpoint(start_from).network()
    torch.manual_seed(recipe.seed)
    try:
        return Realtime(**recipe.architecture)
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(f"the recipe's architecture is not valid: {error}") from error


def _validation(recipe: Recipe) -> dict[str, tuple[list[tuple[str, Frame]], str]]:
    """The held-out frames and the pattern of each figure. A bad one fails now, not in an hour."""
    tasks = {}
    for source in recipe.sources:
        if source.hold_out:
            folder = FrameFolder(recipe.data / source.name)
            frames = [(name, folder.read(name)) for name in source.split(folder.names)[1]]
            for pattern in source.validate:
                score(Completer("nearest"), frames[:1], pattern)
                tasks[f"{source.name} {pattern}"] = frames, pattern
    return tasks


def _read_state(output: Path, recipe: Recipe) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """The progress and the tensors of the run in `output`, which must be of the same recipe."""
    wanted = {key: value for key, value in asdict(recipe).items() if key not in ("data", "steps")}
    wanted = json.loads(json.dumps(wanted))
    if not (output / STATE).exists():
        if any((output / name).exists() for name in (BEST, LAST)):
            raise InputError(f"{output} holds weights but no {STATE}; train into another folder")
        return {"step": 0, "best": np.inf, "recipe": wanted}, {}
    try:
        with safe_open(output / STATE, "pt") as file:
            progress = json.loads(file.metadata()["progress"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError) as error:
        raise ModelError(f"{output / STATE} is damaged: {error}") from error
    if changed := [key for key, value in progress["recipe"].items() if wanted.get(key) != value]:
        raise InputError(
            f"{output} holds a run with other {', '.join(changed)}; use another folder"
        )
    return progress, tensors


def _write_state(output: Path, stepper: Stepper, progress: dict[str, Any]) -> None:
    partial = (output / STATE).with_suffix(".partial")
    tensors = {name: value.cpu().contiguous() for name, value in stepper.state().items()}
    save_file(tensors, partial, {"progress": json.dumps(progress)})
    partial.replace(output / STATE)
