import numpy as np
import pytest

from depth_completion_ros.sampling import patterns, sensors
from models import box_before_wall, camera


@pytest.mark.parametrize("seed", range(20))
def test_patterns_keep_exactly_the_count_inside_the_mask(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(1, 60, 2)) < rng.random()
    count = int(rng.integers(1, mask.sum() + 5))
    for chosen in patterns.golden(mask, count), patterns.random(mask, count, rng):
        assert chosen.sum() == min(count, mask.sum())
        assert not (chosen & ~mask).any()


def test_golden_on_a_full_mask_is_the_published_sequence():
    k = np.arange(1, 501)
    expected = np.zeros((228, 304), bool)
    expected[(k / 1.618033988749895 % 1 * 228).astype(int), (k + 6) * 304 // 511] = True
    np.testing.assert_array_equal(patterns.golden(np.ones_like(expected), 500), expected)


def test_beams_are_cones_about_the_vertical():
    K = camera(200, 400)
    v, u = np.nonzero(sensors.beams(np.ones((200, 400)), K, 4, np.random.default_rng(0)))
    x, y = (u - K[0, 2]) / 300, (v - K[1, 2]) / 300
    dips = np.sort(np.degrees(np.arctan2(y, np.hypot(x, 1))))
    groups = np.split(dips, np.flatnonzero(np.diff(dips) > 1) + 1)
    assert [np.ptp(group) < 0.2 for group in groups] == [True] * 4


@pytest.mark.parametrize("every", [1, 4, 16])
def test_thinning_keeps_every_nth_beam_of_a_lidar_above_the_camera(every):
    K, scan = camera(600, 11, 1500), np.zeros((600, 11), np.float32)
    beams = np.arange(-16, 17)
    rows = np.rint(K[1, 2] + 1500 * (np.tan(np.radians(0.42 * beams)) - 0.08 / 4)).astype(int)
    scan[rows, 5] = 4
    kept = np.flatnonzero(sensors.thin_beams(scan, K, every)[:, 5])
    np.testing.assert_array_equal(kept, rows[beams % every == 0])


def test_a_lidar_beside_the_camera_sees_behind_the_box():
    _, depth, _ = box_before_wall()
    depth[depth > 2] = 5
    rays = np.ones((120, 240), bool)
    still = np.zeros((2, rays.size))
    np.testing.assert_allclose(sensors.cast(depth, rays, (0, 0), still), depth, rtol=1e-6)
    rays[:, 1::2] = False
    sparse = sensors.cast(depth, rays, (50, 0), still)
    # The box shifts by 25 pixels and the wall by 10, so 15 columns of wall show through.
    through = np.flatnonzero((sparse[60] > 4) & (depth[60] == 2))
    np.testing.assert_array_equal(through, np.arange(54, 68, 2))


def test_zones_report_the_median_at_their_centres():
    _, depth, _ = box_before_wall()
    sparse = sensors.zones(depth, np.random.default_rng(0))
    assert np.count_nonzero(sparse) == 64
    assert np.median(np.abs(sparse - depth)[sparse > 0]) < 0.02
