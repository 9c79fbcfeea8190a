"""The `realtime` network's inputs, one column of channels for each cell of 4 x 4 pixels.

Depths are logarithms, relative to the cell's *base*: a plane through its four neighbouring
samples. Small differences matter most, so they are stored as signed square roots in 8 bits.
The kernels loop along a row of cells innermost, which lets the compiler vectorise them.
"""

from dataclasses import dataclass

import numpy as np

from depth_completion_ros.crew import ALONE, Crew
from depth_completion_ros.jit import kernel
from depth_completion_ros.networks.neighbours import CELL, CENTRE, FAR, Neighbours

PIXELS = CELL * CELL
STRIDE = 32
"""The network's coarsest level; the sides of its input are multiples of this."""
LOG_RANGE = 3.0
"""The largest difference in log depth that a channel holds."""
OFFSET_UNIT_PX = 32.0

# First channels of the groups in `Inputs.features`.
FILL = 0  # each pixel: depth blended from the neighbours that are near and look alike
GAP = 16  # each pixel: distance to the nearest sample
CONTRAST = 32  # each pixel: colour difference to the blended samples
LUMA = 48  # each pixel: brightness, relative to the cell's
CHROMA = 64  # each 2 x 2 block: red and blue minus green, relative to the cell's
COLOUR = 72  # the cell's mean colour
LINKS = 75  # each neighbour: depth, offset in x and y, colour difference
SLOPE = 91  # the base's slope in x and y
DENSITY = 93  # distance to the nearest and the farthest neighbour, and the samples in the cell
FEATURES = 96
# First channels in `Inputs.nodes`.
RAY, BASE, LINK_DEPTH, LINK_X, LINK_Y, NODES = 0, 2, 3, 7, 11, 15

f32 = np.float32


@dataclass(frozen=True)
class Inputs:
    """What the network reads."""

    features: np.ndarray
    """FEATURES x rows x columns, int8."""
    nodes: np.ndarray
    """NODES x rows x columns, float32: the values that need their precision."""


def prepare(rgb: np.ndarray, neighbours: Neighbours, K: np.ndarray, crew: Crew = ALONE) -> Inputs:
    """Inputs for H x W x 3 uint8 `rgb`. Cells beyond the image repeat its last row and column."""
    _, rows, columns = neighbours.index.shape
    features = np.empty((FEATURES, rows, columns), np.int8)
    nodes = np.empty((NODES, rows, columns), f32)
    nodes[RAY] = (np.arange(columns) * CELL + CENTRE - K[0, 2]) / K[0, 0]
    nodes[RAY + 1] = (np.arange(rows)[:, None] * CELL + CENTRE - K[1, 2]) / K[1, 1]
    u, v, depth = neighbours.u, neighbours.v, neighbours.depth
    samples = _tabulate(rgb, u, v, np.log(depth), 1 / depth)
    crew.in_bands(_describe, rows, rgb, samples, neighbours.index, features, nodes)
    return Inputs(features, nodes)


@kernel(fastmath=True, inline="always")
def _root(value: np.float32, limit: float) -> np.int8:
    """The signed square root of `value`, scaled so that `limit` is 127."""
    size = np.sqrt(min(abs(value) * f32(127 * 127 / limit), f32(127 * 127))) + f32(0.5)
    return np.int8(np.int32(size if value >= 0 else -size))


@kernel(fastmath=True, inline="always")
def _closeness(squared_px: np.float32) -> np.int8:
    """From 127 at no distance, through 0 at 6 pixels, towards -127."""
    return np.int8(np.int32(f32(254 * 6) / (np.sqrt(squared_px) + f32(6)) - f32(127)))


@kernel
def _tabulate(
    rgb: np.ndarray, u: np.ndarray, v: np.ndarray, log_depth: np.ndarray, inverse: np.ndarray
) -> np.ndarray:
    """A row for each sample: u, v, log depth, inverse depth and colour."""
    samples = np.zeros((len(u), 8), f32)
    for s in range(len(u)):
        samples[s, 0], samples[s, 1] = u[s], v[s]
        samples[s, 2], samples[s, 3] = log_depth[s], inverse[s]
        if s < len(u) - 1:
            for c in range(3):
                samples[s, 4 + c] = rgb[np.uint32(v[s]), np.uint32(u[s]), c]
    return samples


