"""Batches for the trainer: every source in every batch, each crop with a sensor of its own."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, Protocol

import cv2
import numpy as np
import torch
from torch.utils.data import Dataset

from depth_completion_ros.errors import InputError
from depth_completion_ros.networks import features
from depth_completion_ros.networks.neighbours import CELL, find_neighbours
from depth_completion_ros.training import augment, scenes
from depth_completion_ros.training.augment import View
from depth_completion_ros.training.folders import Frame, FrameFolder
from depth_completion_ros.training.inputs import close_gaps, draw_samples, plain_samples
from depth_completion_ros.training.recipe import Recipe
from depth_completion_ros.training.scene import cut_textures

SCENE_POOL = 48
"""A loader draws from its latest so many scenes of each kind, and renders one more a batch."""


class Batch(NamedTuple):
    """B x channels x rows x columns of cells. Depths are in units of the samples' median."""

    features: torch.Tensor
    nodes: torch.Tensor
    truth: torch.Tensor
    """As `Prediction.depth`; 0 is unknown and infinity is sky."""
    unit: torch.Tensor
    """B: the mean depth of the whole frame, which the crop's errors are measured against."""


class Measured(Protocol):
    """A source whose samples are those of a real rig, and so are not drawn."""

    @property
    def images(self) -> list[np.ndarray]:
        """Its photographs."""

    def example(
        self, size: tuple[int, int], rng: np.random.Generator
    ) -> tuple[View, np.ndarray, float]:
        """As `Batches.example`, with a crop of `size`."""


