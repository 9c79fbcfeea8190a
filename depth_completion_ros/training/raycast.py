"""Ray-cast boxes, ellipsoids and cylinders into an image and its exact depth."""

import numpy as np

from depth_completion_ros.jit import kernel

BOX, BALL, CYLINDER = range(3)
SOLID, LEAVES, BARS = range(3)
SHAPE = np.dtype(
    [
        ("kind", "i4"),
        ("cut", "i4"),  # which holes it has
        ("texture", "i4"),
        ("centre", "f4", 3),  # in the camera
        ("axes", "f4", (3, 3)),  # rows: its own axes in the camera; a cylinder's is the second
        ("half", "f4", 3),  # half its extent along each, in metres
        ("tint", "f4", 3),
        ("texels", "f4"),  # of texture, a metre
        ("contrast", "f4"),  # 0 is plain tint, 1 the photograph
        ("grain", "f4"),  # holes a metre
        ("open", "f4"),  # the share of its surface that is holes
    ],
    align=True,
)
TEXTURE_SIDE = 128


def render(
    shapes: np.ndarray, textures: np.ndarray, K: np.ndarray, size: tuple, light: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Colours, H x W x 3 float32 from 0 to 255, and depth, infinite where a ray hits nothing.

    `textures` is N x TEXTURE_SIDE x TEXTURE_SIDE x 3 uint8. `light` points at the sun, and its
    length is the sun's share of the lighting.
    """
    depth, hit = trace(shapes, K, size)
    return _shade(shapes, textures, light.astype(np.float32), *_rays(K, size), depth, hit), depth


def _rays(K: np.ndarray, size: tuple) -> tuple[np.ndarray, np.ndarray]:
    x = ((np.arange(size[1]) - K[0, 2]) / K[0, 0]).astype(np.float32)
    return x, ((np.arange(size[0]) - K[1, 2]) / K[1, 1]).astype(np.float32)


def trace(shapes: np.ndarray, K: np.ndarray, size: tuple) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's depth, and the number of the shape that it shows: infinity and -1 for none."""
    signs = np.indices((2, 2, 2)).reshape(3, 8).T * 2 - 1
    corners = shapes["centre"][:, None] + (signs * shapes["half"][:, None]) @ shapes["axes"]
    ahead = corners[..., 2] > 0
    pixels = corners[..., :2] / np.maximum(corners[..., 2:], 1e-3) * K[[0, 1], [0, 1]] + K[:2, 2]
    bounds = np.concatenate([pixels.min(1), pixels.max(1) + 2], 1)
    bounds[~ahead.all(1)] = 0, 0, np.inf, np.inf
    bounds[~ahead.any(1)] = 0
    bounds = np.clip(bounds, 0, size[::-1] * 2).astype(np.int64)
    depth, hit = np.full(size, np.inf, np.float32), np.full(size, -1, np.int32)
    _trace(shapes, bounds, *_rays(K, size), depth, hit)
    return depth, hit


@kernel(fastmath=True, inline="always")
def _along(shape: np.ndarray, axis: int, x: float, y: float, z: float) -> float:
    """A vector's component on one of a shape's axes, in which the shape spans -1 to 1."""
    row = shape["axes"][axis]
    return (row[0] * x + row[1] * y + row[2] * z) / shape["half"][axis]


@kernel(fastmath=True, inline="always")
def _hash(a: float, b: float, c: float) -> float:
    """A number from 0 to 1 for the unit cube that holds a point."""
    mixed = int(a + 4096) * 73856093 ^ int(b + 4096) * 19349663 ^ int(c + 4096) * 83492791
    return ((mixed * 2654435761 >> 13) & 1023) / 1024


@kernel(error_model="numpy")
def _trace(
    shapes: np.ndarray,
    bounds: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    depth: np.ndarray,
    hit: np.ndarray,
) -> None:
    for number in range(len(shapes)):
        shape = shapes[number]
        kind, cut, grain, share = shape["kind"], shape["cut"], shape["grain"], shape["open"]
        cx, cy, cz = shape["centre"]
        wide, tall, deep = shape["half"] * grain
        oa, ob, oc = [-_along(shape, axis, cx, cy, cz) for axis in range(3)]
        xa, xb, xc = [_along(shape, axis, 1, 0, 0) for axis in range(3)]
        round_b = 1.0 if kind == BALL else 0.0
        left, top, right, bottom = bounds[number]
        for v in range(top, bottom):
            ya, yb = _along(shape, 0, 0, y[v], 1), _along(shape, 1, 0, y[v], 1)
            yc = _along(shape, 2, 0, y[v], 1)
            for u in range(left, right):
                da, db, dc = xa * x[u] + ya, xb * x[u] + yb, xc * x[u] + yc
                near, far = -ob / db - abs(1 / db), -ob / db + abs(1 / db)
                if kind == BOX:
                    near = max(near, -oa / da - abs(1 / da), -oc / dc - abs(1 / dc))
                    far = min(far, -oa / da + abs(1 / da), -oc / dc + abs(1 / dc))
                else:
                    square = da * da + dc * dc + round_b * db * db
                    middle = -(oa * da + oc * dc + round_b * ob * db) / square
                    chord = middle**2 - (oa * oa + oc * oc + round_b * ob * ob - 1) / square
                    if chord < 0:
                        continue
                    near, far = max(near, middle - chord**0.5), min(far, middle + chord**0.5)
                if not 0.05 < near < min(far, depth[v, u]):
                    continue
                a, b, c = (oa + near * da) * wide, (ob + near * db) * tall, (oc + near * dc) * deep
                if cut == BARS and a % 1 < share:
                    continue
                if cut == LEAVES:
                    a, b = a + 0.4 * np.sin(2.3 * b + c), b + 0.4 * np.sin(1.9 * a + 2 * c)
                    inside = (far - near) * grain / 8  # the rim is the most open
                    clump = (_hash(a, b, c) + _hash(a / 2.7, b / 2.7, c / 2.7)) / 2
                    if clump < share + 0.35 * max(0, 1 - inside):
                        continue
                    near += (1 - clump) * 3 / grain
                    if near >= depth[v, u]:
                        continue
                depth[v, u], hit[v, u] = near, number


@kernel(error_model="numpy")
def _shade(
    shapes: np.ndarray,
    textures: np.ndarray,
    light: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    depth: np.ndarray,
    hit: np.ndarray,
) -> np.ndarray:
    colours = np.zeros((*depth.shape, 3), np.float32)
    ambient = 1 - np.sqrt((light**2).sum())
    for v in range(len(y)):
        for u in range(len(x)):
            if hit[v, u] < 0:
                continue
            shape, z = shapes[hit[v, u]], depth[v, u]
            half, centre = shape["half"], shape["centre"]
            px, py, pz = x[u] * z - centre[0], y[v] * z - centre[1], z - centre[2]
            a, b = _along(shape, 0, px, py, pz), _along(shape, 1, px, py, pz)
            c = _along(shape, 2, px, py, pz)
            na, nb, nc = a, b, c
            if shape["kind"] != BALL and abs(b) > 0.9995:
                na, nc = 0.0, 0.0
            elif shape["kind"] == CYLINDER:
                nb = 0.0
            elif shape["kind"] == BOX:
                na, nb, nc = (a, 0.0, 0.0) if abs(a) > abs(c) else (0.0, 0.0, c)
            na, nb, nc = na / half[0], nb / half[1], nc / half[2]
            facing = na * half[0] * _along(shape, 0, light[0], light[1], light[2])
            facing += nb * half[1] * _along(shape, 1, light[0], light[1], light[2])
            facing += nc * half[2] * _along(shape, 2, light[0], light[1], light[2])
            facing /= np.sqrt(na * na + nb * nb + nc * nc) + 1e-9
            lit = ambient + 0.3 * facing + max(facing, 0)
            a, b, c = a * half[0], b * half[1], c * half[2]
            if shape["cut"] == LEAVES:
                grain = 2 * shape["grain"]
                lit *= 0.4 + _hash(a * grain, b * grain, c * grain)
            s, t = (a, c) if abs(nb) > max(abs(na), abs(nc)) else (a + c, b)
            # The texture repeats as its mirror image, so that it has no seams.
            period = 2 * TEXTURE_SIDE - 2
            i = abs(int(t * shape["texels"] + 1e5) % period - TEXTURE_SIDE + 1)
            j = abs(int(s * shape["texels"] + 1e5) % period - TEXTURE_SIDE + 1)
            for channel in range(3):
                tint, photo = shape["tint"][channel], textures[shape["texture"], i, j, channel]
                colours[v, u, channel] = lit * (tint + shape["contrast"] * (photo - tint))
    return colours
