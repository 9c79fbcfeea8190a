import numpy as np
import pytest

from depth_completion_ros.data import CameraInfo, CompletedFrame
from depth_completion_ros.geometry.backproject import coloured_cloud
from depth_completion_ros.settings import Settings


def published(depth, valid, limit, measured=False):
    """How many points of the cloud lie on each pixel."""
    height, width = depth.shape
    camera = CameraInfo(width, height, (), p=(1.0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0))
    rgb, settings = np.zeros((height, width, 3), np.uint8), Settings(max_cloud_points=limit)
    xyz, _ = coloured_cloud(
        CompletedFrame(0, "", camera, rgb, depth * measured, depth, depth, valid, settings)
    )
    u, v = np.rint(xyz[:, :2] / xyz[:, 2:]).astype(int).T
    assert (xyz[:, 2] == depth[v, u]).all()
    return np.bincount(v * width + u, minlength=depth.size).reshape(depth.shape)


def test_a_pole_and_lone_returns_survive_the_thinning():
    depth, valid = np.full((100, 400), 20, np.float32), np.ones((100, 400), bool)
    depth[10:60, 50:53] = depth[70, 0] = depth[80, 399] = 5
    valid[30, 200:220] = False
    valid[30, 210] = True
    points = published(depth, valid, 1000)
    assert points.sum() == 1000
    assert points[10:60, 51].all() and points[70, 0] and points[80, 399] and points[30, 210]
    assert points[:, 200:].sum() == pytest.approx(475, abs=25)


@pytest.mark.parametrize("seed", range(30))
def test_the_cloud_is_of_distinct_valid_pixels_within_the_limit(seed):
    rng = np.random.default_rng(seed)
    shape, limit = rng.integers(1, 40, 2), int(rng.choice([1, 2, 7, 100, 500]))
    depth = np.exp(rng.normal(0, rng.choice([0.01, 0.1, 1]), shape)).astype(np.float32)
    valid = rng.random(shape) < rng.choice([0.1, 0.9, 1])
    points = published(depth, valid, limit)
    assert (points <= valid).all()
    assert min(limit, valid.sum()) / 2 <= points.sum() <= limit


def test_measured_returns_survive_among_more_clutter_than_fits():
    depth, measured = np.full((100, 100), 3, np.float32), np.zeros((100, 100), bool)
    depth[:50, ::2], measured[5:50:10, 10:90:10] = 9, True
    assert published(depth, np.ones(depth.shape, bool), 200, measured)[measured].all()


def test_clutter_leaves_half_of_the_points_to_the_surfaces():
    depth = np.full((100, 100), 3, np.float32)
    depth[:50, ::2] = 9
    assert published(depth, np.ones(depth.shape, bool), 200)[50:].sum() == 100
