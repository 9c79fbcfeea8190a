import numpy as np
import pytest
from scene import BASE_FROM_LIDAR, DEPTH, SCAN, Robot, beams, scan, transform, wrong

from depth_completion_ros.data import Pose

FEW = SCAN[::23]


def play(robot, images, clouds):
    """Deliver (stamp, arrival) pairs in order of arrival."""
    events = sorted(
        [(arrival, 0, stamp) for stamp, arrival in images]
        + [(arrival, 1, stamp) for stamp, arrival in clouds]
    )
    for arrival, is_cloud, stamp in events:
        robot.wait(arrival)
        robot.cloud(stamp, arrival, FEW) if is_cloud else robot.image(stamp, arrival)
    robot.frames += robot.pipeline.flush()


@pytest.mark.parametrize("seed", range(8))
def test_each_cloud_gets_its_closest_image_whichever_arrives_first(seed):
    rng = np.random.default_rng(seed)
    period, (image_delay, cloud_delay) = int(rng.choice([20, 34, 50])), rng.integers(0, 150, 2)
    images = list(range(0, 1300, period))
    clouds = [int(ms + rng.integers(0, 25) * 2) for ms in range(200, 1200, 100)]
    clouds = [ms + (2 * (ms % period) == period) for ms in clouds]  # no ties
    robot = Robot()
    play(
        robot,
        [(ms, ms + int(image_delay)) for ms in images],
        [(ms, ms + int(cloud_delay)) for ms in clouds],
    )
    assert robot.stamps == [min(images, key=lambda ms: abs(ms - cloud)) for cloud in clouds]
    assert not robot.drops


def test_it_waits_only_for_an_image_that_is_due_and_no_longer_than_the_slop():
    robot = Robot()
    robot.image(0)
    robot.image(50)
    robot.cloud(70)
    assert robot.stamps == [50]
    robot.image(100)
    robot.cloud(140)
    robot.wait(199)
    assert robot.stamps == [50] and robot.pipeline.waiting
    robot.wait(200)
    assert robot.stamps == [50, 100] and not robot.pipeline.waiting


def test_a_faster_lidar_gives_each_image_one_frame():
    robot = Robot()
    play(robot, [(ms, ms) for ms in range(0, 500, 100)], [(ms, ms) for ms in range(0, 401, 50)])
    assert robot.stamps == [0, 100, 200, 300, 400]


@pytest.mark.parametrize(("stamp", "first_s"), [(0, 0.0), (100, -0.1)], ids=["start", "end"])
def test_the_time_of_the_points_in_view_decides(stamp, first_s):
    # The sweep starts 60 degrees right of the camera, and turns away from it.
    xyz = np.roll(scan(directions=beams(8, 360, 180)), -240 * 8, axis=0)
    times = first_s + np.linspace(0, 0.1, len(xyz))
    robot = Robot()
    for ms in range(0, 130, 20):
        robot.image(ms)
    robot.cloud(stamp, 125, xyz, times)
    assert robot.stamps == [80]


def test_exact_pairs_equal_header_stamps_only():
    robot = Robot(sync_policy="exact")
    play(robot, [(ms, ms) for ms in (0, 100, 200)], [(0, 0), (101, 101), (200, 200)])
    assert robot.stamps == [0, 200] and robot.drops == {"unpaired": 1}


@pytest.mark.parametrize("ahead", [2_500, -1_600_000_000_000])
def test_another_clock_is_measured_and_then_corrected(ahead):
    def run(**settings):
        robot = Robot(**settings)
        images = [(ms, ms + 5) for ms in range(0, 1500, 50)]
        play(robot, images, [(ms + ahead, ms + 5 + ms % 3) for ms in range(100, 1500, 100)])
        return robot

    robot = run()
    assert not robot.frames
    (advice,) = robot.pipeline.monitor.explain()
    offset = float(advice.split("sync.offset: ")[1].split()[0])
    assert offset == pytest.approx(-ahead / 1000, abs=0.003)
    for robot in (run(sync_offset=offset), run(sync_estimate_offset=True)):
        assert robot.stamps == list(range(100, 1500, 100))


def test_an_offset_small_enough_to_pair_is_told_once():
    robot = Robot()
    times = range(0, 4000, 100)
    play(robot, [(ms, ms) for ms in times], [(ms - 200, ms) for ms in times])
    assert robot.frames and sum("set sync.offset: 0.200" in line for line in robot.log) == 1


def test_two_lidars_share_a_frame_and_either_may_stop():
    robot = Robot(extra_points=("/side",))
    base_from_side = transform((0.1, -0.1, 1.1), yaw=-40)
    robot.pipeline.tf.add(Pose(0, "base_link", "side", base_from_side), static=True)
    left = scan(BASE_FROM_LIDAR)[: len(SCAN) // 2]
    right = scan(base_from_side, directions=beams(half_fan=35))
    for ms in range(0, 2000, 100):
        robot.image(ms)
        if not 500 <= ms < 1500:
            robot.cloud(ms, ms + 10, left)
        if ms < 1700:
            robot.cloud(ms + 20, ms + 30, right, frame="side", topic="/side")
    robot.frames += robot.pipeline.flush()
    halves = {
        stamp: (frame.sparse_m[:, :150].any(), frame.sparse_m[:, 200:].any())
        for stamp, frame in zip(robot.stamps, robot.frames, strict=True)
    }
    assert list(halves) == list(range(0, 2000, 100))
    assert [halves[ms] for ms in (0, 400, 1200, 1600, 1900)] == [
        (True, True), (True, True), (False, True), (True, True), (True, False),
    ]  # fmt: skip
    first = robot.frames[0].sparse_m
    assert wrong(first, DEPTH).sum() < 0.01 * np.count_nonzero(first)
