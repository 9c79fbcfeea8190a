"""The frames that are timed."""

import re
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from depth_completion_ros.completer import MAX_PIXELS
from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation.protocol import default_pattern, sparse_input
from depth_completion_ros.sampling.sensors import beams
from depth_completion_ros.training import scenes
from depth_completion_ros.training.datasets import open_dataset
from depth_completion_ros.training.folders import Frame
from depth_completion_ros.training.scene import cut_textures

MAX_FRAMES = 12


@dataclass(frozen=True)
class Case:
    """The arguments of one call, and the true depth where that is known."""

    rgb: np.ndarray
    sparse: np.ndarray
    K: np.ndarray
    truth: np.ndarray | None = None

    @property
    def size(self) -> str:
        """Such as 640x480."""
        return "{1}x{0}".format(*self.sparse.shape)

    def resized(self, size: str) -> "Case":
        """The same view and samples in an image of `size`."""
        sides = re.fullmatch(r"([1-9]\d*)[xX×]([1-9]\d*)", size.strip())
        if not sides or int(sides[1]) * int(sides[2]) > MAX_PIXELS:
            raise InputError(f"a size is WIDTHxHEIGHT, of up to {MAX_PIXELS} pixels; not {size!r}")
        width, height = int(sides[1]), int(sides[2])
        if (height, width) == self.sparse.shape:
            return self
        down, across = np.divide((height, width), self.sparse.shape)
        v, u = np.nonzero(self.sparse)
        sparse = np.zeros((height, width), np.float32)
        sparse[(v * down).astype(int), (u * across).astype(int)] = self.sparse[v, u]
        return Case(cv2.resize(self.rgb, (width, height)), sparse, self.K * [[across], [down], [1]])


def load_cases(folder: Path | None, pattern: str) -> list[Case]:
    """Frames spread over a data set, or generated streets under a 64-beam LiDAR."""
    if folder:
        source = open_dataset(folder)
        names = source.names[:: -(-len(source.names) // MAX_FRAMES)]
        frames = {name: source.read(name) for name in names}
        pattern = pattern or default_pattern(source)
    else:
        rng, textures, frames = np.random.default_rng(0), cut_textures([], 16), {}
        for name in "abcd":
            street = scenes.street(rng, textures).photograph()
            assert street.depth is not None
            depth = np.nan_to_num(street.depth, posinf=0)
            frames[name] = Frame(street.rgb, street.K, depth, beams(depth, street.K, 64, rng))
    return [
        Case(frame.rgb, sparse_input(frame, name, pattern or "beams:64"), frame.K, frame.depth)
        for name, frame in frames.items()
    ]