@kernel(fastmath=True, error_model="numpy")
def _describe(
    first: int,
    end: int,
    rgb: np.ndarray,
    samples: np.ndarray,
    index: np.ndarray,
    features: np.ndarray,
    nodes: np.ndarray,
) -> None:
    columns, u, v, log_depth = index.shape[2], samples[:, 0], samples[:, 1], samples[:, 2]
    links = np.empty((7, 4, columns), f32)  # as `samples`, with positions relative to the cell
    colours = np.empty((3, PIXELS, columns), f32)
    mean = np.empty((3, columns), f32)
    row = np.empty((FEATURES, columns), np.int8)
    node = np.empty((NODES, columns), f32)
    sample = np.searchsorted(v, first * CELL)
    for i in range(first, end):
        for quadrant in range(4):
            for j in range(columns):
                linked = np.uint32(index[quadrant, i, j])
                for c in range(7):
                    links[c, quadrant, j] = samples[linked, c]
            for j in range(columns):
                links[0, quadrant, j] -= f32(j) * f32(CELL) + f32(CENTRE)
                links[1, quadrant, j] -= f32(i * CELL + CENTRE)
        _split_colours(rgb, i, colours)
        _describe_colours(colours, mean, row)
        _fit_base(links, node[BASE], row)
        _describe_links(links, mean, node, row)
        _describe_pixels(links, colours, node[BASE], row)
        # A cell may hold more samples than it has links, and each is its own pixel's nearest.
        row[DENSITY + 2] = 0
        while v[sample] < (i + 1) * CELL:
            x, y = int(u[sample]), int(v[sample])
            j, pixel = x // CELL, y % CELL * CELL + x % CELL
            row[FILL + pixel, j] = _root(log_depth[sample] - node[BASE, j], LOG_RANGE)
            row[GAP + pixel, j], row[CONTRAST + pixel, j] = 127, 0
            row[DENSITY + 2, j] += 7
            sample += 1
        for c in range(FEATURES):
            for j in range(columns):
                features[c, i, j] = row[c, j]
        for c in range(BASE, NODES):
            for j in range(columns):
                nodes[c, i, j] = node[c, j]


@kernel(fastmath=True)
def _split_colours(rgb: np.ndarray, i: int, colours: np.ndarray) -> None:
    """Fill 3 x PIXELS x columns `colours` from row `i` of cells."""
    height, width, _ = rgb.shape
    whole = width // CELL
    for dy in range(CELL):
        line = rgb[min(i * CELL + dy, height - 1)].reshape(-1)
        for dx in range(CELL):
            for c in range(3):
                out, start = colours[c, dy * CELL + dx], line[3 * dx + c :]
                for j in range(whole):
                    out[j] = start[3 * CELL * j]
                for j in range(whole, len(out)):
                    out[j] = line[3 * min(j * CELL + dx, width - 1) + c]


@kernel(fastmath=True)
def _describe_colours(colours: np.ndarray, mean: np.ndarray, row: np.ndarray) -> None:
    columns = mean.shape[1]
    mean[:] = 0
    for c in range(3):
        for pixel in range(PIXELS):
            for j in range(columns):
                mean[c, j] += colours[c, pixel, j] * f32(1 / PIXELS)
        for j in range(columns):
            row[COLOUR + c, j] = np.int32(mean[c, j]) - 128
    for pixel in range(PIXELS):
        for j in range(columns):
            total = f32(0)
            for c in range(3):
                total += colours[c, pixel, j] - mean[c, j]
            row[LUMA + pixel, j] = _root(total, 384.0)
    for block in range(4):
        first = block // 2 * 2 * CELL + block % 2 * 2
        for which in range(2):
            tint, green, tint_mean = colours[2 * which, first:], colours[1, first:], mean[2 * which]
            out = row[CHROMA + 2 * block + which]
            for j in range(columns):
                total = f32(4) * (mean[1, j] - tint_mean[j])
                for step in range(4):
                    at = step // 2 * CELL + step % 2
                    total += tint[at, j] - green[at, j]
                out[j] = _root(total, 256.0)


