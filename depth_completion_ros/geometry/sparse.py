"""From posed points to the sparse depth image that the network is given."""

from collections.abc import Sequence

import numpy as np

from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import PosedPoints, project, z_buffer
from depth_completion_ros.geometry.visibility import MAP_REACH, SCAN_REACH, Grid
from depth_completion_ros.jit import kernel
from depth_completion_ros.settings import Settings
from depth_completion_ros.stopwatch import stage


def sparse_depth(
    generations: Sequence[Sequence[PosedPoints]], camera: Camera, settings: Settings
) -> np.ndarray:
    """Return H x W float32 metres, 0 for no sample.

    `generations` holds the newest cloud of each sensor, then the one before, and so on.
    """
    mapped = any(points.source == "world" for clouds in generations for points in clouds)
    grid = Grid(camera, MAP_REACH if mapped else SCAN_REACH)
    depth_m = np.zeros((camera.height, camera.width), np.float32)
    newer = None
    for age, clouds in enumerate(generations):
        with stage("project"):
            views = [_View(points, camera, grid, settings) for points in clouds]
        with stage("occlusion"):
            _remove_unseen(views, grid, settings)
            if newer is not None:
                for view in views:
                    view.remove(grid.ghosts(view.cells, newer))
            if age + 1 < len(generations):
                kept = grid.draw(*(view.cells for view in views))
                newer = kept if newer is None else np.maximum(newer, kept)
        with stage("project"):
            for view in views:
                z_buffer(view.projected, depth_m)
    return depth_m


def _remove_unseen(views: list["_View"], grid: Grid, settings: Settings) -> None:
    if settings.remove_speckle:
        for view in views:
            if view.points.source == "sensor":
                view.remove(grid.speckle(view.cells))
    if settings.remove_hidden:
        surfaces = grid.draw(*(view.cells for view in views))
        for view in views:
            if view.points.source == "world":
                view.remove(grid.behind_map(view.cells, surfaces))
            elif view.points.source == "sensor":
                view.remove(grid.behind_scan(view.cells, surfaces, view.points.origin))


class _View:
    """One cloud's points in and around the image, as pixels and as cells."""

    def __init__(self, points: PosedPoints, camera: Camera, grid: Grid, settings: Settings) -> None:
        self.points = points
        ranges_m = (settings.min_range, settings.max_range)
        self.projected = project(points, camera, ranges_m, grid.margin_px)
        self.cells = grid.cells(self.projected)

    def remove(self, marked: np.ndarray) -> None:
        self.projected, self.cells = _without(self.projected, marked), _without(self.cells, marked)


@kernel
def _without(rows: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Close the gaps that the marked rows of an N x 3 array leave, in place."""
    count = 0
    for i in range(len(rows)):
        rows[count, 0], rows[count, 1], rows[count, 2] = rows[i, 0], rows[i, 1], rows[i, 2]
        count += not marked[i]
    return rows[:count]


def why_too_few(
    clouds: Sequence[PosedPoints], frame_id: str, camera: Camera, settings: Settings, samples: int
) -> str:
    """Say why clouds in `frame_id` gave only so many samples, and what to change."""
    if not any(
        (np.isfinite(cloud.xyz).all(axis=1) & cloud.xyz.any(axis=1)).any() for cloud in clouds
    ):
        return f"the cloud in '{frame_id}' is empty, or has no finite point; check its source"
    if any(len(project(cloud, camera, (0, np.inf))) for cloud in clouds):
        return (
            f"only {samples} samples are left in the image and min_samples is "
            f"{settings.min_samples}; check min_range, max_range and mask_file, and that "
            f"'{camera.frame_id}' is an optical frame (z forward, x right, y down)"
        )
    return (
        f"no point of the cloud in '{frame_id}' lands in the image. The usual cause is a body "
        f"frame given for an optical one: '{camera.frame_id}' must have z forward, x right and "
        "y down. Correct the transform, or name the optical frame in camera_frame"
    )
