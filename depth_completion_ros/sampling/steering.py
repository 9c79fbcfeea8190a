"""A pattern as a list of targets for a steerable sensor."""

from pathlib import Path

import numpy as np


def visiting_order(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The samples' columns and rows, to and fro in bands, which keeps a mirror's travel short."""
    v, u = np.nonzero(chosen)
    area = (np.ptp(v) + 1) * (np.ptp(u) + 1)
    # The band height that gives the shortest tour of random points.
    band = (v - v.min()) // np.sqrt(3 * area / len(v))
    order = np.lexsort((np.where(band % 2, -u, u), band))
    return u[order], v[order]


def write_targets(file: Path, chosen: np.ndarray, K: np.ndarray | None) -> None:
    """Write CSV of pixels and, given `K`, of their rays' angles: left and up are positive."""
    u, v = visiting_order(chosen)
    columns = {"u": u, "v": v}
    if K is not None:
        left, up = (K[0, 2] - u) / K[0, 0], (K[1, 2] - v) / K[1, 1]
        columns["azimuth_deg"] = np.degrees(np.arctan(left))
        columns["elevation_deg"] = np.degrees(np.arctan2(up, np.hypot(left, 1)))
    table = np.column_stack(list(columns.values()))
    np.savetxt(file, table, "%.7g", ",", header=",".join(columns), comments="")