class Batches(Dataset):
    """The batch of each step, which depends only on the recipe, the step and `lanes`."""

    def __init__(
        self, recipe: Recipe, lanes: int, measured: Mapping[str, Measured] | None = None
    ) -> None:
        """`lanes` is the number of processes that take the steps in turn."""
        self._recipe, self._lanes, self._measured = recipe, lanes, measured or {}
        self._views: dict[str, list[View]] = {}
        for source in recipe.sources:
            if source.name not in (*scenes.SCENES, *self._measured):
                folder = FrameFolder(recipe.data / source.name)
                names = source.split(folder.names)[0]
                self._views[source.name] = [_view(folder.read(n), source.outdoor) for n in names]
        photographs = [view.rgb for views in self._views.values() for view in views]
        photographs += [rgb for source in self._measured.values() for rgb in source.images]
        self._textures = cut_textures(photographs)
        self._scene = lru_cache(len(scenes.SCENES) * 2 * SCENE_POOL)(self._render)

    def _render(self, kind: str, number: int) -> View:
        rng = np.random.default_rng([self._recipe.seed, number, len(kind)])
        frame = scenes.SCENES[kind](rng, self._textures).photograph()
        return View(frame.rgb, frame.K, frame.depth, None, frame.depth, kind == "streets")

    def _draw(self, name: str, step: int, rng: np.random.Generator) -> View:
        if name in scenes.SCENES:
            return self._scene(name, step + self._lanes * int(rng.integers(SCENE_POOL)))
        return self._views[name][rng.integers(len(self._views[name]))]

    def example(
        self, name: str, step: int, rng: np.random.Generator
    ) -> tuple[View, np.ndarray, float]:
        """A crop from the named source, its sparse depth, and its frame's mean depth."""
        if name in self._measured:
            return self._measured[name].example(self._recipe.crop, rng)
        for _ in range(1000):
            whole = self._draw(name, step, rng)
            view = augment.crop(whole, self._recipe.crop, rng)
            if not view.outdoor and view.surface is view.depth and view.lidar is None:
                if rng.random() < self._recipe.paste:
                    other = augment.crop(self._draw(name, step, rng), self._recipe.crop, rng)
                    view = augment.paste(view, other, rng)
                if rng.random() < 0.5:
                    view = augment.reshape(view, rng)
            sparse = draw_samples(view, rng)
            if sparse.any() and (mean_m := _mean_depth(whole)):
                return view, sparse, mean_m
        raise InputError(f"the frames of {name} have no depth to train on")

    def plain(
        self, name: str, step: int, rng: np.random.Generator
    ) -> tuple[View, np.ndarray, float]:
        """As `example`, but undistorted, rich in edges, and with exact samples of one density.

        A new network learns to use the image several times sooner from these.
        """
        wholes = [self._draw(name, step, rng) for _ in range(2)]
        views = [augment.crop(whole, self._recipe.crop, rng, resample=False) for whole in wholes]
        depths = [np.nan_to_num(np.asarray(view.depth), posinf=0) for view in views]
        pick = np.argmax([_edges(depth) for depth in depths])
        sparse = plain_samples(depths[pick], rng)
        if sparse.any() and (mean_m := _mean_depth(wholes[pick])):
            return views[pick], sparse, mean_m
        return self.example(name, step, rng)

    def __getitem__(self, step: int) -> Batch:
        recipe, rng = self._recipe, np.random.default_rng([self._recipe.seed, step])
        rows, columns = (side // CELL for side in recipe.crop)
        cells = recipe.batch, features.PIXELS, rows, columns
        batch = Batch(
            torch.empty(recipe.batch, features.FEATURES, rows, columns, dtype=torch.int8),
            torch.empty(recipe.batch, features.NODES, rows, columns),
            torch.empty(cells),
            torch.empty(recipe.batch),
        )
        shares = np.cumsum([source.share for source in recipe.sources])
        slots = (np.arange(recipe.batch) + rng.random()) / recipe.batch * shares[-1]
        for slot, source in enumerate(np.searchsorted(shares, slots)):
            draw = self.plain if rng.random() < recipe.sources[source].plain else self.example
            view, sparse, mean_m = draw(recipe.sources[source].name, step, rng)
            assert view.depth is not None
            v, u = np.divmod(np.flatnonzero(sparse > 0), sparse.shape[1])
            neighbours = find_neighbours(u, v, sparse[v, u], sparse.shape)
            inputs = features.prepare(augment.recolour(view.rgb, rng), neighbours, view.K)
            truth = view.depth.reshape(rows, CELL, columns, CELL).transpose(1, 3, 0, 2)
            batch.features.numpy()[slot], batch.nodes.numpy()[slot] = inputs.features, inputs.nodes
            batch.truth.numpy()[slot] = truth.reshape(cells[1:]) / neighbours.scale_m
            batch.unit[slot] = mean_m / neighbours.scale_m
        return batch


def _mean_depth(view: View) -> float:
    """0 if the view has no truth."""
    known = np.asarray(view.depth)[::3, ::7]
    known = known[(known > 0) & (known < np.inf)]
    return float(known.mean()) if len(known) else 0.0


def _edges(depth: np.ndarray) -> float:
    """The sum of squared steps between pixels with truth, along the rows."""
    left, right = depth[::2, :-2:2], depth[::2, 2::2]
    return float(np.square(left - right)[(left > 0) & (right > 0)].sum())


def _view(frame: Frame, outdoor: bool) -> View:
    """Give a frame its truth, its surface and, outdoors, its sky."""
    truth, surface = frame.depth, frame.depth
    if truth is None:
        assert frame.lidar is not None
        truth = _visible(frame.lidar)
    elif outdoor and truth.any():
        surface = close_gaps(truth)
    if outdoor:
        truth = np.where(_sky(frame.rgb, truth), np.float32(np.inf), truth)
    return View(frame.rgb, frame.K, truth, frame.lidar, surface, outdoor)


def _visible(scan: np.ndarray) -> np.ndarray:
    """A scan without the points that show through nearer ones around them."""
    inverse = np.divide(1, scan, out=np.zeros_like(scan), where=scan > 0)
    front = cv2.morphologyEx(inverse, cv2.MORPH_CLOSE, np.ones((9, 7), np.uint8))
    return scan * (front < 1.12 * inverse)


def _sky(rgb: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Bright, smooth, white or blue regions that touch the top and hold no depth."""
    red, _, blue = cv2.split(rgb)
    smooth = cv2.morphologyEx(blue, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < 16
    clear = (blue > 200) & (blue >= red) & smooth
    count, regions = cv2.connectedComponents(clear.view(np.uint8), connectivity=4)
    sky = np.zeros(count, bool)
    sky[regions[1]] = True
    sky &= np.bincount(regions[truth > 0], minlength=count) < 0.002 * np.bincount(regions.ravel())
    return sky[regions] & clear & (truth == 0)
