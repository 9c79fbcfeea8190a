"""Which pixels are fit to publish. A planner takes each of them for an obstacle."""

import cv2
import numpy as np

from depth_completion_ros.jit import kernel
from depth_completion_ros.networks.neighbours import CELL, CENTRE, Neighbours

BESIDE_RAD = 0.02
"""A cell this close to a sample needs none on its other side."""
BETWEEN_RAD = 0.15
"""The farthest that a cell between samples may be from the nearest."""
ACROSS_RAD = 0.4
"""Samples in opposite quadrants within this angle put a cell between them."""
HOLE = 4.0
"""A gap this many times the usual one is where the sensor looked and got no return."""

SKY_LOGIT = -1.7
"""A 15% chance of sky is enough: an invented obstacle is worse than an unknown pixel."""

# Slopes are changes of log depth per radian: the tangent of the angle of incidence.
STEEP = 6.0
STEEP_MAX_ERROR = 0.06
"""Ground is steep and certain; a smear between two surfaces is steep and uncertain."""
SHEER = 60.0

RETURN_ERROR = 0.02
"""The relative error expected of a sample that is published as it came."""
SEEN_THROUGH = 1.1
DENSE = 0.15
"""Samples on more of the pixels are a depth camera's, whose own edges are smeared."""

f32 = np.float32


def clear_of_sky(logits: np.ndarray) -> np.ndarray:
    """The cells, rows x columns, that hold no sky."""
    return logits < SKY_LOGIT


def supported(neighbours: Neighbours, focal_px: float) -> np.ndarray:
    """The cells, rows x columns, that lie beside a sample or between samples."""
    nearest, across = _gaps(neighbours.u, neighbours.v, neighbours.index)
    between = across < ACROSS_RAD * focal_px
    gaps = nearest[between]
    usual = np.median(gaps[:: 1 + len(gaps) // 1024]) if len(gaps) else 0.0
    reach = min(BETWEEN_RAD * focal_px, HOLE * usual)
    return (nearest <= max(BESIDE_RAD * focal_px, CELL)) | (between & (nearest <= reach))


def withhold(doubted: tuple, kept: int, depth: np.ndarray, valid: np.ndarray) -> None:
    """Publish nothing round an ignored sample that is nearer than the result: it may be real.

    `doubted` is the columns, rows and depths of those ignored, and `kept` counts the others.
    """
    u, v, depth_m = doubted
    radius, nearer = round(np.sqrt(depth.size / kept) / 2), depth_m < depth[v, u]
    for centre in zip(u[nearer].tolist(), v[nearer].tolist(), strict=True):
        cv2.circle(valid.view(np.uint8), centre, radius, 0, cv2.FILLED)


@kernel
def keep_returns(
    samples: tuple, limit: float, depth: np.ndarray, uncertainty: np.ndarray, valid: np.ndarray
) -> None:
    """Publish a sample as it came where its pixel is invalid or much farther.

    So a pole that is too thin for the network still reaches the planner. A sample well behind the
    result is left out, since a LiDAR beside the camera sees past edges.
    """
    u, v, depth_m = samples
    if limit < RETURN_ERROR or len(u) > DENSE * depth.size:
        return
    for sample in range(len(u)):
        at, z = (v[sample], u[sample]), depth_m[sample]
        if SEEN_THROUGH * z < depth[at] or (not valid[at] and z < SEEN_THROUGH * depth[at]):
            depth[at], uncertainty[at], valid[at] = z, RETURN_ERROR * z, True


@kernel(fastmath=True)
def _gaps(u: np.ndarray, v: np.ndarray, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pixels to the nearest sample, and to the farther one of the closer diagonal pair."""
    _, rows, columns = index.shape
    nearest, across = np.empty((rows, columns), f32), np.empty((rows, columns), f32)
    squared = np.empty((4, columns), f32)
    for i in range(rows):
        for k in range(4):
            for j in range(columns):
                linked = np.uint32(index[k, i, j])
                x, y = u[linked] - f32(j * CELL + CENTRE), v[linked] - f32(i * CELL + CENTRE)
                squared[k, j] = x * x + y * y
        for j in range(columns):
            a, b, c, d = squared[0, j], squared[1, j], squared[2, j], squared[3, j]
            nearest[i, j] = np.sqrt(min(min(a, b), min(c, d)))
            across[i, j] = np.sqrt(min(max(a, d), max(b, c)))
    return nearest, across


@kernel(fastmath=True)
def mark_valid(
    depth: np.ndarray,
    uncertainty: np.ndarray,
    cells: np.ndarray,
    focal_px: float,
    max_uncertainty: float,
    valid: np.ndarray,
) -> None:
    """Fill H x W `valid`: pixels of usable `cells` that are certain enough and not smeared.

    A smeared pixel hangs between two surfaces, so its depth steps away on both sides. The last
    pixel of a surface steps on one side only, and stays.
    """
    height, width = depth.shape
    steep, sheer = f32(STEEP / focal_px), f32(SHEER / focal_px)
    line = np.empty(width + 2, f32)
    usable = np.empty(cells.shape[1] * CELL, np.bool_)
    for row in range(height):
        if row % CELL == 0:
            for column in range(len(usable)):
                usable[column] = cells[row // CELL, column // CELL]
        here, above, below = depth[row], depth[max(row - 1, 0)], depth[min(row + 1, height - 1)]
        for column in range(width):
            line[column + 1] = here[column]
        line[0], line[-1] = here[0], here[-1]
        for column in range(width):
            z, error = here[column], uncertainty[row, column]
            step = max(
                _hanging(line[column], z, line[column + 2]),
                _hanging(above[column], z, below[column]),
            )
            limit = steep if error > f32(STEEP_MAX_ERROR) * z else sheer
            valid[row, column] = (
                usable[column] & (error <= f32(max_uncertainty) * z) & (step <= limit * z)
            )


@kernel(fastmath=True, inline="always")
def _hanging(before: np.float32, depth: np.float32, after: np.float32) -> np.float32:
    """How far `depth` is from the closer of its neighbours, if it lies between them."""
    return max(min(depth - before, after - depth), min(before - depth, depth - after))
