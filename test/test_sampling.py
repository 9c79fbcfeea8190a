import json

import cv2
import numpy as np
import pytest
from recordings import command
from scipy.spatial.distance import cdist, pdist
from scipy.stats import qmc

from depth_completion_ros.sampling import coverage, patterns, sensors, sequences
from models import box_before_wall, camera


@pytest.mark.parametrize("seed", range(20))
def test_patterns_keep_exactly_the_count_inside_the_mask(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(1, 60, 2)) < rng.random()
    count = int(rng.integers(1, mask.sum() + 5))
    for kind in patterns.KINDS:
        assert not patterns.choose(kind, mask, 0, rng).any()
        chosen = patterns.choose(kind, mask, count, rng)
        assert chosen.sum() == min(count, mask.sum())
        assert not (chosen & ~mask).any()


def test_golden_on_a_full_mask_is_the_published_sequence():
    k = np.arange(1, 501)
    expected = np.zeros((228, 304), bool)
    expected[(k / 1.618033988749895 % 1 * 228).astype(int), (k + 6) * 304 // 511] = True
    np.testing.assert_array_equal(patterns.golden(np.ones_like(expected), 500), expected)


def test_halton_has_the_papers_listed_terms_and_scipys():
    two, three = sequences.halton(9)
    assert two.tolist() == [1 / 2, 1 / 4, 3 / 4, 1 / 8, 5 / 8, 3 / 8, 7 / 8, 1 / 16, 9 / 16]
    assert three.tolist() == [1 / 3, 2 / 3, 1 / 9, 4 / 9, 7 / 9, 2 / 9, 5 / 9, 8 / 9, 1 / 27]
    expected = qmc.Halton(2, scramble=False).random(1025)[1:]
    np.testing.assert_allclose(np.transpose(sequences.halton(1024)), expected)


def test_plastic_and_r2_are_equations_4_and_5():
    phi, k = 1.32471795724474602596090885447809, np.arange(1, 501)
    np.testing.assert_allclose(sequences.plastic(500), [k / phi % 1, k * phi / (phi + 1) % 1])
    expected = np.array([0.5 + (k + 1) / phi, 0.5 + phi * (k + 1) / (phi + 1)]) % 1
    np.testing.assert_allclose(sequences.r2(500), expected)
    chosen = patterns.choose("r2", np.ones((228, 304), bool), 500, None)
    assert chosen[(expected[1] * 228).astype(int), (expected[0] * 304).astype(int)].all()


@pytest.mark.parametrize("seed", range(10))
def test_the_radii_are_those_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(8, 50, 2)) < 0.5
    chosen = patterns.random(mask, rng.integers(2, 12), rng)
    for within in mask, np.ones_like(mask):
        expected = cdist(np.argwhere(within), np.argwhere(chosen)).min(1).max()
        assert coverage.covering_radius(chosen, within) == pytest.approx(expected)
    assert coverage.covering_radius(chosen) == pytest.approx(expected)
    assert coverage.spacing(chosen) == pytest.approx(pdist(np.argwhere(chosen)).min())


@pytest.mark.parametrize("seed", range(5))
def test_poisson_disks_leave_no_room_for_another(seed):
    rng = np.random.default_rng(seed)
    mask = ~sensors.blobs((90, 120), 0.4, rng)
    points = np.argwhere(patterns.poisson(mask, 100, rng))
    gap = cdist(np.argwhere(mask), points).min(1).max()
    assert pdist(points).min() >= patterns.POISSON_SHRINK * gap


def test_sample_compares_the_patterns_and_draws_them(tmp_path, capsys):
    plot = tmp_path / "patterns.png"
    assert not command("sample", "--size", "80x60", "--count", "20,60", "--plot", plot, "--json")
    rows = json.loads(capsys.readouterr().out)
    radius = {row["pattern"]: row["r_min_px"] for row in rows if row["count"] == 60}
    assert tuple(radius) == patterns.KINDS and min(radius, key=radius.get) == "poisson"
    assert cv2.imread(str(plot)).std() > 0
    assert "--overwrite" in command("sample", "--plot", plot)


def test_sample_writes_targets_inside_the_mask_with_their_angles(tmp_path):
    mask, lens, targets = (tmp_path / name for name in ("mask.png", "calib.txt", "targets.csv"))
    allowed = np.zeros((120, 160), np.uint16)
    allowed[40:] = 1
    cv2.imwrite(str(mask), allowed)
    lens.write_text("P2: 100 0 80 0 0 110 60 0 0 0 1 0\nTr: 1 0 0 0 0 1 0 0 0 0 1 0")
    assert "pass --size" in command("sample", "--calibration", lens)
    assert not command("sample", "--mask", mask, "--calibration", lens, "-o", targets)
    assert targets.read_text().startswith("u,v,azimuth_deg,elevation_deg\n")
    u, v, *angles = np.loadtxt(targets, delimiter=",", skiprows=1).T
    assert {*zip(v, u, strict=True)} == {
        *map(tuple, np.argwhere(patterns.golden(allowed > 0, 500)))
    }
    azimuth, elevation = np.radians(angles)
    np.testing.assert_allclose(80 - 100 * np.tan(azimuth), u, atol=1e-3)
    np.testing.assert_allclose(60 - 110 * np.tan(elevation) / np.cos(azimuth), v, atol=1e-3)
    assert np.hypot(np.diff(u), np.diff(v)).mean() < 1.3 * np.sqrt(80 * 160 / 500)
    assert "the sizes differ" in command("sample", "--mask", mask, "--size", "640x480")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--pattern sobol", "one of random, halton"),
        ("--count 1,000", "whole numbers"),
        ("--count 0", "from 1"),
        ("--size 10x10", "do not fit in the 100 pixels"),
        ("--size 99999x99999", "at most"),
        ("--count 5,50 -o a.csv", "one pattern and one count"),
        ("--plot a.txt", "must end in .png"),
    ],
)
def test_sample_names_what_it_cannot_do(arguments, cause):
    assert cause in command("sample", *arguments.split())


def test_beams_are_cones_about_the_vertical():
    K = camera(200, 400)
    v, u = np.nonzero(sensors.beams(np.ones((200, 400)), K, 4, np.random.default_rng(0)))
    x, y = (u - K[0, 2]) / 300, (v - K[1, 2]) / 300
    dips = np.sort(np.degrees(np.arctan2(y, np.hypot(x, 1))))
    groups = np.split(dips, np.flatnonzero(np.diff(dips) > 1) + 1)
    assert [np.ptp(group) < 0.2 for group in groups] == [True] * 4


@pytest.mark.parametrize("count", [64, 60, 16, 12, 4])
def test_thinning_keeps_every_nth_beam_of_a_lidar_above_the_camera(count):
    K, scan = camera(600, 11, 1500), np.zeros((600, 11), np.float32)
    beams = np.arange(-16, 17)
    rows = np.rint(K[1, 2] + 1500 * (np.tan(np.radians(0.42 * beams)) - 0.08 / 4)).astype(int)
    scan[rows, 5] = 4
    kept = np.flatnonzero(sensors.thin_beams(scan, K, 64 / count)[:, 5])
    np.testing.assert_array_equal(kept, rows[beams * count % 64 < count])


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
