"""Attention over a 13 x 13 window on the CPU, forward and backward, storing no weights.

Images are flat, with a margin, so a neighbour is a fixed offset away; see `window.Window`. Each
inner loop runs over `RUN` consecutive pixels for one offset, which the compiler vectorises.
Indices are unsigned, since a check for negative ones would prevent that.
"""

import numpy as np

from depth_completion_ros.jit import kernel

RADIUS = 6
SIDE = 2 * RADIUS + 1
AREA = SIDE * SIDE
RUN = 256
CHANNEL_GROUP = 4

f32, index = np.float32, np.uint64
_HIGHEST = 60.0
_hot = kernel(fastmath=True, error_model="numpy")


@kernel(fastmath=True, inline="always")
def _exp(x: np.float32) -> np.float32:
    """e to the x, for x from -28 to `_HIGHEST`, within 4e-6. NumPy's would not vectorise."""
    x = min(max(x, f32(-28)), f32(_HIGHEST)) * f32(1.442695041)
    whole = np.floor(x)
    x -= whole
    power = np.int32(whole * f32(1 << 23) + f32(127 << 23)).view(f32)
    series = f32(0.24144275) + x * (f32(0.05201146) + x * f32(0.01353417))
    return power * (f32(1.0000026) + x * (f32(0.69300383) + x * series))


@kernel(inline="always")
def _starts(run: int, offset: int, stride: int) -> tuple[np.uint64, np.uint64]:
    """Where a run's pixels start, and where their neighbours at that offset do."""
    corner = run * RUN
    neighbour = corner + offset // SIDE * stride + offset % SIDE
    return index(corner + RADIUS * stride + RADIUS), index(neighbour)


@_hot
def products(queries: np.ndarray, keys: np.ndarray, stride: int, out: np.ndarray) -> None:
    """Fill `out`, runs x AREA x RUN, with <q_i, k_j>. The channels come in groups of four."""
    for run in range(len(out)):
        out[run] = 0
        for first in range(0, len(keys), CHANNEL_GROUP):
            for offset in range(AREA):
                i, j = _starts(run, offset, stride)
                for x in range(RUN):
                    total = out[run, offset, x]
                    for c in range(CHANNEL_GROUP):
                        channel = index(first + c)
                        total += queries[channel, i + index(x)] * keys[channel, j + index(x)]
                    out[run, offset, x] = total


@_hot
def products_backward(
    queries: np.ndarray, keys: np.ndarray, stride: int, gradient: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients of the queries and the keys."""
    to_queries, to_keys = np.zeros_like(queries), np.zeros_like(keys)
    # One row of the window, each offset shifted to its key's place, so that keys gather too.
    shifted = np.zeros((SIDE, RUN + 16), f32)
    line = np.zeros(RUN + 32, f32)
    for run in range(len(gradient)):
        for first in range(0, AREA, SIDE):
            i, j = _starts(run, first, stride)
            row = gradient[run, first : first + SIDE].reshape(SIDE * RUN)
            for dx in range(SIDE):
                for x in range(RUN):
                    shifted[dx, index(x + dx)] = row[dx * RUN + x]
            for c in range(len(keys)):
                for x in range(RUN):
                    total = to_queries[c, i + index(x)]
                    for dx in range(SIDE):
                        total += row[dx * RUN + x] * keys[c, j + index(x + dx)]
                    to_queries[c, i + index(x)] = total
                    line[x + SIDE] = queries[c, i + index(x)]
                for x in range(RUN + 16):
                    total = to_keys[c, j + index(x)]
                    for dx in range(SIDE):
                        total += shifted[dx, x] * line[index(x + SIDE - dx)]
                    to_keys[c, j + index(x)] = total
    return to_queries, to_keys


@_hot
def attend(fixed: np.ndarray, bias: np.ndarray, fields: np.ndarray, stride: int) -> np.ndarray:
    """The attended depth and mask, and the log of the softmax's sum, as three flat images.

    `fields` holds the depth D, the mask M and the slopes a and b, which make
    <q_i, k_j> = fixed_ij + a_i D_j + D_i b_j.
    """
    out = np.zeros((3, fields.shape[1]), f32)
    sums = np.empty((4, RUN), f32)
    for run in range(len(fixed)):
        i, _ = _starts(run, 0, stride)
        # Logits are taken relative to the pixel's own, which saves a pass to find the largest.
        for x in range(RUN):
            p = i + index(x)
            own = fixed[run, AREA // 2, x] + fields[0, p] * (fields[2, p] + fields[3, p])
            sums[3, x] = fields[1, p] * own + bias[AREA // 2]
        for _ in range(1000):
            sums[:3] = 0
            for offset in range(AREA):
                j, shift = _starts(run, offset, stride)[1], bias[offset]
                for x in range(RUN):
                    p, n = i + index(x), j + index(x)
                    depth, mask = fields[0, n], fields[1, n]
                    dot = fixed[run, offset, x] + fields[2, p] * depth + fields[0, p] * fields[3, n]
                    weight = _exp(mask * dot + shift - sums[3, x])
                    sums[0, x] += weight * depth
                    sums[1, x] += weight * mask
                    sums[2, x] += weight
            saturated = False
            for x in range(RUN):
                saturated |= sums[2, x] > f32(np.exp(_HIGHEST - 1))
                sums[3, x] += np.log(sums[2, x])
            if not saturated:
                break
        for x in range(RUN):
            p = i + index(x)
            out[0, p], out[1, p] = sums[0, x] / sums[2, x], sums[1, x] / sums[2, x]
            out[2, p] = sums[3, x]
    return out


@_hot
def attend_backward(
    fixed: np.ndarray,
    bias: np.ndarray,
    fields: np.ndarray,
    stride: int,
    out: np.ndarray,
    gradient: np.ndarray,
    to_fixed: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Add to the gradient `to_fixed`, and return those of `bias` and `fields`."""
    to_bias, to_fields = np.zeros_like(bias), np.zeros_like(fields)
    own = np.empty((8, RUN), f32)
    for run in range(len(fixed)):
        i, _ = _starts(run, 0, stride)
        for x in range(RUN):
            p = i + index(x)
            own[0, x], own[1, x], own[2, x] = fields[0, p], fields[2, p], out[2, p]
            own[3, x], own[4, x] = gradient[0, p], gradient[1, p]
            own[5, x] = gradient[0, p] * out[0, p] + gradient[1, p] * out[1, p]
            own[6, x] = own[7, x] = 0
        for offset in range(AREA):
            j, shift, total = _starts(run, offset, stride)[1], bias[offset], f32(0)
            for x in range(RUN):
                n = j + index(x)
                depth, mask, slope = fields[0, n], fields[1, n], fields[3, n]
                dot = fixed[run, offset, x] + own[1, x] * depth + own[0, x] * slope
                weight = _exp(mask * dot + shift - own[2, x])
                to_logit = weight * (own[3, x] * depth + own[4, x] * mask - own[5, x])
                to_dot = to_logit * mask
                total += to_logit
                to_fixed[run, offset, x] += to_dot
                to_fields[0, n] += weight * own[3, x] + to_dot * own[1, x]
                to_fields[1, n] += weight * own[4, x] + to_logit * dot
                to_fields[3, n] += to_dot * own[0, x]
                own[6, x] += to_dot * slope
                own[7, x] += to_dot * depth
            to_bias[offset] += total
        for x in range(RUN):
            to_fields[0, i + index(x)] += own[6, x]
            to_fields[2, i + index(x)] += own[7, x]
    return to_bias, to_fields
