"""Crops to train on, each with a sensor of its own."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Protocol

import cv2
import numpy as np

from depth_completion_ros.errors import InputError
from depth_completion_ros.training import augment, scenes
from depth_completion_ros.training.augment import View
from depth_completion_ros.training.folders import Frame
from depth_completion_ros.training.inputs import close_gaps, draw_samples, plain_samples
from depth_completion_ros.training.recipe import Recipe
from depth_completion_ros.training.scene import cut_textures

SCENE_POOL, STEPS_A_SCENE = 48, 3
"""A loader draws from its latest so many scenes of each kind, and renders one more so often."""
KEPT_FRAMES, TEXTURE_FRAMES = 1200, 200


class Measured(Protocol):
    """A source whose samples are those of a real rig, and so are not drawn."""

    @property
    def images(self) -> list[np.ndarray]:
        """Its photographs."""

    def example(
        self, size: tuple[int, int], rng: np.random.Generator
    ) -> tuple[View, np.ndarray, float]:
        """As `Batches.example`, with a crop of `size`."""


class Batches:
    """Each crop depends only on the recipe, the step, `lanes` and the generator given."""

    def __init__(
        self, recipe: Recipe, lanes: int, measured: Mapping[str, Measured] | None = None
    ) -> None:
        """`lanes` is the number of processes that take the steps in turn."""
        self._recipe, self._lanes, self._measured = recipe, lanes, measured or {}
        self._sources = {}
        for source in recipe.sources:
            if source.name not in (*scenes.SCENES, *self._measured):
                frames = recipe.open(source)
                self._sources[source.name] = frames, source.split(frames.names)[0], source.outdoor
        self._frame = lru_cache(KEPT_FRAMES)(self._read)
        self._scene = lru_cache(len(scenes.SCENES) * 2 * SCENE_POOL)(self._render)
        listed = [(key, name) for key, (_, names, _) in self._sources.items() for name in names]
        photographs = [self._frame(*at).rgb for at in listed[:: 1 + len(listed) // TEXTURE_FRAMES]]
        photographs += [rgb for source in self._measured.values() for rgb in source.images]
        self._textures = cut_textures(photographs)

    def _read(self, source: str, name: str) -> View:
        frames, _, outdoor = self._sources[source]
        return replace(_view(frames.read(name), outdoor), name=name)

    def _render(self, kind: str, number: int) -> View:
        rng = np.random.default_rng([self._recipe.seed, number, len(kind)])
        frame = scenes.SCENES[kind](rng, self._textures).photograph()
        # What lies past the sensor's range has no more evidence than the sky.
        depth = np.asarray(frame.depth)
        depth = np.where(depth, depth, np.float32(np.inf))
        return View(frame.rgb, frame.K, depth, surface=depth, outdoor=kind == "streets", exact=True)

    def _draw(self, name: str, step: int, rng: np.random.Generator) -> View:
        if name in scenes.SCENES:
            turn, lane = divmod(step, self._lanes)
            number = turn // STEPS_A_SCENE + int(rng.integers(SCENE_POOL))
            return self._scene(name, number * self._lanes + lane)
        names = self._sources[name][1]
        return self._frame(name, names[rng.integers(len(names))])

    def _richest(
        self, name: str, step: int, rng: np.random.Generator, choices: int, zoom: float | None
    ) -> tuple[View, View]:
        """Of so many crops, the one with the most edges, and its whole frame."""
        wholes = [self._draw(name, step, rng) for _ in range(choices)]
        pairs = [(augment.crop(w, self._recipe.crop, rng, zoom), w) for w in wholes]
        return max(pairs, key=lambda pair: _edges(np.asarray(pair[0].depth)))

    def example(
        self, name: str, step: int, rng: np.random.Generator, choices: int = 1
    ) -> tuple[View, np.ndarray, float]:
        """A crop from the named source, its sparse depth, and its frame's mean depth.

        Nearly all error lies along edges, so the crop is the richest in them of `choices`.
        """
        if name in self._measured:
            return self._measured[name].example(self._recipe.crop, rng)
        for _ in range(1000):
            view, whole = self._richest(name, step, rng, choices, None)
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
        self,
        name: str,
        step: int,
        rng: np.random.Generator,
        choices: int = 2,
        sparser: float = 0,
        zoom: float = 1,
    ) -> tuple[View, np.ndarray, float]:
        """As `example`, but undistorted, and with `plain_samples`.

        A new network learns to use the image several times sooner from these.
        """
        view, whole = self._richest(name, step, rng, choices, zoom)
        sparse = plain_samples(np.nan_to_num(np.asarray(view.depth), posinf=0), rng, sparser, zoom)
        if sparse.any() and (mean_m := _mean_depth(whole)):
            return view, sparse, mean_m
        return self.example(name, step, rng)


def _mean_depth(view: View) -> float:
    """0 if the view has no truth."""
    known = np.asarray(view.depth)[::3, ::7]
    known = known[(known > 0) & (known < np.inf)]
    return float(known.mean()) if len(known) else 0.0


def _edges(depth: np.ndarray) -> float:
    """The sum of the squared ranges of the truth in small windows."""
    known, window = (depth > 0) & (depth < np.inf), np.ones((5, 5), np.uint8)
    far = cv2.dilate(np.where(known, depth, np.float32(0)), window)[::4, ::4]
    near = cv2.erode(np.where(known, depth, np.float32(np.inf)), window)[::4, ::4]
    return float(np.square((far - near).clip(0)).sum())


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
    return View(frame.rgb, frame.K, truth, frame.lidar, surface=surface, outdoor=outdoor)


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
