import numpy as np
import pytest
from scene import (
    BASE_FROM_CAMERA,
    BASE_FROM_LIDAR,
    EMPTY_STREET,
    STREET,
    apply,
    beams,
    pinhole,
    scan,
    transform,
    true_depth,
    wrong,
)

from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import PosedPoints
from depth_completion_ros.geometry.sparse import sparse_depth
from depth_completion_ros.settings import Settings

INFO = pinhole(640, 400, 520.0)
CAMERA = Camera.from_info(INFO, "camera", rectified=True)
DEPTH = true_depth(INFO)
UNFILTERED = {"remove_hidden": False, "remove_speckle": False}


def posed(xyz, base_from_points=BASE_FROM_LIDAR, **kind):
    camera_from_points = np.linalg.inv(BASE_FROM_CAMERA) @ base_from_points
    return PosedPoints(xyz.astype(np.float32), camera_from_points[None], **kind)


def sparse(*generations, **settings):
    return sparse_depth([[points] for points in generations], CAMERA, Settings(**settings))


def test_projection_is_a_plain_z_buffer():
    rng = np.random.default_rng(0)
    for _ in range(5):
        xyz = rng.normal(0, 4, (20_000, 3)).astype(np.float32)
        xyz[:4] = [[0, 0, 0], [np.nan, 1, 1], [np.inf, 0, 0], [-np.inf, np.inf, 0]]
        pose = transform(rng.normal(size=3), *rng.uniform(-180, 180, 3))
        expected = np.full(DEPTH.shape, np.inf)
        for x, y, z in apply(pose, xyz[4:][np.linalg.norm(xyz[4:], axis=1) > 2]):
            u, v = round(INFO.k[0] * x / z + INFO.k[2]), round(INFO.k[4] * y / z + INFO.k[5])
            if 0.001 < z < 9 and 0 <= u < INFO.width and 0 <= v < INFO.height:
                expected[v, u] = min(expected[v, u], z)
        found = sparse(PosedPoints(xyz, pose[None]), min_range=2, max_range=9, **UNFILTERED)
        assert np.count_nonzero(found) > 100
        assert (~np.isclose(found, np.nan_to_num(expected, posinf=0), rtol=1e-5)).sum() <= 2


@pytest.mark.parametrize("count", [16, 32, 64])
@pytest.mark.parametrize("mount", [(0, 0, 1.9), (0.2, -0.6, 1.2), (-0.5, -0.4, 1.7)])
def test_points_that_only_the_lidar_sees_are_dropped(count, mount):
    base_from_lidar = transform(mount)
    points = posed(scan(base_from_lidar, directions=beams(count, 500)), base_from_lidar)
    before, after = sparse(points, **UNFILTERED), sparse(points)
    # Above the highest beam that hits the van, nothing tells that the van is there.
    behind_van = wrong(before, DEPTH) & (DEPTH > 6.5)
    behind_van[: np.nonzero(np.isclose(before, 6.8, atol=0.01) & (DEPTH < 6.81))[0].min() + 3] = (
        False
    )
    assert behind_van.sum() > 5
    assert np.count_nonzero(after[behind_van]) <= 0.15 * behind_van.sum()
    right = (before > 0) & ~wrong(before, DEPTH)
    assert np.count_nonzero(after[right]) > 0.99 * right.sum()


def test_a_dense_scan_that_was_moved_into_the_cameras_frame_is_cleaned_too():
    base_from_lidar = transform((0, 0, 1.9))
    xyz = apply(base_from_lidar, scan(base_from_lidar, directions=beams(64, 500)))
    points = posed(apply(np.linalg.inv(BASE_FROM_CAMERA), xyz), BASE_FROM_CAMERA)
    before, after = sparse(points, **UNFILTERED), sparse(points)
    assert wrong(after, DEPTH).sum() < 0.2 * wrong(before, DEPTH).sum()
    assert np.count_nonzero(after) > 0.99 * np.count_nonzero(before[~wrong(before, DEPTH)])


