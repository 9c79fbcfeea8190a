"""One step of training, and the state that it changes."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from depth_completion_ros.training import processes
from depth_completion_ros.training.optimiser import Optimiser
from depth_completion_ros.training.tasks import Task


class _Objective(nn.Module):
    """A task's loss as a `forward`, which is what DDP can wrap."""

    def __init__(self, network: nn.Module, task: Task) -> None:
        super().__init__()
        self.network, self._task = network, task

    def forward(self, *batch: Tensor) -> Tensor:
        return self._task.loss(self.network, batch)


class Stepper:
    """On one GPU a capturable step is a CUDA graph, which saves launching its small kernels."""

    def __init__(self, network: Any, task: Task, example: tuple[Tensor, ...]) -> None:
        recipe = task.recipe
        self._network = network.train()
        self._device = next(network.parameters()).device
        cuda = self._device.type == "cuda"
        # bfloat16 has the range of float32, so its gradients need no scaling.
        native = cuda and torch.cuda.get_device_capability(self._device)[0] >= 8
        self._mixed = native if recipe.mixed_precision is None else recipe.mixed_precision
        self._optimiser = Optimiser(network, recipe.weight_decay, recipe.optimiser, self._mixed)
        self._objective: nn.Module = _Objective(network, task)
        self._graph = None
        if processes.count() > 1:
            self._objective = DistributedDataParallel(self._objective, find_unused_parameters=True)
        elif cuda and task.capturable:
            self._batch = [value.to(self._device, copy=True) for value in example]
            before = {name: value.clone() for name, value in self.state().items()}
            stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                for _ in range(3):
                    self._run(self._batch)
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._loss = self._run(self._batch)
            self.restore(before)  # the warm-up that a capture needs is no part of the training

    def _run(self, batch: list[Tensor]) -> Tensor:
        self._network.zero_grad()
        with torch.autocast(self._device.type, torch.bfloat16, self._mixed, cache_enabled=False):
            value = self._objective(*batch)
        value.backward()
        self._optimiser.step()
        return value.detach()

    def __call__(self, batch: list[Tensor], rate: float) -> Tensor:
        """Learn from `batch`; the loss returned is overwritten by the next call."""
        self._optimiser.rate.fill_(rate)
        if self._graph is None:
            return self._run(batch)
        for held, value in zip(self._batch, batch, strict=True):
            held.copy_(value, non_blocking=True)
        self._graph.replay()
        return self._loss

    def state(self) -> dict[str, Tensor]:
        """The live tensors of the network and the optimiser."""
        return self._network.state_dict() | self._optimiser.state

    def restore(self, state: dict[str, Tensor]) -> None:
        """Go back to a copy of `state()`."""
        for name, value in self.state().items():
            value.copy_(state[name])
