"""Which projected points to believe: not the hidden ones, not rain, not ghosts of moved things.

Each test asks what surrounds a point in its four quadrants. No plane, however steep, has nearer
or farther points in all four, so ground and walls pass at any angle. The tests work on a grid of
inverse depth whose cells have a fixed angle, which makes them the same at any resolution.
"""

from collections.abc import Iterator

import numpy as np

from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.jit import kernel

CELL_RAD = 1 / 360
SCAN_REACH = 32  # cells; 5 degrees spans the gap between the beams of an 8-beam LiDAR
BLIND_REACH = 8
MAP_REACH = 128
MAP_MIN_REACH = 4
MAP_GAP_M = 0.3  # the farthest that a map's point covers for its surface; less than half a door
NEARER = 1.1  # the ratio of depths from which one point can hide another
SLACK = 0.25  # cells; more would also hide a pole that shows through a narrow gap
WITNESS_REACH = 20
SPECKLE_MAX_DEPTH_M = 20.0  # drops of rain farther off return too little light


class Grid:
    """The nearest point's inverse depth in each cell of the view, and `border` cells round it."""

    def __init__(self, camera: Camera, border: int) -> None:
        self._camera = camera
        self._border = border
        self._cell_px = max(1.0, float(camera.matrix[0, 0]) * CELL_RAD)
        self.margin_px = (border - 1) * self._cell_px
        self._shape = tuple(
            int(side / self._cell_px) + 2 * border + 1 for side in (camera.height, camera.width)
        )

    def cells(self, projected: np.ndarray) -> np.ndarray:
        """Return the rows (column, row, inverse depth) of projected points."""
        return _cells(projected, self._cell_px, self._border)

    def draw(self, *point_sets: np.ndarray) -> np.ndarray:
        """Return the grid of these sets of cells, 0 where empty."""
        grid = np.zeros(self._shape, np.float32)
        for cells in point_sets:
            _draw(cells, grid)
        return grid

    def speckle(self, cells: np.ndarray) -> np.ndarray:
        """Mark lone returns, which the beams on every side passed to hit something farther.

        A pole is safe: the beam above or below hits it too.
        """
        return _contradicted(cells, self.draw(cells), 0.05, True)

    def ghosts(self, cells: np.ndarray, newer: np.ndarray) -> np.ndarray:
        """Mark old points that the grid of newer ones sees through, covers or replaces."""
        return _contradicted(cells, newer, 0.03, False)

    def behind_map(self, cells: np.ndarray, grid: np.ndarray) -> np.ndarray:
        """Mark the points behind a surface: nearer ones of `grid`, less than `MAP_GAP_M` apart."""
        cover = np.zeros(len(cells), np.float32)
        focal = self._camera.matrix[0, 0] / self._cell_px
        for reach, boxes in _boxes(grid, MAP_REACH):
            if reach >= MAP_MIN_REACH:
                floor = reach / focal / MAP_GAP_M if reach > MAP_MIN_REACH else 0.0
                _cover(cells, boxes, reach, floor, cover)
        return cover > 0

    def behind_scan(self, cells: np.ndarray, grid: np.ndarray, sensor: np.ndarray) -> np.ndarray:
        """Mark the points that a sensor at `sensor`, in the camera, sees past a surface of `grid`.

        Parallax must explain how it saw them, so real gaps between objects stay open.
        """
        # Points in the camera's own frame may have been moved there, from who knows where.
        viewpoint_known = np.linalg.norm(sensor) > 1e-3
        *_, (reach, boxes) = _boxes(grid, SCAN_REACH if viewpoint_known else BLIND_REACH)
        cover = np.zeros(len(cells), np.float32)
        _cover(cells, boxes, reach, 0.0, cover)
        if not viewpoint_known:
            return cover > 0
        epipole = self._camera.matrix @ sensor
        epipole[:2] = (epipole[:2] + 0.5 * epipole[2]) / self._cell_px + self._border * epipole[2]
        return _swapped(cells, grid, cover, epipole)


@kernel
def _cells(projected: np.ndarray, cell_px: float, border: int) -> np.ndarray:
    cells = np.empty_like(projected)
    for i in range(len(projected)):
        cells[i, 0] = (projected[i, 0] + 0.5) / cell_px + border
        cells[i, 1] = (projected[i, 1] + 0.5) / cell_px + border
        cells[i, 2] = 1 / projected[i, 2]
    return cells


@kernel
def _draw(cells: np.ndarray, grid: np.ndarray) -> None:
    for i in range(len(cells)):
        row, column = int(cells[i, 1]), int(cells[i, 0])
        grid[row, column] = max(grid[row, column], cells[i, 2])


