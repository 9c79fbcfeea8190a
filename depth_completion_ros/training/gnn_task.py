"""How `gnn` and `gnn-baseline` are trained."""

from typing import Any

import numpy as np
from torch import Tensor

from depth_completion_ros.errors import InputError
from depth_completion_ros.networks.gnn import encode
from depth_completion_ros.training import augment
from depth_completion_ros.training.recipe import Recipe, Source
from depth_completion_ros.training.tasks import Task

FIRST_STAGE = 0.25
"""The weight of the baseline's output in `gnn`. It places the nodes, which passes no gradient."""


class GnnTask(Task):
    """Mean squared error, of depth in per cent of its frame's mean."""

    def __init__(self, recipe: Recipe, lanes: int, network: Any) -> None:
        super().__init__(recipe, lanes, network)
        if recipe.options:
            raise InputError(f"this network takes no options, so not {recipe.options}")

    def example(
        self, source: Source, step: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        draw = self.crops.plain if rng.random() < source.plain else self.crops.example
        view, sparse, mean_m = draw(source.name, step, rng)
        inputs, scale_m = encode(augment.recolour(view.rgb, rng), sparse, view.K)
        truth = np.nan_to_num(np.asarray(view.depth)[None] / np.float32(scale_m), posinf=0)
        weight = (100 * scale_m / mean_m) ** 2 / max(int(np.count_nonzero(truth)), 100)
        return *inputs, truth, np.array(weight, np.float32)

    def loss(self, network: Any, batch: tuple[Tensor, ...]) -> Tensor:
        *inputs, truth, weight = batch
        *earlier, result = (
            (((depth - truth) * (truth > 0)).square().sum((1, 2, 3)) * weight).mean()
            for depth in network(*inputs)
        )
        return result + FIRST_STAGE * sum(earlier)
