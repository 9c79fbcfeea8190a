"""Held-out points never reach the input."""

from dataclasses import replace

import numpy as np
import pytest
import scene

from depth_completion_ros.data import Cloud, DepthImage, Image
from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation.holdout import (
    GROUPS,
    HoldOut,
    find_beams,
    newest_depth,
    visible,
)
from depth_completion_ros.evaluation.spread import Spread
from depth_completion_ros.evaluation.steadiness import Tracks
from depth_completion_ros.evaluation.trials import ByStamp

BEAM = np.arange(len(scene.SCAN)) % 32


def last_job(points, speed=0.0, **settings):
    """Four frames of `points(frame, world_from_base, stamp)`, and the job of the last."""
    robot = scene.Robot(accumulate=4, **settings)

    def pose(ms):
        return scene.transform((speed * ms / 1000, 0, 0))

    robot.odometry(pose, -100, 500)
    jobs = []
    for ms in range(0, 400, 100):
        stamp_ns = scene.T0 + ms * scene.MS
        robot.pipeline.add_image(Image(stamp_ns, "camera", scene.RGB), ms * scene.MS)
        robot.pipeline.add_points(points(ms // 100, pose(ms), stamp_ns), ms * scene.MS)
        jobs += robot.pipeline.poll(ms * scene.MS)
    assert len(jobs[-1].generations) == 4
    return jobs[-1], robot.pipeline


def lidar(_frame, world_from_base, stamp_ns):
    return Cloud(stamp_ns, "lidar", scene.scan(world_from_base @ scene.BASE_FROM_LIDAR))


def depth_camera(_frame, _pose, stamp_ns):
    return DepthImage(stamp_ns, "camera", scene.DEPTH.astype(np.float32))


def landmarks(frame, _pose, stamp_ns):
    """The same 300, a little elsewhere and in another order each time."""
    xyz = scene.apply(scene.BASE_FROM_LIDAR, scene.SCAN[np.isfinite(scene.SCAN).all(axis=1)])
    xyz = np.random.default_rng(0).permutation(xyz)[:300]
    rng = np.random.default_rng(frame)
    return Cloud(stamp_ns, "odom", rng.permutation(xyz + rng.normal(0, 0.005, xyz.shape)))


@pytest.mark.parametrize(
    ("points", "kind"),
    [(lidar, "auto"), (lidar, "points"), (depth_camera, "auto"), (landmarks, "auto")],
)
def test_accumulation_brings_no_held_out_point_back_while_standing(points, kind):
    job, pipeline = last_job(points)
    hold_out, newest, tested = HoldOut(kind), newest_depth(job, pipeline)[1], 0
    for group in range(GROUPS):
        thinned, held = hold_out.split(job, group)
        truth = visible(held, newest) > 0
        assert 0.15 < truth.sum() / np.count_nonzero(newest) < 0.35
        sparse = pipeline.project(thinned)[1]
        assert not (sparse == held)[truth].any()
        # Two rays can fall on one pixel, but they are different measurements.
        assert (sparse[truth] > 0).mean() < 0.05
        # The test can fail: unless the older scans are split too, they give the truth away.
        leaky = replace(job, generations=thinned.generations[:1] + job.generations[1:])
        assert (pipeline.project(leaky)[1][truth] > 0).mean() > 0.3
        tested += truth.sum()
    assert tested > 0.9 * np.count_nonzero(newest)


@pytest.mark.parametrize("speed", [0, 10])
def test_the_depth_does_not_depend_on_the_ranges_of_held_out_beams(speed):
    out = (BEAM % GROUPS == 2)[:, None]

    def falsified(*arguments):
        cloud = lidar(*arguments)
        return replace(cloud, xyz=np.where(out, 0.5 * cloud.xyz, cloud.xyz))

    frames, truths = [], []
    for points in lidar, falsified:
        job, pipeline = last_job(points, speed)
        thinned, held = HoldOut("beams").split(job, 2)
        frames.append(pipeline.process(thinned))
        truths.append(np.median(held[held > 0]))
    assert np.array_equal(frames[0].sparse_m, frames[1].sparse_m)
    assert np.array_equal(frames[0].depth_m, frames[1].depth_m)
    assert truths[1] < 0.6 * truths[0]


def test_the_truth_has_no_point_that_the_camera_cannot_see():
    job, pipeline = last_job(lidar)
    held = sum(HoldOut().split(job, group)[1] for group in (1, 3))
    truth = visible(held, newest_depth(job, pipeline)[1])
    assert scene.wrong(truth, scene.DEPTH).sum() < 0.3 * scene.wrong(held, scene.DEPTH).sum()


@pytest.mark.parametrize("seed", range(6))
def test_beams_are_found_at_any_spacing_and_height(seed):
    rng = np.random.default_rng(seed)
    count, height = rng.choice([8, 16, 32, 64, 128]), rng.choice([0, 0.04, 0.2])
    dips = np.radians(np.cumsum(rng.choice([1, 3], count) * max(12 / count, 0.2)))
    beam, azimuth = rng.integers(count, size=40_000), rng.uniform(-np.pi, np.pi, 40_000)
    rays = np.column_stack([np.cos(azimuth), np.sin(azimuth), np.tan(dips - dips.mean())[beam]])
    xyz = rays * rng.uniform(2, 40, (40_000, 1)) + (0, 0, height)
    found = find_beams(xyz.astype(np.float32)).of(xyz)
    assert len(set(zip(beam, found, strict=True))) == count  # none is cut in two
    assert len(set(found)) > 0.95 * count


def test_a_sensor_without_beams_is_named():
    assert find_beams(np.random.default_rng(0).normal(size=(20_000, 3))) is None
    with pytest.raises(InputError, match="'camera' form no beams"):
        HoldOut("beams").split(last_job(depth_camera)[0], 0)


def test_flicker_is_what_steady_motion_does_not_explain():
    texture = np.random.default_rng(0).integers(0, 256, (30, 60, 3), np.uint8)
    texture = texture.repeat(6, 0).repeat(6, 1)
    ramp = np.tile(5 + np.arange(360) / 20, (180, 1))
    shifts, stamps = (0, 8, 4), [0, 100 * scene.MS, 400 * scene.MS]
    tracks = Tracks([texture[:, s : s + 320].copy() for s in shifts], stamps)
    depths = [ramp[:, s : s + 320] - 2 * t / 1e9 for s, t in zip(shifts, stamps, strict=True)]
    assert tracks.flicker(depths) < 1e-3
    depths[1] = depths[1] / 0.9
    assert tracks.flicker(depths) == pytest.approx(0.1, abs=1e-3)


def test_a_spread_is_even_and_bounded():
    spread = Spread(10)
    for number in range(1000):
        if spread.wants_next():
            spread.add(number)
    assert spread.items == list(range(0, 1000, 128))


def test_a_second_stream_is_followed_through_gaps_and_a_rewind():
    stream = ByStamp([(2, "a"), (3, "b"), (9, "c"), (1, "d"), (4, "e")], lambda item: item[0])
    found = [stream.at(stamp) for stamp in (1, 3, 4, 1, 2, 4, 9)]
    assert [item and item[1] for item in found] == [None, "b", None, "d", None, "e", None]
