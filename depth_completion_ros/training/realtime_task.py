"""How `realtime` is trained."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from depth_completion_ros.errors import InputError
from depth_completion_ros.networks.inputs import network_inputs
from depth_completion_ros.networks.neighbours import CELL, find_neighbours
from depth_completion_ros.networks.rescale import ZOOM
from depth_completion_ros.training import augment, processes
from depth_completion_ros.training.examples import Batches, Measured
from depth_completion_ros.training.losses import loss
from depth_completion_ros.training.recipe import Recipe, Source
from depth_completion_ros.training.tasks import Task
from depth_completion_ros.training.teacher import Teacher

TEACHER_WEIGHT = 0.02


@dataclass(frozen=True)
class Options:
    """The recipe's `options`."""

    choices: dict[str, int] = field(default_factory=dict)
    """By source: each crop is the richest in edges of so many."""
    sparser: float = 0.0
    """The share of the plain crops whose density is drawn from a wide range."""
    zoomed: float = 0.0
    """The share of the plain crops that are enlarged, as a small image is for completing."""
    teacher: list[str] = field(default_factory=list)
    """The sources on whose frames it also mimics DINOv2, which is then downloaded."""

    def __post_init__(self) -> None:
        counts = self.choices.values() if isinstance(self.choices, dict) else [0]
        if not all(isinstance(count, int) and count > 0 for count in counts):
            raise InputError("the option choices must give sources whole, positive numbers")
        if not (0 <= self.sparser <= 1 and 0 <= self.zoomed <= 1):
            raise InputError("the options sparser and zoomed must be 0 to 1")
        if not isinstance(self.teacher, list):
            raise InputError("the option teacher must be a list of sources")


class RealtimeTask(Task):
    """Depth, its expected error and the sky."""

    capturable = True

    def __init__(
        self,
        recipe: Recipe,
        lanes: int,
        network: Any,
        measured: Mapping[str, Measured] | None = None,
    ) -> None:
        super().__init__(recipe, lanes, network)
        self._options, self._architecture = Options(**recipe.options), network.architecture
        self.crops = Batches(recipe, lanes, measured)
        network.head.register_forward_pre_hook(_clip_crops)
        self._teacher, self._coarse = None, torch.zeros(())
        if self._options.teacher:
            if not self._architecture["mimic"]:
                raise InputError("a teacher needs `mimic` in the architecture")
            self._teacher = Teacher(recipe, self._options.teacher, self._architecture["mimic"])
            network.up[1][0].register_forward_hook(self._keep_coarse)

    def _keep_coarse(self, _block: object, _inputs: object, state: Tensor) -> None:
        self._coarse = state

    def example(
        self, source: Source, step: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """The network's inputs, `loss`'s truth and unit, and any teacher's targets."""
        choices = self._options.choices.get(source.name, 1)
        if rng.random() < source.plain:
            zoomed = self._options.zoomed and rng.random() < self._options.zoomed
            sparser, zoom = (0.0, ZOOM) if zoomed else (self._options.sparser, 1.0)
            drawn = self.crops.plain(source.name, step, rng, max(choices, 2), sparser, zoom)
        else:
            drawn = self.crops.example(source.name, step, rng, choices)
        view, sparse, mean_m = drawn
        v, u = np.divmod(np.flatnonzero(sparse > 0), sparse.shape[1])
        neighbours = find_neighbours(u, v, sparse[v, u], sparse.shape)
        rgb = augment.recolour(view.rgb, rng)
        inputs = network_inputs(self._architecture, rgb, neighbours, view.K)
        _, rows, columns = neighbours.index.shape
        truth = np.asarray(view.depth).reshape(rows, CELL, columns, CELL).transpose(1, 3, 0, 2)
        truth = truth.reshape(-1, rows, columns) / np.float32(neighbours.scale_m)
        targets = [self._teacher.targets(source.name, view)] if self._teacher else []
        return *inputs, truth, np.array(mean_m / neighbours.scale_m, "f4"), *targets

    def loss(self, network: Any, batch: tuple[Tensor, ...]) -> Tensor:
        cells, nodes, truth, unit, *taught = batch
        prediction = network(cells, nodes)
        with torch.autocast(truth.device.type, enabled=False):
            total = loss(prediction, truth.contiguous(memory_format=torch.channels_last), unit)
            for targets in taught:
                miss = (network.mimic(self._coarse.float()) - targets) * (targets != 0)
                total = total + TEACHER_WEIGHT * miss.square().mean()
        return total


def _clip_crops(_head: object, inputs: tuple[Tensor, ...]) -> None:
    """Hold the gradient that each crop sends into the network to the median of its batch.

    A far edge outdoors sends ten times that of a room, and a few such crops would drown the rest.
    """

    def clip(gradient: Tensor) -> Tensor:
        # Pooled, since it is errors that agree over a region that move the weights.
        sizes = functional.avg_pool2d(gradient.float(), 4).flatten(1).norm(dim=1) + 1e-12
        everyone = processes.gather(sizes)
        shares = (everyone.sort().values[len(everyone) // 2] / sizes).clamp(max=1)
        return gradient * shares.to(gradient.dtype)[:, None, None, None]

    if inputs[0].requires_grad:
        inputs[0].register_hook(clip)
