"""The baselines that ignore the image."""

from contextlib import suppress

import numpy as np

from depth_completion_ros.networks.neighbours import CELL, CENTRE, FAR, Neighbours

METHODS = ("nearest", "linear")


def interpolate(method: str, neighbours: Neighbours) -> list[np.ndarray]:
    """What a `Runtime` returns, by interpolation. The error is a rough guide, not calibrated."""
    from scipy import ndimage
    from scipy.interpolate import griddata
    from scipy.spatial import QhullError

    _, rows, columns = neighbours.index.shape
    v, u = neighbours.v[:-1].astype(int), neighbours.u[:-1].astype(int)
    sparse = np.zeros((rows * CELL, columns * CELL), np.float32)
    sparse[v, u] = neighbours.depth[:-1]
    nearest = ndimage.distance_transform_edt(
        sparse == 0, return_distances=False, return_indices=True
    )
    depth = sparse[tuple(nearest)]
    if method == "linear":
        with suppress(QhullError):  # samples on one line span no triangle
            linear = griddata((v, u), sparse[v, u], tuple(np.indices(sparse.shape)))
            np.copyto(depth, linear, where=np.isfinite(linear))
    depth = (
        depth.reshape(rows, CELL, columns, CELL).transpose(1, 3, 0, 2).reshape(-1, rows, columns)
    )

    # The error is taken as the linked samples' disagreement with the result, nearer ones first.
    y, x = np.indices((rows, columns)) * CELL + CENTRE
    linked = neighbours.index
    weights = (neighbours.u[linked] < FAR) / np.hypot(
        neighbours.u[linked] - x, neighbours.v[linked] - y
    )
    apart = np.abs(neighbours.depth[linked][:, None] / depth - 1) * weights[:, None]
    error = (0.005 + 0.5 * apart.sum(0) / weights.sum(0)).astype(np.float32)
    return [np.ascontiguousarray(depth), error, np.full((1, rows, columns), -99, np.float32)]
