"""Score what the node would publish, ray by ray, on generated scenes whose truth is exact.

python -m depth_completion_ros.evaluation.rays PHOTOGRAPHS
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from depth_completion_ros.completer import Completer, Completion
from depth_completion_ros.data import CompletedFrame
from depth_completion_ros.geometry.backproject import coloured_cloud
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import PosedPoints
from depth_completion_ros.geometry.sparse import sparse_depth
from depth_completion_ros.sampling.sensors import spinning_rays
from depth_completion_ros.settings import Settings
from depth_completion_ros.training import raycast
from depth_completion_ros.training.datasets import open_dataset
from depth_completion_ros.training.scene import MAX_RANGE_M, Scene, cut_textures
from depth_completion_ros.training.scenes import SCENES

TOLERANCE = 0.1
CAMERAS = {
    "rooms": ((480, 640), np.array([[525.0, 0, 319.5], [0, 525, 239.5], [0, 0, 1]])),
    "streets": ((352, 1216), np.array([[720.0, 0, 607.5], [0, 720, 150], [0, 0, 1]])),
}
HALF_FAN_RAD = {16: np.radians(15), 64: np.radians(22.5)}
AZIMUTH_STEP_RAD = np.radians(0.2)
NOISE_M = 0.01
MOUNT_M = (-0.2, -0.15, -0.2), (0.2, -0.05, 0.0)
"""The corners of the box, in the camera, that the LiDAR is somewhere in."""
POLE_WIDTHS_M, POLE_LEAST_HEIGHT_M = (0.05, 0.3), 0.9
_MARGIN_PX = 96  # by which the LiDAR's view exceeds the camera's


@dataclass(frozen=True)
class Shot:
    """One scene under one LiDAR. The images are the camera's."""

    rgb: np.ndarray
    sparse: np.ndarray
    camera: Camera
    truth: np.ndarray
    """Infinite for sky."""
    covered: np.ndarray
    """The surfaces within the LiDAR's fan and range."""
    poles: list[np.ndarray]
    """The flat pixel indices of each pole that has a return where the camera sees it."""


def shots(kind: str, count: int, textures: np.ndarray, seed: int) -> Iterator[tuple[int, Shot]]:
    """Each scene under each number of beams. Training seeds its scenes with three numbers."""
    for number in range(count):
        rng = np.random.default_rng([seed, number, len(kind), 1])
        scene = SCENES[kind](rng, textures)
        scene.size, scene.K = CAMERAS[kind]
        yield from _scan(scene, rng)


def _points(depth: np.ndarray, K: np.ndarray, v: np.ndarray, u: np.ndarray) -> np.ndarray:
    rays = np.stack([(u - K[0, 2]) / K[0, 0], (v - K[1, 2]) / K[1, 1], np.ones(u.shape)], -1)
    return rays * np.minimum(depth[v, u], 1e6)[..., None]


def _pixels(xyz: np.ndarray, K: np.ndarray) -> np.ndarray:
    """The rows and the columns of N points."""
    scaled = xyz @ K.T
    return np.rint(scaled[:, 1::-1] / scaled[:, 2:]).astype(int).T


