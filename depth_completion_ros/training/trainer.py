"""Train any network from a recipe into an output folder, resuming whatever that folder holds."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from depth_completion_ros.errors import InputError, ModelError
from depth_completion_ros.networks.checkpoint import (
    build_network,
    network_name,
    read_checkpoint,
    write_checkpoint,
)
from depth_completion_ros.training import processes, runs
from depth_completion_ros.training.examples import Measured
from depth_completion_ros.training.realtime_task import RealtimeTask
from depth_completion_ros.training.recipe import Recipe
from depth_completion_ros.training.runs import BEST, LAST, STATE
from depth_completion_ros.training.step import Stepper
from depth_completion_ros.training.tasks import Task, open_task
from depth_completion_ros.training.validation import Validation

__all__ = ["BEST", "LAST", "STATE", "train", "train_for"]

ECHO_LAG = 64
CURVE_STEPS = 20
SAVE_EVERY_S = 300.0
"""The most work that a kill can cost, however rare the validations."""


def train(
    recipe: Recipe,
    output: Path,
    start_from: str | None = None,
    device: str = "auto",
    workers: int = 1,
    on_step: Callable[[int], None] = lambda _step: None,
) -> Iterator[dict[str, Any]]:
    """Train up to `recipe.steps`, saving and yielding a report at each validation.

    `start_from` names weights for a new run to begin with. `workers` processes make the batches.
    Under `torchrun`, every process must call this, and only the first yields.
    """
    with processes.joined(device) as where:
        progress, saved = processes.from_first(lambda: runs.read_state(output, recipe))
        steps = range(progress["step"], recipe.steps)
        if not steps:
            return
        torch.manual_seed(recipe.seed)
        if saved:
            network = build_network(progress["network"], progress["architecture"])
        else:
            network = _new_network(recipe, start_from)
        progress |= {"network": network_name(network), "architecture": network.architecture}
        validate = Validation(recipe) if processes.is_first() else None
        task = open_task(recipe, max(workers, 1), network)
        stepper, batches = _begin(network, task, steps, where, workers)
        if saved:
            stepper.restore(saved)
        stretches = _stretches(stepper, batches, task, steps, on_step)
        if validate is None:
            deque(stretches, maxlen=0)
            return

        with runs.open_journal(output, steps.start) as journal:
            runs.write_state(output, stepper.state(), progress)
            total, count, since = 0.0, 0, time.monotonic()
            saved_at = since
            for step, loss in stretches:
                taken, progress["step"] = step - progress["step"], step
                total, count = total + loss * taken, count + taken
                journal.curves(step, {"train/loss": loss, "train/rate": _rate(recipe, step - 1)})
                if not _validates(recipe, step):
                    if time.monotonic() - saved_at > SAVE_EVERY_S:
                        runs.write_state(output, stepper.state(), progress)
                        saved_at = time.monotonic()
                    continue
                report = {"step": step, "loss": total / count}
                report["crops_per_s"] = count * recipe.batch / (time.monotonic() - since)
                scores = validate(network, output / LAST)
                # The geometric mean weighs rooms and roads, sparse and dense, alike.
                errors = list(scores.rmse_m.values())
                merit = float(np.log(errors).mean()) if errors else -step
                if merit < progress["best"]:
                    write_checkpoint(network, output / BEST)
                    progress["best"] = merit
                journal.report(report | scores.rmse_m, scores.pictures)
                # Last, so that a kill before it only repeats what led here.
                runs.write_state(output, stepper.state(), progress)
                yield report | scores.rmse_m
                total, count, since = 0.0, 0, time.monotonic()
                saved_at = since


def _stretches(
    stepper: Stepper,
    batches: Iterator[list[Tensor]],
    task: Task,
    steps: range,
    on_step: Callable[[int], None],
) -> Iterator[tuple[int, float]]:
    """Take the steps. Every few, and at each validation, yield their number and mean loss."""
    recipe, losses = task.recipe, []
    for step, batch in zip(steps, batches, strict=False):
        # For dropout and the like, so that a resumed run draws what an unbroken one would.
        seed = np.random.SeedSequence([recipe.seed, step, task.slots.start]).generate_state(1)
        torch.manual_seed(int(seed[0]))
        losses.append(stepper(batch, _rate(recipe, step)).clone())
        on_step(step + 1)
        if (step + 1) % CURVE_STEPS == 0 or _validates(recipe, step + 1):
            loss = processes.gather(torch.stack(losses)).mean().item()
            if not np.isfinite(loss):
                raise ModelError(
                    f"the loss is not finite by step {step + 1}; what was saved before is "
                    "untouched. Try a lower learning_rate"
                )
            yield step + 1, loss
            losses = []


def _validates(recipe: Recipe, step: int) -> bool:
    return step % recipe.validate_every == 0 or step == recipe.steps


def train_for(
    seconds: float,
    network: Any,
    recipe: Recipe,
    measured: Mapping[str, Measured],
    where: torch.device,
    workers: int,
) -> Iterator[float]:
    """Train a `realtime` network in place, on a schedule set by the clock.

    It yields the share of the time that is gone at each step, of at most `recipe.steps`.
    """
    task = RealtimeTask(recipe, max(workers, 1), network, measured)
    stepper, batches = _begin(network, task, range(recipe.steps), where, workers)
    started, share = time.monotonic(), 0.0
    for step, batch in enumerate(batches, 1):
        stepper(batch, recipe.learning_rate * _schedule(int(1000 * share), 1000))
        share = min(max((time.monotonic() - started) / seconds, step / recipe.steps), 1)
        yield share
        if share == 1:
            return


def _begin(
    network: Any, task: Task, steps: range, where: torch.device, workers: int
) -> tuple[Stepper, Iterator[list[Tensor]]]:
    """Start the loaders of these steps' batches, and move the network to its device."""
    cuda, echo = where.type == "cuda", task.recipe.echo
    _freeze(network, task.recipe.tune)
    cv2.setNumThreads(0)  # its pool does not survive the loader's fork
    task.slots = processes.slots(task.recipe.batch)
    example = task[0]  # also compiles the kernels once, before the fork
    # A resumed run makes again the earlier batches that are still to be repeated.
    first = max(steps.start // echo - ECHO_LAG * (echo - 1), 0)
    loader = iter(
        DataLoader(
            task,
            None,
            sampler=range(first, -(-steps.stop // echo)),
            num_workers=workers,
            pin_memory=cuda,
            multiprocessing_context="fork" if workers else None,
        )
    )
    if cuda:
        torch.cuda.set_device(where.index or 0)
        torch.backends.cudnn.benchmark = True
    network.to(where, memory_format=torch.channels_last)
    batches = islice(_echoed(loader, echo, where), steps.start - first * echo, None)
    return Stepper(network, task, example), batches


def _freeze(network: Any, tune: tuple[str, ...]) -> None:
    parameters = dict(network.named_parameters())
    for prefix in tune:
        if not any(name.startswith(prefix) for name in parameters):
            parts = ", ".join(dict.fromkeys(name.split(".")[0] for name in parameters))
            raise InputError(f"tune names {prefix!r}, but the network's parts are {parts}")
    for name, value in parameters.items():
        if tune and not name.startswith(tune):
            value.requires_grad_(False)


def _echoed(loader: Iterator[Any], times: int, device: torch.device) -> Iterator[list[Tensor]]:
    """Each batch `times` over, the repeats far enough apart to count almost as new ones."""
    recent: deque[list[Tensor]] = deque(maxlen=1 + ECHO_LAG * (times - 1))
    for batch in loader:
        recent.append([value.to(device, non_blocking=True) for value in batch])
        for repeat in range(times):
            yield recent[max(len(recent) - 1 - ECHO_LAG * repeat, 0)]


def _rate(recipe: Recipe, step: int) -> float:
    return recipe.learning_rate * _schedule(step, recipe.steps)


def _schedule(step: int, steps: int) -> float:
    """Warm up, hold, then fall linearly to zero over the last 70%."""
    return min((step + 1) / min(200, steps / 10), 1, (steps - step) / (0.7 * steps))


def _new_network(recipe: Recipe, start_from: str | None) -> Any:
    """A recipe that names its network may vary the starting one; the shared tensors carry over."""
    if not start_from:
        if recipe.tune:
            raise InputError("a recipe with tune keeps most weights as they are; give --start-from")
        try:
            return build_network(recipe.network or "realtime", recipe.architecture)
        except (TypeError, ValueError, IndexError) as error:
            raise InputError(f"the recipe's architecture is not valid: {error}") from error
    start = read_checkpoint(start_from)
    if not recipe.network:
        return start.network()
    try:
        network = build_network(recipe.network, start.architecture | recipe.architecture)
        network.load_state_dict(start.network().state_dict(), strict=False)
    except (TypeError, ValueError, IndexError, RuntimeError) as error:
        raise InputError(
            f"the {start.name} weights in {start.path} do not fit the recipe's {recipe.network}: "
            + " ".join(str(error).splitlines()[:2])
        ) from error
    return network