@kernel(fastmath=True, error_model="numpy")
def _fit_base(links: np.ndarray, base: np.ndarray, row: np.ndarray) -> None:
    """Weighted least squares on inverse depth, which is linear across a plane's image."""
    for j in range(len(base)):
        total = mean_x = mean_y = mean_q = xx = xy = yy = xq = yq = high = farthest = f32(0)
        low = nearest = f32(1e30)
        for k in range(4):
            x, y, q = links[0, k, j], links[1, k, j], links[3, k, j]
            present, squared = x < f32(FAR / 2), x * x + y * y
            weight = f32(1) / (squared + f32(2)) if present else f32(0)
            total += weight
            mean_x, mean_y, mean_q = mean_x + weight * x, mean_y + weight * y, mean_q + weight * q
            low, high = min(low, q if present else low), max(high, q if present else high)
            nearest, farthest = min(nearest, squared), max(farthest, squared)
        mean_x, mean_y, mean_q = mean_x / total, mean_y / total, mean_q / total
        for k in range(4):
            x, y = links[0, k, j], links[1, k, j]
            weight = f32(1) / (total * (x * x + y * y + f32(2))) if x < f32(FAR / 2) else f32(0)
            x, y, q = x - mean_x, y - mean_y, links[3, k, j] - mean_q
            xx, xy, yy = xx + weight * x * x, xy + weight * x * y, yy + weight * y * y
            xq, yq = xq + weight * x * q, yq + weight * y * q
        ridge = f32(0.01) * (xx + yy) + f32(0.05)  # neighbours on one line fix only one slope
        xx, yy = xx + ridge, yy + ridge
        determinant = xx * yy - xy * xy
        slope_x, slope_y = (yy * xq - xy * yq) / determinant, (xx * yq - xy * xq) / determinant
        base[j] = min(max(mean_q - slope_x * mean_x - slope_y * mean_y, low), high)
        row[SLOPE, j] = _root(-slope_x / base[j], 0.25)
        row[SLOPE + 1, j] = _root(-slope_y / base[j], 0.25)
        row[DENSITY, j] = _closeness(nearest * f32(1 / 16))
        row[DENSITY + 1, j] = _closeness(farthest * f32(1 / 16))
    for j in range(len(base)):
        base[j] = -np.log(base[j])


@kernel(fastmath=True)
def _describe_links(links: np.ndarray, mean: np.ndarray, node: np.ndarray, row: np.ndarray) -> None:
    columns = mean.shape[1]
    for k in range(4):
        x, y, out = links[0, k], links[1, k], row[LINKS + 4 * k :]
        depth = node[LINK_DEPTH + k]
        for j in range(columns):
            depth[j] = links[2, k, j] - node[BASE, j] if x[j] < f32(FAR / 2) else f32(0)
        for j in range(columns):
            out[0, j] = _root(depth[j], LOG_RANGE)
            out[1, j], out[2, j] = _root(abs(x[j]), 192.0), _root(abs(y[j]), 192.0)
        for j in range(columns):
            contrast = f32(0)
            for c in range(3):
                contrast += abs(links[4 + c, k, j] - mean[c, j])
            out[3, j] = _root(contrast, 512.0) if x[j] < f32(FAR / 2) else np.int8(-64)
        for axis in range(2):
            offset, scaled = links[axis, k], node[LINK_X + 4 * axis + k]
            for j in range(columns):
                limited = min(max(offset[j] * f32(1 / OFFSET_UNIT_PX), f32(-3)), f32(3))
                scaled[j] = limited if offset[j] < f32(FAR / 2) else f32(0)


@kernel(fastmath=True, error_model="numpy")
def _describe_pixels(
    links: np.ndarray, colours: np.ndarray, base: np.ndarray, row: np.ndarray
) -> None:
    """Blend the cell's four neighbours for each pixel, by nearness in place and in colour."""
    for pixel in range(PIXELS):
        x, y = f32(pixel % CELL - CENTRE), f32(pixel // CELL - CENTRE)
        fill, gap, contrast = row[FILL + pixel], row[GAP + pixel], row[CONTRAST + pixel]
        for j in range(len(base)):
            nearest, total, depth, difference = f32(1e30), f32(0), f32(0), f32(0)
            for k in range(4):
                dx, dy = links[0, k, j] - x, links[1, k, j] - y
                squared, linked, apart = dx * dx + dy * dy, links[2, k, j], f32(0)
                for c in range(3):
                    apart += abs(links[4 + c, k, j] - colours[c, pixel, j])
                weight = f32(1e4) / ((squared + f32(3)) * (apart + f32(14)) * (apart + f32(14)))
                total += weight
                depth, difference = depth + weight * linked, difference + weight * apart
                nearest = min(nearest, squared)
            fill[j] = _root(depth / total - base[j], LOG_RANGE)
            gap[j], contrast[j] = _closeness(nearest), _root(difference / total, 512.0)
