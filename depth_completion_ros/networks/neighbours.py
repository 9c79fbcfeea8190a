"""Link each cell of the image to its nearest sample in each of four directions.

Plain nearest neighbours of a pixel between two LiDAR beams all lie on one beam. One neighbour a
quadrant brackets the pixel instead, and four raster sweeps find them in time linear in the image.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from depth_completion_ros.crew import ALONE, Crew
from depth_completion_ros.jit import kernel

CELL = 4
"""Side of a cell in pixels."""
CENTRE = (CELL - 1) / 2
FAR = 1e6
"""Coordinate of the stand-in for an empty quadrant."""


@dataclass(frozen=True)
class Neighbours:
    """The samples, in raster order and followed by one stand-in at `FAR`, and the cells' links."""

    u: np.ndarray
    v: np.ndarray
    depth: np.ndarray
    """In units of `scale_m`, so that nothing downstream depends on the scene's size."""
    scale_m: float
    index: np.ndarray
    """4 x rows x columns: the sample up-left, up-right, down-left and down-right of each cell."""


def find_neighbours(
    u: np.ndarray, v: np.ndarray, depth_m: np.ndarray, shape: tuple, crew: Crew = ALONE
) -> Neighbours:
    """Link the cells of an image of `shape` (multiples of `CELL`) to N >= 1 samples inside it."""
    scale_m = float(np.median(depth_m[:: 1 + len(depth_m) // 1024]))
    table = np.empty((3, len(u) + 1), np.float32)
    table[0, :-1], table[1, :-1], table[2, :-1] = u, v, depth_m / scale_m
    table[:, -1] = FAR, FAR, 1
    index = np.full((4, shape[0] // CELL, shape[1] // CELL), len(u), np.int32)
    crew.together(*(partial(_sweep, table[0], table[1], index, below) for below in range(2)))
    return Neighbours(table[0], table[1], table[2], scale_m, index)


@kernel(fastmath=True)
def _sweep(u: np.ndarray, v: np.ndarray, index: np.ndarray, below: int) -> None:
    """Fill the two upper or the two lower quadrants of `index`."""
    _, rows, columns = index.shape
    distance = np.empty((rows, columns), np.float32)
    centre_x = (np.arange(columns) * CELL + CENTRE).astype(np.float32)
    centre_y = (np.arange(rows) * CELL + CENTRE).astype(np.float32)
    for right in range(2):
        best = index[2 * below + right]
        distance[:] = 4 * FAR * FAR
        # Each sample starts at the closest cell centre that has it in this quadrant.
        for sample in range(len(u) - 1):
            i = (int(v[sample]) + CELL // 2) // CELL - below
            j = (int(u[sample]) + CELL // 2) // CELL - right
            if 0 <= i < rows and 0 <= j < columns:
                squared = (u[sample] - centre_x[j]) ** 2 + (v[sample] - centre_y[i]) ** 2
                if squared < distance[i, j]:
                    distance[i, j], best[i, j] = squared, sample
        for row in range(rows):
            i = rows - 1 - row if below else row
            line, line_distance, y = best[i], distance[i], centre_y[i]
            if row:
                previous = best[i + 1 if below else i - 1]
                for j in range(columns):
                    other = np.uint32(previous[j])
                    squared = (u[other] - centre_x[j]) ** 2 + (v[other] - y) ** 2
                    line[j] = other if squared < line_distance[j] else line[j]
                    line_distance[j] = min(squared, line_distance[j])
            other = np.uint32(len(u) - 1)
            for column in range(columns):
                at = np.uint32(columns - 1 - column if right else column)
                squared = (u[other] - centre_x[at]) ** 2 + (v[other] - y) ** 2
                other = other if squared < line_distance[at] else np.uint32(line[at])
                line[at] = other
