"""What a network brings to the trainer: its examples and its loss."""

from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from depth_completion_ros.errors import InputError
from depth_completion_ros.networks.checkpoint import network_name
from depth_completion_ros.training.examples import Batches
from depth_completion_ros.training.recipe import Recipe, Source

TASKS = {
    "realtime": "realtime_task.RealtimeTask",
    "gnn": "gnn_task.GnnTask",
    "gnn-baseline": "gnn_task.GnnTask",
    "mspn": "mspn_task.MspnTask",
    "monocular": "monocular_task.MonocularTask",
}
"""Each network's class in this folder."""


class Task(Dataset):
    """Indexed by step, it gives this process's share of that step's batch."""

    capturable = False
    """Whether a step can be a CUDA graph: it has fixed shapes, and never waits for the CPU."""
    slots: range
    """The crops of each batch that this process makes."""

    def __init__(self, recipe: Recipe, lanes: int, network: Any) -> None:
        """`lanes` is the number of loaders that take the steps in turn."""
        self.recipe, self.lanes, self.slots = recipe, lanes, range(recipe.batch)

    @cached_property
    def crops(self) -> Batches:
        """Crops of the recipe's sources, each with samples."""
        return Batches(self.recipe, self.lanes)

    def example(
        self, source: Source, step: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """One crop's arrays, always of the same shapes. All chance must come from `rng`."""
        raise NotImplementedError

    def loss(self, network: Any, batch: tuple[Tensor, ...]) -> Tensor:
        """The mean over the crops of a value that depends on that crop alone."""
        raise NotImplementedError

    def __getitem__(self, step: int) -> tuple[Tensor, ...]:
        recipe, examples = self.recipe, []
        # Evenly spaced draws, so that every batch holds the sources in their shares.
        shares = np.cumsum([source.share for source in recipe.sources])
        phase = np.random.default_rng([recipe.seed, step]).random()
        for slot in self.slots:
            source = np.searchsorted(shares, (slot + phase) / recipe.batch * shares[-1])
            rng = np.random.default_rng([recipe.seed, step, 1 + slot])
            examples.append(self.example(recipe.sources[source], step, rng))
        return tuple(torch.from_numpy(np.stack(arrays)) for arrays in zip(*examples, strict=True))


def open_task(recipe: Recipe, lanes: int, network: Any) -> Task:
    """The task that trains `network`."""
    module, kind = TASKS[network_name(network)].split(".")
    try:
        return getattr(import_module(f"{__package__}.{module}"), kind)(recipe, lanes, network)
    except TypeError as error:
        if not recipe.options:
            raise
        raise InputError(f"the recipe's options are not valid: {error}") from error