def test_a_narrow_gap_stays_open():
    boxes = [*EMPTY_STREET, ((10, 0.25, 0), (11, 3, 3)), ((10, -3, 0), (11, -0.25, 3))]
    points = posed(scan(boxes=boxes, directions=beams(64, 500)))
    gap = true_depth(INFO, boxes=boxes)[150:200, 315:325] > 20
    before, after = (sparse(points, **rules)[150:200, 315:325][gap] for rules in (UNFILTERED, {}))
    assert np.count_nonzero(after) == np.count_nonzero(before) > 30


@pytest.mark.parametrize("count", [4, 16, 64])
def test_a_pole_one_return_wide_is_not_taken_for_rain(count):
    boxes = [*EMPTY_STREET, ((6, -0.012, 0), (6.02, 0.012, 5))]
    points = posed(scan(transform((0, 0, 1.4)), boxes, beams(count, 401)), transform((0, 0, 1.4)))
    before, after = sparse(points, **UNFILTERED), sparse(points)
    pole = np.isclose(before, 5.8, atol=0.01) & (true_depth(INFO, boxes=boxes) < 5.9)
    assert pole.sum() >= count // 2
    assert np.array_equal(after[pole], before[pole])


def test_rain_is_dropped_and_the_second_return_kept():
    rng = np.random.default_rng(0)
    directions = beams(64, 500)
    dry = scan(directions=directions)
    hit = rng.choice(len(dry), 100, replace=False)
    first = dry.copy()
    first[hit] = directions[hit] * rng.uniform(1, 3.5, (100, 1))
    dual = posed(np.vstack([first, dry]))
    drops = [
        ((image > 0) & (image < 3.4)).sum() for image in (sparse(dual, **UNFILTERED), sparse(dual))
    ]
    assert drops[0] > 50 and drops[1] <= 0.15 * drops[0]
    assert np.count_nonzero(sparse(dual)) > 0.995 * np.count_nonzero(sparse(posed(dry)))


def surface(box, spacing):
    axes = [
        np.linspace(a, b, max(round((b - a) / spacing), 1) + 1) for a, b in zip(*box, strict=True)
    ]
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)


@pytest.mark.parametrize("spacing", [0.02, 0.1])
def test_a_maps_points_behind_a_wall_go_and_those_through_its_door_stay(spacing):
    near = [((2.2, 0.45, -1), (2.2, 5, 4)), ((2.2, -5, -1), (2.2, -0.45, 4))]
    far = ((8, -8, -4), (8, 8, 6))
    xyz = np.vstack([surface(box, spacing) for box in (*near, far)])
    found = sparse(posed(xyz, np.eye(4), source="world"))
    everything = sparse(posed(xyz, np.eye(4), source="world"), **UNFILTERED)
    depth = true_depth(INFO, boxes=[*near, far])
    assert wrong(everything, depth).sum() > 3000
    assert wrong(found, depth).sum() == 0
    door = (depth > 7) & (everything > 0)
    assert np.count_nonzero(found[door]) > 0.97 * door.sum()


def rosette(seed):
    """Directions that do not repeat, as a Livox's."""
    azimuth, elevation = np.radians(
        np.random.default_rng(seed).uniform((-40, -25), (40, 25), (12_000, 2))
    ).T
    return np.column_stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)])


@pytest.mark.parametrize("pattern", [rosette, lambda _: beams(32, 500)], ids=["livox", "beams"])
def test_a_walker_leaves_no_ghost_and_no_old_background(pattern):
    scenes = [[*STREET, ((4, y, 0), (4.3, y + 0.5, 1.8))] for y in (-1.0, -0.4, 0.2)]
    scans = [posed(scan(boxes=boxes, directions=pattern(n))) for n, boxes in enumerate(scenes)]
    depth = true_depth(INFO, boxes=scenes[0])
    found, newest = sparse(*scans), sparse(scans[0])
    added = np.where(newest > 0, 0, found)
    stale = sum(wrong(sparse(old), depth).sum() for old in scans[1:])
    assert stale > 1000
    assert wrong(added, depth).sum() < 0.1 * stale
    if pattern is rosette:
        assert np.count_nonzero(found) > 2.3 * np.count_nonzero(newest)