def _boxes(grid: np.ndarray, largest: int) -> Iterator[tuple[int, np.ndarray]]:
    """For sides 2, 4, ..., yield the maxima of such squares at their top left, in one array."""
    boxes, tall, side = grid.copy(), np.empty_like(grid), 1
    while side < largest:
        np.maximum(boxes[:-side], boxes[side:], out=tall[:-side])
        tall[-side:] = boxes[-side:]
        np.maximum(tall[:, :-side], tall[:, side:], out=boxes[:, :-side])
        boxes[:, -side:] = tall[:, -side:]
        side *= 2
        yield side, boxes


@kernel
def _cover(
    cells: np.ndarray, boxes: np.ndarray, reach: int, floor: float, cover: np.ndarray
) -> None:
    """Note the inverse depth, if above `floor`, of what lies in front in all four quadrants."""
    for i in range(len(cells)):
        row, column = int(cells[i, 1]), int(cells[i, 0])
        top, left = row - reach + 1, column - reach + 1
        if top >= 0 and left >= 0:
            front = min(boxes[top, left], boxes[top, column], boxes[row, left], boxes[row, column])
            if front > max(floor, cells[i, 2] * NEARER):
                cover[i] = front


@kernel
def _swapped(
    cells: np.ndarray, grid: np.ndarray, cover: np.ndarray, epipole: np.ndarray
) -> np.ndarray:
    """Mark covered points that change sides with a nearer one between the two viewpoints.

    The sensor's ray to a hidden point passes beside the cover, and the camera's ray through it.
    So the cover's edge lies in the circle whose diameter joins the two crossings.
    """
    swapped = np.zeros(len(cells), np.bool_)
    for i in range(len(cells)):
        if cover[i] == 0:
            continue
        x, y, inverse = cells[i, 0], cells[i, 1], cells[i, 2]
        parallax = (cover[i] - inverse) / max(1 - epipole[2] * inverse, 1e-3)
        half_x = (epipole[0] - x * epipole[2]) * parallax / 2
        half_y = (epipole[1] - y * epipole[2]) * parallax / 2
        radius = np.hypot(half_x, half_y) + SLACK
        reach = min(int(2 * radius), SCAN_REACH)
        for row in range(max(int(y) - reach, 0), min(int(y) + reach + 1, grid.shape[0])):
            for column in range(max(int(x) - reach, 0), min(int(x) + reach + 1, grid.shape[1])):
                if grid[row, column] > inverse * NEARER:
                    apart = (column + 0.5 - x - half_x) ** 2 + (row + 0.5 - y - half_y) ** 2
                    swapped[i] |= apart <= radius * radius
            if swapped[i]:
                break
    return swapped


@kernel
def _contradicted(cells: np.ndarray, grid: np.ndarray, tolerance: float, own: bool) -> np.ndarray:
    """Search `grid` in growing rings, until a point agrees or all four quadrants have spoken.

    With `own`, the grid holds the points themselves, and the benefit of the doubt is theirs:
    neighbours on their own beam prove nothing, and support is sought four times as far.
    """
    contradicted = np.zeros(len(cells), np.bool_)
    height, width = grid.shape
    apart = 2 if own else 0
    for i in range(len(cells)):
        row, column, inverse = int(cells[i, 1]), int(cells[i, 0]), cells[i, 2]
        if own and inverse * SPECKLE_MAX_DEPTH_M < 1:
            continue
        if not own and grid[row, column] > 0:
            contradicted[i] = True
            continue
        if own and 0 < column < width - 1:  # most points agree with the next on their beam
            left, right = grid[row, column - 1], grid[row, column + 1]
            if min(abs(left - inverse), abs(right - inverse)) <= tolerance * inverse:
                continue
        farther = nearer = ring = 0  # a bit for each quadrant, set by its first point
        limit, agreed, surrounded = WITNESS_REACH, False, False
        while ring < limit and not agreed:
            ring += 1
            for down in range(max(-ring, -row), min(ring, height - 1 - row) + 1):
                for across in range(-ring, ring + 1, 1 if abs(down) == ring else 2 * ring):
                    if not 0 <= column + across < width:
                        continue
                    other = grid[row + down, column + across]
                    if other == 0:
                        continue
                    agreed |= abs(other - inverse) <= tolerance * inverse
                    quadrants = (3 * (down >= apart) | 12 * (down <= -apart)) & (
                        5 * (across >= apart) | 10 * (across <= -apart)
                    )
                    if other < inverse:
                        farther |= quadrants & ~nearer
                    else:
                        nearer |= quadrants & ~farther
            if farther | nearer == 15 and not surrounded:
                surrounded = True
                limit = min(4 * ring, 2 * WITNESS_REACH) if own and farther == 15 else ring
        contradicted[i] = not agreed and (farther == 15 or (nearer == 15 and not own))
    return contradicted
