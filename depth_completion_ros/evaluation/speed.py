"""Time completion. The figure that carries between machines is the ratio to `griddata`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import cv2
import numpy as np
from scipy.interpolate import griddata
from scipy.spatial import QhullError

from depth_completion_ros.completer import MAX_PIXELS, Completer
from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation.protocol import default_pattern, sparse_input
from depth_completion_ros.sampling.sensors import beams
from depth_completion_ros.training import scenes
from depth_completion_ros.training.folders import Frame, FrameFolder

MAX_FRAMES = 12


@dataclass(frozen=True)
class Case:
    """The arguments of one call."""

    rgb: np.ndarray
    sparse: np.ndarray
    K: np.ndarray

    def resized(self, size: str) -> "Case":
        """The same view and samples in an image of `size`, such as 640x480."""
        sides = re.fullmatch(r"([1-9]\d*)[xX×]([1-9]\d*)", size.strip())
        if not sides or int(sides[1]) * int(sides[2]) > MAX_PIXELS:
            raise InputError(f"a size is WIDTHxHEIGHT, of up to {MAX_PIXELS} pixels; not {size!r}")
        width, height = int(sides[1]), int(sides[2])
        down, across = np.divide((height, width), self.sparse.shape)
        v, u = np.nonzero(self.sparse)
        sparse = np.zeros((height, width), np.float32)
        sparse[(v * down).astype(int), (u * across).astype(int)] = self.sparse[v, u]
        return Case(cv2.resize(self.rgb, (width, height)), sparse, self.K * [[across], [down], [1]])


def load_cases(folder: Path | None, pattern: str) -> list[Case]:
    """Frames spread over a folder, or generated streets under a 64-beam LiDAR."""
    if folder:
        source = FrameFolder(folder)
        names = source.names[:: -(-len(source.names) // MAX_FRAMES)]
        frames = {name: source.read(name) for name in names}
        pattern = pattern or default_pattern(source)
    else:
        rng, textures, frames = np.random.default_rng(0), scenes.cut_textures([], 16), {}
        for name in "abcd":
            street = scenes.street(rng, textures)
            assert street.depth is not None
            depth = np.nan_to_num(street.depth, posinf=0)
            frames[name] = Frame(street.rgb, street.K, depth, beams(depth, street.K, 64, rng))
    return [
        Case(frame.rgb, sparse_input(frame, name, pattern or "beams:64"), frame.K)
        for name, frame in frames.items()
    ]


def compare(completers: Sequence[Completer], cases: Sequence[Case], rounds: int) -> list[dict]:
    """A row for `griddata` and for each completer. They take turns, a pass over `cases` each."""
    grids = {case.sparse.shape: tuple(np.indices(case.sparse.shape)) for case in cases}
    names = ["griddata, linear", *(completer.runtime for completer in completers)]
    calls: list[list[Callable[[], Any]]]
    calls = [[partial(_griddata, case.sparse, grids[case.sparse.shape]) for case in cases]]
    calls += [
        [partial(c.complete, case.rgb, case.sparse, case.K) for case in cases] for c in completers
    ]
    # The first pass, which compiles, does not count.
    times = np.array(
        [[list(map(_milliseconds, each)) for each in calls] for _ in range(rounds + 1)]
    )
    medians, tails = np.percentile(times[1:], [50, 99], axis=(0, 2)).tolist()
    return [
        {
            "size": "{1}x{0}".format(*cases[0].sparse.shape),
            "samples": int(np.mean([np.count_nonzero(case.sparse) for case in cases])),
            "method": name,
            "median_ms": median,
            "p99_ms": tail,
            "speedup": medians[0] / median,
        }
        for name, median, tail in zip(names, medians, tails, strict=True)
    ]


def _griddata(sparse: np.ndarray, grid: tuple) -> np.ndarray:
    v, u = np.divmod(np.flatnonzero(sparse > 0), sparse.shape[1])
    try:
        return griddata((v, u), sparse[v, u], grid, method="linear")
    except (QhullError, ValueError):
        raise InputError("griddata needs three samples that are not on one line") from None


def _milliseconds(call: Callable[[], Any]) -> float:
    start = perf_counter()
    call()
    return 1000 * (perf_counter() - start)
