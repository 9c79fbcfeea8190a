"""The size that the network works at: smaller for a large image, larger for a small one."""

import math

import cv2
import numpy as np

from depth_completion_ros.geometry.projection import z_buffer
from depth_completion_ros.jit import kernel
from depth_completion_ros.networks.neighbours import CELL
from depth_completion_ros.validity import mark_valid

WORKING_PIXELS = 600_000
"""The most that the network is given; more would cost time and add little."""
SMALL_PIXELS, ZOOM = 100_000, 1.5
"""A smaller image leaves time to complete it so much larger, and so with finer cells."""
ZOOMED_DENSITY = 1 / 400, 0.15
"""Samples a pixel, between which that pays: sparser ones need context, and denser ones no help."""
EDGE = 1.06
"""The ratio of neighbouring depths from which they are two surfaces, and not to be blended."""


def shrink_factor(shape: tuple) -> int:
    """By how much to divide each side of an image of `shape`."""
    return math.ceil(math.sqrt(shape[0] * shape[1] / WORKING_PIXELS))


def wants_zoom(shape: tuple, count: int) -> bool:
    """Whether an image of `shape` with `count` samples is better completed larger."""
    pixels, (least, most) = shape[0] * shape[1], ZOOMED_DENSITY
    return pixels <= SMALL_PIXELS and least <= count / pixels <= most


def zoom(
    rgb: np.ndarray, samples: tuple[np.ndarray, ...], K: np.ndarray
) -> tuple[np.ndarray, tuple[np.ndarray, ...], np.ndarray]:
    """Image, samples and K at about `ZOOM` times the size."""
    (height, width, _), (u, v, depth_m) = rgb.shape, samples
    large = cv2.resize(rgb, (round(ZOOM * width), round(ZOOM * height)))
    x, y = large.shape[1] / width, large.shape[0] / height
    moved = ((u + 0.5) * x).astype(u.dtype), ((v + 0.5) * y).astype(v.dtype), depth_m
    return large, moved, np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]]) @ K


def unzoom(
    maps: tuple[np.ndarray, ...], shape: tuple, focal_px: float, limit: float
) -> tuple[np.ndarray, ...]:
    """Depth, uncertainty and validity at `shape`. A pixel that spans an edge is as uncertain."""
    size = shape[1], shape[0]
    depth, uncertainty = (cv2.resize(each, size) for each in maps[:2])
    centre, was_valid = (
        cv2.resize(each, size, interpolation=cv2.INTER_NEAREST_EXACT)
        for each in (maps[0], maps[2].view(np.uint8))
    )
    np.maximum(uncertainty, cv2.absdiff(depth, centre), out=uncertainty)
    valid, cells = np.empty(shape, bool), np.ones([-(-side // CELL) for side in shape], bool)
    mark_valid(depth, uncertainty, cells, focal_px, limit, valid)
    return depth, uncertainty, valid & was_valid.view(bool)


def shrink(
    rgb: np.ndarray, samples: tuple[np.ndarray, ...], K: np.ndarray, factor: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Image, sparse depth and K with `factor` squared pixels as one; the nearest sample wins."""
    below, right = (-side % factor for side in rgb.shape[:2])
    if below or right:
        rgb = cv2.copyMakeBorder(rgb, 0, below, 0, right, cv2.BORDER_REPLICATE)
    small = cv2.resize(rgb, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    sparse = np.zeros(small.shape[:2], np.float32)
    u, v, depth_m = samples
    z_buffer(np.column_stack([u // factor, v // factor, depth_m]).astype(np.float32), sparse)
    shift = (1 / factor - 1) / 2
    return small, sparse, np.array([[1 / factor, 0, shift], [0, 1 / factor, shift], [0, 0, 1]]) @ K


def enlarge(
    maps: tuple[np.ndarray, ...], small_rgb: np.ndarray, rgb: np.ndarray, factor: int
) -> tuple[np.ndarray, ...]:
    """Depth, uncertainty and validity at the size of `rgb`."""
    depth, uncertainty, valid = maps
    height, width, _ = rgb.shape

    def resized(image: np.ndarray, method: int) -> np.ndarray:
        whole = cv2.resize(image, None, fx=factor, fy=factor, interpolation=method)
        return np.ascontiguousarray(whole[:height, :width])

    large = (
        resized(depth, cv2.INTER_LINEAR),
        resized(uncertainty, cv2.INTER_LINEAR),
        resized(valid.view(np.uint8), cv2.INTER_NEAREST_EXACT).view(bool),
    )
    _sharpen(maps, small_rgb, large, rgb, factor)
    return large


@kernel
def _sharpen(
    small: tuple, small_rgb: np.ndarray, large: tuple, rgb: np.ndarray, factor: int
) -> None:
    """Between four small pixels that span an edge, copy the one closest in colour and place."""
    depth = small[0]
    rows, columns = depth.shape
    for i in range(-1, rows):
        top, bottom = max(i, 0), min(i + 1, rows - 1)
        for j in range(-1, columns):
            left, right = max(j, 0), min(j + 1, columns - 1)
            corners = depth[top, left], depth[top, right], depth[bottom, left], depth[bottom, right]
            if max(corners) < EDGE * min(corners):
                continue
            y, x = i * factor + factor // 2, j * factor + factor // 2
            for v in range(max(y, 0), min(y + factor, rgb.shape[0])):
                for u in range(max(x, 0), min(x + factor, rgb.shape[1])):
                    least, source = np.inf, (top, left)
                    for at in (top, left), (top, right), (bottom, left), (bottom, right):
                        cost = 6 * (abs(at[0] + 0.5 - (v + 0.5) / factor))
                        cost += 6 * (abs(at[1] + 0.5 - (u + 0.5) / factor))
                        for c in range(3):
                            cost += abs(float(rgb[v, u, c]) - float(small_rgb[at[0], at[1], c]))
                        if cost < least:
                            least, source = cost, at
                    large[0][v, u], large[1][v, u] = depth[source], small[1][source]
                    large[2][v, u] = small[2][source]
