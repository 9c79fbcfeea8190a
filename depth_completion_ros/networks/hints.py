"""Further inputs of the `realtime` network: what it would be slow to learn from the features.

Depths here are in *units* of how much the nearby samples differ, as the network's correction is,
so that a step of any height looks the same.
"""

import cv2
import numpy as np

from depth_completion_ros.crew import ALONE, Crew
from depth_completion_ros.jit import kernel
from depth_completion_ros.networks import features as layout
from depth_completion_ros.networks.features import PIXELS, Inputs
from depth_completion_ros.networks.neighbours import CELL, Neighbours

# First channels of the groups.
FILL = 0  # each pixel: the features' blend
LINKS = 16  # each neighbouring sample
AROUND = 20  # the base of each of the eight cells around
FLOOD = 28  # each of `FLOODS`: its depth, and how much of it arrives
EDGES = 32  # the change of colour to the cell above, left, right and below; the cell's own texture
UNIT, BASE, RAY_Y, HINTS = 37, 38, 39, 40
ONE = 32
"""The 8-bit value that stands for 1."""
LEAST_UNIT = 0.02
FLOODS = (0.55, 40.0), (0.85, 12.0)
"""The share of a sample that reaches the next cell, and the change of colour that halves it."""

f32 = np.float32


def find_hints(inputs: Inputs, neighbours: Neighbours, crew: Crew = ALONE) -> np.ndarray:
    """HINTS x rows x columns, int8."""
    features, nodes, base = inputs.features, inputs.nodes, inputs.nodes[layout.BASE]
    hints = np.empty((HINTS, *base.shape), np.int8)
    unit = cv2.blur(_apart(nodes), (3, 3), borderType=cv2.BORDER_REPLICATE) + f32(LEAST_UNIT)
    changes = _colour_changes(features)
    seeds = _seeds(neighbours.u[:-1], neighbours.v[:-1], np.log(neighbours.depth), base)

    def flood(number: int) -> None:
        total, weight = _flood(seeds, changes, *map(f32, FLOODS[number]))
        _store((total / weight - base) / unit, 1.0, 0.0, hints[FLOOD + 2 * number])
        _store(np.log(weight + f32(1e-4)), 0.3, 0.3, hints[FLOOD + 2 * number + 1])

    def one_half() -> None:
        flood(0)
        padded = cv2.copyMakeBorder(base, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        _describe_depth(features, nodes, padded, 1 / unit, hints)

    def other_half() -> None:
        flood(1)
        _describe_edges(features, changes, hints)
        _store(np.log(unit), 0.5, 1.3, hints[UNIT])
        _store(base, 0.8, 0.0, hints[BASE])
        _store(nodes[layout.RAY + 1], 2.0, 0.0, hints[RAY_Y])

    crew.together(one_half, other_half)
    return hints


@kernel(fastmath=True, inline="always")
def _byte(value: np.float32) -> np.int8:
    limited = min(max(value * f32(ONE), f32(-127)), f32(127))
    return np.int8(np.int32(limited + f32(128.5)) - 128)


@kernel(fastmath=True)
def _store(values: np.ndarray, gain: float, offset: float, channel: np.ndarray) -> None:
    source, target = values.reshape(-1), channel.reshape(-1)
    for at in range(len(source)):
        target[at] = _byte(source[at] * f32(gain) + f32(offset))


@kernel(fastmath=True)
def _describe_depth(
    features: np.ndarray,
    nodes: np.ndarray,
    padded_base: np.ndarray,
    per_unit: np.ndarray,
    hints: np.ndarray,
) -> None:
    rows, columns = per_unit.shape
    for i in range(rows):
        gain, base = per_unit[i], nodes[layout.BASE, i]
        for pixel in range(PIXELS):
            roots, out = features[layout.FILL + pixel, i], hints[FILL + pixel, i]
            for j in range(columns):
                root = f32(roots[j])
                out[j] = _byte(root * abs(root) * f32(layout.LOG_RANGE / 127**2) * gain[j])
        for k in range(4):
            linked, out = nodes[layout.LINK_DEPTH + k, i], hints[LINKS + k, i]
            for j in range(columns):
                out[j] = _byte(linked[j] * gain[j])
        for k in range(8):
            place = k + k // 4  # in the 3 x 3 window, without its centre
            other, out = padded_base[i + place // 3, place % 3 :], hints[AROUND + k, i]
            for j in range(columns):
                out[j] = _byte(f32(1.5) * (other[j] - base[j]) * gain[j])


@kernel(fastmath=True, error_model="numpy")
def _colour_changes(features: np.ndarray) -> np.ndarray:
    """Each cell's change of colour from the one above, and from the one to its left."""
    _, rows, columns = features.shape
    changes = np.zeros((2, rows + 1, columns + 1), f32)
    for i in range(rows):
        down, across = changes[0, i], changes[1, i, 1:]
        for c in range(layout.COLOUR, layout.LINKS):
            here, above, right = features[c, i], features[c, max(i - 1, 0)], features[c, i, 1:]
            for j in range(columns):
                down[j] += abs(f32(here[j]) - f32(above[j]))
            for j in range(columns - 1):
                across[j] += abs(f32(right[j]) - f32(here[j]))
    return changes


@kernel(fastmath=True, error_model="numpy")
def _describe_edges(features: np.ndarray, changes: np.ndarray, hints: np.ndarray) -> None:
    _, rows, columns = features.shape
    gain, texture = np.empty(columns, f32), np.empty(columns, f32)
    for i in range(rows):
        green = features[layout.COLOUR + 1, i]
        for j in range(columns):  # an edge in the shade is as much an edge
            gain[j], texture[j] = np.sqrt(f32(100) / (f32(green[j]) + f32(153))), 0
        for pixel in range(PIXELS):
            luma = features[layout.LUMA + pixel, i]
            for j in range(columns):
                texture[j] += abs(f32(luma[j]))
        sides = changes[0, i], changes[1, i], changes[1, i, 1:], changes[0, i + 1]
        for k in range(4):
            change, out = sides[k], hints[EDGES + k, i]
            for j in range(columns):
                out[j] = _byte(np.sqrt(change[j] * f32(1 / 60)) * gain[j] - f32(0.6))
        out = hints[EDGES + 4, i]
        for j in range(columns):
            out[j] = _byte(texture[j] * gain[j] * f32(1 / 320) - f32(1))


@kernel
def _apart(nodes: np.ndarray) -> np.ndarray:
    """The mean difference between each cell's base and its four samples."""
    links = nodes[layout.LINK_DEPTH :]
    return (np.abs(links[0]) + np.abs(links[1]) + np.abs(links[2]) + np.abs(links[3])) / f32(4)


@kernel
def _seeds(u: np.ndarray, v: np.ndarray, log_depth: np.ndarray, base: np.ndarray) -> np.ndarray:
    """The sum and the count of each cell's samples."""
    seeds = np.full((2, *base.shape), f32(1e-6))
    seeds[0] *= base  # a trace everywhere, so that cells which no sample reaches keep their base
    for sample in range(len(u)):
        i, j = np.uint32(v[sample]) // CELL, np.uint32(u[sample]) // CELL
        seeds[0, i, j] += log_depth[sample]
        seeds[1, i, j] += 1
    return seeds


@kernel(fastmath=True, error_model="numpy")
def _flood(
    seeds: np.ndarray, changes: np.ndarray, share: np.float32, halving: np.float32
) -> np.ndarray:
    """Spread the samples' sums and counts along rows and columns, hardly crossing an edge."""
    passing = np.empty_like(changes)
    source, target, per_squared = changes.reshape(-1), passing.reshape(-1), f32(1) / halving**2
    for at in range(len(source)):
        target[at] = share / (f32(1) + source[at] * source[at] * per_squared)
    down, across = passing[0], passing[1]
    one, other = _along_rows(seeds, across), _along_columns(seeds, down)
    one, other = _along_columns(one, down), _along_rows(other, across)
    return _along_columns(other, down) + _along_rows(one, across)


@kernel(fastmath=True)
def _along_rows(planes: np.ndarray, passing: np.ndarray) -> np.ndarray:
    spread, (_, rows, columns) = planes.copy(), planes.shape
    for i in range(rows):
        sums, counts, gate = planes[0, i], planes[1, i], passing[i]
        sums_out, counts_out = spread[0, i], spread[1, i]
        # Both planes and both directions at once, since each step waits for the one before.
        a = b = c = d = f32(0)
        for step in range(columns - 1):
            j, k = np.uint64(step), np.uint64(columns - 1 - step)
            right, left = j + np.uint64(1), k - np.uint64(1)
            a, b = (a + sums[j]) * gate[right], (b + counts[j]) * gate[right]
            c, d = (c + sums[k]) * gate[k], (d + counts[k]) * gate[k]
            sums_out[right] += a
            counts_out[right] += b
            sums_out[left] += c
            counts_out[left] += d
    return spread


@kernel(fastmath=True)
def _along_columns(planes: np.ndarray, passing: np.ndarray) -> np.ndarray:
    spread, (_, rows, columns) = planes.copy(), planes.shape
    for plane in range(2):
        for upwards in range(2):
            carried = np.zeros(columns, f32)
            for step in range(rows - 1):
                i, to = (rows - 1 - step, rows - 2 - step) if upwards else (step, step + 1)
                here, gate, out = planes[plane, i], passing[max(i, to)], spread[plane, to]
                for j in range(columns):
                    carried[j] = (carried[j] + here[j]) * gate[j]
                    out[j] += carried[j]
    return spread
