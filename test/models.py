"""Inputs with closed-form truth, for the tests of the network."""

import numpy as np

from depth_completion_ros.sampling import patterns
from depth_completion_ros.training.folders import Frame, write_frame


def camera(height, width, focal=300.0):
    return np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])


def box_before_wall(height=120, width=160):
    """A red box at 2 m before a slanted grey wall, 4 to 6 m away: (rgb, depth, K)."""
    inverse = np.linspace(1 / 4, 1 / 6, width, dtype=np.float32)
    depth = np.tile(1 / inverse, (height, 1))
    rgb = np.full((height, width, 3), 170, np.uint8)
    box = np.s_[height // 4 + 1 : 3 * height // 4, width // 3 : 2 * width // 3]
    depth[box], rgb[box] = 2, (150, 30, 20)
    return rgb, depth, camera(height, width, 1.2 * width)


def write_boxes(folder, recipe, height, widths):
    """Fill `folder` with recipe.yaml and the data set "boxes", of three frames."""
    for name, width in zip("abc", widths, strict=True):
        rgb, depth, K = box_before_wall(height, width)
        write_frame(folder / "boxes", name, Frame(rgb, K, depth))
    (folder / "recipe.yaml").write_text(recipe)
    return folder


def sampled(depth, count, seed=0):
    return depth * patterns.random(depth > 0, count, np.random.default_rng(seed))


def rmse(depth, truth):
    return float(np.sqrt(np.mean((depth - truth) ** 2)))
