"""Train the monocular heads on the backbone's features, which are computed once."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from depth_completion_ros.errors import InputError
from depth_completion_ros.networks.monocular.head import PATCH, Monocular
from depth_completion_ros.training.recipe import Recipe, Source
from depth_completion_ros.training.tasks import Task

DROPOUT = 0.15
"""The share of the features' channels that a crop lacks."""


class MonocularTask(Task):
    """The recipe's `crop` is in the head's pixels, 8 to a token. All frames are held in memory."""

    def __init__(self, recipe: Recipe, lanes: int, network: Monocular) -> None:
        super().__init__(recipe, lanes, network)
        if recipe.options:
            raise InputError(f"the network monocular has no options: {', '.join(recipe.options)}")
        self._members = len(network.members)
        self._frames: dict[str, list[tuple]] = {}
        for source in recipe.sources:
            data, frames = recipe.open(source), self._frames.setdefault(source.name, [])
            for index, name in enumerate(source.split(data.names)[0]):
                if (frame := data.read(name)).depth is None:
                    raise InputError(f"{name} of {source.name} has no depth to train on")
                tokens, mean, image = (each.cpu().numpy() for each in network.inputs(frame.rgb))
                truth = _resized(frame.depth, image.shape[:2])
                frames.append((tokens, mean, image, truth, network.unseen_by(index)))

    def example(
        self, source: Source, step: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        frames = self._frames[source.name]
        tokens, mean, image, truth, unseen_by = frames[rng.integers(len(frames))]
        member = (unseen_by + rng.integers(1, max(self._members, 2))) % self._members
        size = np.array(self.recipe.crop) // PATCH
        corner = rng.integers(np.maximum(tokens.shape[:2] - size, 0) + 1)
        kept = (rng.random(len(mean), np.float32) > DROPOUT) / np.float32(1 - DROPOUT)
        return (
            cut(tokens, corner, size),
            kept,
            mean * kept,
            cut(image, corner * PATCH, size * PATCH),
            cut(truth, corner * PATCH, size * PATCH),
            np.array(member),
        )

    def loss(self, network: Monocular, batch: tuple[Tensor, ...]) -> Tensor:
        total = batch[1].new_zeros(())
        for member in batch[-1].unique().tolist():
            tokens, kept, mean, image, truth, _ = (each[batch[-1] == member] for each in batch)
            log_depth = network.members[member](
                tokens.float().mul_(kept[:, None, None]), mean, image
            )
            known = (truth > 0).float()
            error = (log_depth - truth.clamp(min=1e-3).log()) * known
            total = total + (scale_invariant(error, known) + 3 * _local(error, known, truth)).sum()
        return total / len(batch[-1])


def scale_invariant(error: Tensor, known: Tensor) -> Tensor:
    """Each crop's sqrt(mean e^2 - 0.85 (mean e)^2), for a log error e that is 0 unless `known`."""
    count = known.sum((1, 2)).clamp(min=1)
    mean, square = error.sum((1, 2)) / count, error.square().sum((1, 2)) / count
    return (square - 0.85 * mean.square() + 1e-8).sqrt()


def _local(error: Tensor, known: Tensor, truth: Tensor) -> Tensor:
    """The error that samples cannot take away: the RMS of its departure from the local mean."""
    sums = functional.avg_pool2d(torch.stack([error, known], 1), 4)
    sums = functional.avg_pool2d(sums, 5, 1, 2)
    smooth = functional.interpolate(
        sums[:, :1] / (sums[:, 1:] + 1e-6), scale_factor=4, mode="bilinear"
    )
    # Depth is scored in metres, so far pixels count for more.
    squares = ((error - smooth[:, 0]) * truth).square().sum((1, 2))
    return (squares / (truth.square().sum((1, 2)) + 1e-6) + 1e-8).sqrt()


def _resized(depth: np.ndarray, shape: tuple) -> np.ndarray:
    """The mean of the truth within each new pixel, or 0."""
    known = (depth > 0) & (depth < np.inf)
    total, share = (
        cv2.resize(each, shape[::-1], interpolation=cv2.INTER_AREA)
        for each in (np.where(known, depth, np.float32(0)), known.astype(np.float32))
    )
    return np.divide(total, share, out=np.zeros_like(total), where=share > 0.01)


def cut(image: np.ndarray, corner: np.ndarray, size: np.ndarray) -> np.ndarray:
    """`size` rows and columns from `corner`, with zeros where they pass the image's far sides."""
    part = image[corner[0] : corner[0] + size[0], corner[1] : corner[1] + size[1]]
    whole = np.zeros((*size, *image.shape[2:]), image.dtype)
    whole[: part.shape[0], : part.shape[1]] = part
    return whole