def _scan(scene: Scene, rng: np.random.Generator) -> Iterator[tuple[int, Shot]]:
    (height, width), K, rgb = scene.size, scene.K, scene.photograph().rgb
    truth, shown = raycast.trace(scene.shapes, K, scene.size)
    pose, wide_K, shapes = np.eye(4), K.copy(), scene.shapes.copy()
    pose[:3, 3] = rng.uniform(*MOUNT_M)
    shapes["centre"] -= pose[:3, 3]
    wide_K[:2, 2] += _MARGIN_PX
    ranged, struck = raycast.trace(
        shapes, wide_K, (height + 2 * _MARGIN_PX, width + 2 * _MARGIN_PX)
    )
    seen = _points(truth, K, *np.indices(scene.size)) - pose[:3, 3]
    dip = np.abs(np.arctan2(seen[..., 1], np.hypot(seen[..., 0], seen[..., 2])))
    across, tall, deep = 2 * shapes["half"].T
    is_pole = (
        (shapes["kind"] == raycast.CYLINDER) & (across == deep) & (tall >= POLE_LEAST_HEIGHT_M)
    )
    is_pole &= (across >= POLE_WIDTHS_M[0]) & (across <= POLE_WIDTHS_M[1])
    is_pole &= np.abs(shapes["axes"][:, 1, 1]) > 0.85
    camera = Camera(width, height, K, np.zeros(3), None, "")

    for beams, half_fan in HALF_FAN_RAD.items():
        dips = np.linspace(-half_fan, half_fan, beams)
        rays = spinning_rays(ranged.shape, wide_K, dips, AZIMUTH_STEP_RAD, rng)
        v, u = np.nonzero(rays & (ranged <= MAX_RANGE_M))
        xyz = _points(ranged, wide_K, v, u)
        row, column = _pixels(xyz + pose[:3, 3], K)
        inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
        hit = struck[v, u][inside]
        hit = np.unique(hit[shown[row[inside], column[inside]] == hit])
        xyz *= 1 + rng.normal(0, NOISE_M, (len(xyz), 1)) / np.linalg.norm(xyz, axis=1)[:, None]
        cloud = PosedPoints(xyz.astype(np.float32), pose[None])
        sparse = sparse_depth([[cloud]], camera, Settings())
        if sparse.any():
            poles = [np.flatnonzero(shown == number) for number in hit[is_pole[hit]]]
            covered = (truth <= MAX_RANGE_M) & (dip <= half_fan)
            yield beams, Shot(rgb, sparse, camera, truth, covered, poles)


def count(shot: Shot, result: Completion) -> Counter:
    """Pixels and poles. Published sky is too near; one right point puts a pole in the cloud."""
    far = result.valid & (result.depth > (1 + TOLERANCE) * shot.truth)
    near = result.valid & (result.depth < (1 - TOLERANCE) * shot.truth)
    masks = {"valid": result.valid, "far": far, "near": near}
    masks |= {"covered": shot.covered, "kept": shot.covered & result.valid}
    pixels = {name: int(np.count_nonzero(mask)) for name, mask in masks.items()}

    maps = shot.sparse, result.depth, result.uncertainty, result.valid
    xyz, _ = coloured_cloud(CompletedFrame(0, "", shot.camera.info, shot.rgb, *maps, Settings()))
    row, column = _pixels(xyz, shot.camera.matrix)
    right = np.zeros(shot.truth.shape, bool)
    right[row, column] = ~(far | near)[row, column]
    found = sum(bool(right.ravel()[pole].any()) for pole in shot.poles)
    return Counter(pixels | {"poles": len(shot.poles), "found": found})


def shares(counts: Counter) -> dict[str, float]:
    """The figures of pooled counts."""
    return {
        "too_far": counts["far"] / max(counts["valid"], 1),
        "too_near": counts["near"] / max(counts["valid"], 1),
        "valid_in_coverage": counts["kept"] / max(counts["covered"], 1),
        "poles": counts["poles"],
        "poles_published": counts["found"] / max(counts["poles"], 1),
    }


def main(
    photographs: Annotated[Path, typer.Argument(help="A data set whose images are the textures.")],
    model: str = "realtime",
    scenes: Annotated[int, typer.Option(min=1, help="Of each kind.")] = 40,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Print a line of JSON for rooms and for streets, at each number of beams."""
    frames, completer = open_dataset(photographs), Completer(model)
    names = frames.names[:: 1 + len(frames.names) // 200]
    textures = cut_textures([frames.read(name).rgb for name in names])
    for kind in SCENES:
        totals: dict[int, Counter] = {beams: Counter() for beams in HALF_FAN_RAD}
        for beams, shot in shots(kind, scenes, textures, seed):
            result = completer.complete(shot.rgb, shot.sparse, shot.camera.matrix)
            totals[beams].update(count(shot, result))
        for beams, counts in totals.items():
            print(json.dumps({"scenes": kind, "beams": beams} | shares(counts)), flush=True)


if __name__ == "__main__":
    typer.run(main)
