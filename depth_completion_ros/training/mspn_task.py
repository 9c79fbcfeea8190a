"""Train MSPN: each crop has its own number of samples, or of beams."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from depth_completion_ros.errors import InputError
from depth_completion_ros.networks.monocular.maps import read_map
from depth_completion_ros.networks.mspn import Mspn
from depth_completion_ros.networks.mspn.inputs import CONTEXT
from depth_completion_ros.sampling import patterns, sensors
from depth_completion_ros.training.augment import recolour
from depth_completion_ros.training.folders import Frame
from depth_completion_ros.training.monocular_task import cut, scale_invariant
from depth_completion_ros.training.recipe import Recipe, Source
from depth_completion_ros.training.tasks import Task

CANDIDATES = 12
"""The places in a frame that a crop is chosen from."""


@dataclass(frozen=True)
class Options:
    """The recipe's `options`."""

    samples: Sequence[int] = (10, 50, 200, 500, 1000)
    """Indoors, a crop's frame has one of these numbers of samples, within a factor of 1.5."""
    beams: Sequence[int] = (4, 8, 16, 32, 64)
    """Outdoors, it has one of these numbers of beams."""
    focus: bool = True
    """Draw crops in proportion to the first estimate's RMSE in them, and divide L2 by that."""
    crops: int = 1
    """Crops from each of the batch's frames, whose alignment costs as much as a small crop."""
    maps: str = ""
    """A folder in the data folder with SOURCE/NAME.npy; else all maps are made, and held."""

    def __post_init__(self) -> None:
        counts = *self.samples, *self.beams, self.crops
        if not (self.samples and self.beams and all(isinstance(n, int) and n > 0 for n in counts)):
            raise InputError("samples, beams and crops must be whole and positive")


class MspnTask(Task):
    """The loss is L1 + L2 in metres indoors, and scale-invariant outdoors."""

    def __init__(self, recipe: Recipe, lanes: int, network: Mspn) -> None:
        super().__init__(recipe, lanes, network)
        self._options, self._network = Options(**recipe.options), network
        self._data = {source.name: recipe.open(source) for source in recipe.sources}
        self._names = {s.name: s.split(self._data[s.name].names)[0] for s in recipe.sources}
        self._maps: dict[tuple[str, str], np.ndarray] = {}
        network.open_monocular("")
        if network.uses_monocular and not self._options.maps:
            head = network.estimator.head
            for source, names in self._names.items():
                for index, name in enumerate(names):
                    run = partial(head.metres, member=head.unseen_by(index)) if head else None
                    rgb = self._data[source].read(name).rgb
                    self._maps[source, name] = (run or network.estimator)(rgb)

    def example(
        self, source: Source, step: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        names = self._names[source.name]
        for _ in range(100):
            name = names[rng.integers(len(names))]
            if (frame := self._data[source.name].read(name)).depth is None:
                break
            truth = np.nan_to_num(frame.depth, posinf=0)
            sparse = self._samples(frame, truth, source.outdoor, rng)
            if not sparse.any():
                continue
            prior = self._maps.get((source.name, name))
            if self._options.maps and self._network.uses_monocular:
                folder = self.recipe.data / self._options.maps / source.name
                prior = read_map(folder, name, truth.shape)
            first = self._network.first_estimate(frame.rgb, sparse, prior)
            images = [frame.rgb, sparse, first, truth]
            if rng.random() < 0.5:
                images = [cv2.flip(each, 1) for each in images]
            crops = [self._crop(images, source.outdoor, rng) for _ in range(self._options.crops)]
            return tuple(map(np.stack, zip(*crops, strict=True)))
        raise InputError(f"the frames of {source.name} have no depth to train on")

    def _crop(
        self, images: list[np.ndarray], outdoor: bool, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        (rgb, sparse, first, truth), size = images, np.array(self.recipe.crop)
        corner, rmse_m = self._place(sparse, (first - truth) * (truth > 0), size, rng)
        start = np.maximum(corner - CONTEXT, 0)
        part = tuple(map(slice, start, corner + size + CONTEXT))
        rgb = recolour(rgb[part], rng) if rng.random() < 0.3 else rgb[part]
        *inputs, unit_m, steps = self._network.prepare(rgb, sparse, first, part)
        return (
            *(cut(each, corner - start, size) for each in inputs),
            unit_m,
            steps,
            cut(truth, corner, size),
            np.array(rmse_m if self._options.focus else 1, np.float32),
            np.array(outdoor),
        )

    def _samples(
        self, frame: Frame, truth: np.ndarray, outdoor: bool, rng: np.random.Generator
    ) -> np.ndarray:
        if not outdoor:
            count = round(rng.choice(self._options.samples) * 1.5 ** rng.uniform(-1, 1))
            return truth * patterns.random(truth > 0, count, rng)
        scan = sensors.beams(truth, frame.K, 64, rng) if frame.lidar is None else frame.lidar
        every = 64 / rng.choice(self._options.beams)
        return sensors.thin_beams(scan, frame.K, every, rng.uniform(0, every))

    def _place(
        self, sparse: np.ndarray, error: np.ndarray, size: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """The corner of a crop that holds a sample, and the RMS of `error` in that crop."""
        held = rng.choice(np.argwhere(sparse > 0), CANDIDATES) - rng.integers(
            size, size=(CANDIDATES, 2)
        )
        corners = held.clip(0, np.maximum(sparse.shape - size, 0))
        rmse_m = (
            np.array([np.sqrt(np.square(cut(error, at, size)).mean()) for at in corners]) + 0.01
        )
        pick = rng.choice(CANDIDATES, p=rmse_m / rmse_m.sum()) if self._options.focus else 0
        return corners[pick], rmse_m[pick]

    def loss(self, network: Mspn, batch: tuple[Tensor, ...]) -> Tensor:
        *arguments, truth, rmse_m, outdoor = (each.flatten(0, 1) for each in batch)
        depth, known = network(*arguments), (truth > 0).float()
        error = (depth - truth) * known
        sums = error.abs().sum((1, 2)) + error.square().sum((1, 2)) / rmse_m
        losses = sums / known.sum((1, 2)).clamp(min=1)
        if outdoor.any():
            log_error = (depth.clamp(min=1e-3) / truth.clamp(min=1e-3)).log() * known
            losses = torch.where(outdoor, 10 * scale_invariant(log_error, known), losses)
        return losses.mean()
