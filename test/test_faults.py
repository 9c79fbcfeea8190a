"""Each fault costs the frames concerned, is explained, and is got over."""

from dataclasses import replace

import numpy as np
import pytest
from scene import (
    BASE_FROM_CAMERA,
    DEPTH,
    INFO,
    MS,
    RGB,
    SCAN,
    T0,
    Robot,
    picture,
    pinhole,
    transform,
    true_depth,
)

from depth_completion_ros import Completer
from depth_completion_ros.errors import InputError, ModelError
from depth_completion_ros.geometry.backproject import coloured_cloud
from depth_completion_ros.messages import Builder
from depth_completion_ros.pipeline import Router


class Faulty(Completer):
    """Spoils its result with `fault`, while there is one."""

    fault = None

    def complete(self, *args, **kwargs):
        result = super().complete(*args, **kwargs)
        return self.fault(result) if self.fault else result


def exhaust(result):
    raise MemoryError("cannot allocate")


def test_a_sound_frame_is_right_and_so_is_its_cloud():
    robot = Robot(max_cloud_points=5000, max_range=20)
    robot.pair(0)
    (frame,) = robot.frames
    assert (frame.stamp_ns, frame.frame_id) == (T0, "camera")
    assert np.median(abs(frame.depth_m / DEPTH - 1)[frame.valid]) < 0.03
    assert frame.depth_m[frame.valid].max() <= 20
    xyz, rgb = coloured_cloud(frame)
    u, v = np.rint(xyz @ np.reshape(INFO.k, (3, 3)).T / xyz[:, 2:])[:, :2].astype(int).T
    assert len(set(zip(u, v, strict=True))) == 5000 and frame.valid[v, u].all()
    assert np.array_equal(xyz[:, 2], frame.depth_m[v, u]) and np.array_equal(rgb, RGB[v, u])
    assert not robot.drops and not robot.pipeline.monitor.explain()


def test_settings_change_between_frames():
    robot = Robot()
    robot.pair(0)
    robot.pipeline.settings = robot.pipeline.settings.updated({"max_samples": 300})
    robot.pair(100)
    first, second = (frame.sparse_m for frame in robot.frames)
    assert np.count_nonzero(second) == 300
    assert np.array_equal(second[second > 0], first[second > 0])
    with pytest.raises(InputError, match="restart"):
        robot.pipeline.settings = robot.pipeline.settings.updated({"model": "linear"})


@pytest.mark.parametrize(
    ("xyz", "cause"),
    [
        (np.empty((0, 3), np.float32), "is empty"),
        (np.full((99, 3), np.nan), "is empty"),
        (np.zeros((99, 3)), "is empty"),
        (-SCAN, "no point of the cloud in 'lidar' lands in the image"),
        (SCAN[6410:6413], "only 3 samples"),
        (SCAN / 1000 + [0.25, -0.05, -0.2], "min_range"),
    ],
)
def test_a_cloud_without_samples_gives_no_depth(xyz, cause):
    robot = Robot(min_range=0.5)
    for ms, points in enumerate([SCAN, xyz, SCAN]):
        robot.pair(100 * ms, xyz=points)
    assert robot.stamps == [0, 200] and robot.drops == {"too_few_samples": 1}
    assert robot.says(cause)


def test_a_body_frame_for_an_optical_one_is_named():
    robot = Robot()
    robot.mount(camera=transform(BASE_FROM_CAMERA[:3, 3]))
    robot.pair(0)
    assert robot.says("body frame given for an optical one")
    robot.mount()
    robot.pair(100)
    assert robot.stamps == [100]


def test_a_missing_transform_is_named_and_a_late_one_is_waited_for():
    robot = Robot(mounted=False)
    robot.pair(0)
    robot.pair(300)
    assert robot.says("no transform from 'lidar' to 'camera'")
    robot.mount()
    robot.wait(350)
    assert robot.stamps == [300] and robot.drops == {"missing_transform": 1}


def test_silent_inputs_are_named_and_nothing_piles_up():
    robot = Robot(info=None)
    assert len(robot.pipeline.monitor.explain()) == 3
    for ms in range(0, 5000, 100):
        robot.pair(ms)
    assert robot.pipeline.monitor.explain() == [robot.pipeline.monitor.silence["camera_info"]]
    robot.pipeline.add_camera_info(INFO)
    robot.wait(5000)
    assert robot.stamps == list(range(4000, 5000, 100))


@pytest.mark.parametrize("silent", ["image", "points"])
def test_a_sensor_stops_and_returns(silent):
    robot = Robot()
    robot.pair(0)
    for ms in range(100, 9000, 100):
        (robot.cloud if silent == "image" else robot.image)(ms)
    monitor = robot.pipeline.monitor
    assert monitor.explain(9000 * MS) == [monitor.silence[silent]]
    robot.pair(9000)
    assert robot.stamps == [0, 9000]


@pytest.mark.parametrize("period", [100, 20_000])
@pytest.mark.parametrize("cloud_first", [False, True])
def test_a_looped_recording_loses_no_frame(period, cloud_first):
    robot = Robot()
    stamps = [0, period, 2 * period] * 3
    for step, ms in enumerate(stamps):
        for send in (robot.image, robot.cloud)[:: -1 if cloud_first else 1]:
            send(ms, step * period)
    assert robot.stamps == stamps
    assert sum("jumped back" in line for line in robot.log) == 1  # throttled


@pytest.mark.parametrize("stream", ["image", "cloud"])
@pytest.mark.parametrize("wild", [10**9, -(10**9)])
def test_one_wild_stamp_costs_a_frame_or_two(stream, wild):
    robot = Robot()
    for ms in range(0, 800, 100):
        robot.image(wild if (ms, stream) == (300, "image") else ms, ms)
        robot.cloud(wild if (ms, stream) == (300, "cloud") else ms, ms)
    assert [ms for ms in robot.stamps if ms != 400] == [0, 100, 200, 500, 600, 700]


def test_a_changed_resolution():
    robot = Robot()
    small = pinhole(160, 100, 130.0)
    robot.pair(0)
    robot.pair(100, rgb=picture(true_depth(small)))
    robot.pipeline.add_camera_info(small)
    robot.pair(200, rgb=picture(true_depth(small)))
    assert [frame.depth_m.shape for frame in robot.frames] == [(200, 320), (100, 160)]
    assert robot.says("the image is 160x100")


@pytest.mark.parametrize("role", ["image", "points"])
def test_a_truncated_message(role):
    build = Builder(pytest.importorskip("drivers").message_class)
    robot = Robot()
    for ms in (0, 100, 200):
        at = T0 + ms * MS
        sent = {
            "image": build.image(at, "camera", RGB, "rgb8"),
            "points": build.cloud(at, "lidar", SCAN),
        }
        if ms == 100:
            sent[role].data = sent[role].data[:-100]
        for name, msg in sent.items():
            Router(robot.pipeline).feed(name, f"/{name}", msg.__msgtype__, msg, ms * MS)
        robot.wait(ms)
    assert robot.stamps == [0, 200] and robot.drops == {f"bad_{role}": 1}
    assert robot.says("truncated")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda result: replace(result, depth=np.where(DEPTH > 20, np.nan, result.depth)), "NaN"),
        (lambda result: replace(result, uncertainty=result.depth * np.inf), "NaN or infinity"),
        (exhaust, "MemoryError"),
    ],
)
def test_a_failing_network_publishes_nothing(fault, cause):
    robot = Robot(completer=Faulty("nearest"))
    for ms in range(0, 700, 100):
        robot.pipeline.completer.fault = fault if ms % 300 else None
        robot.pair(ms)
    assert robot.stamps == [0, 300, 600] and robot.says(cause)


def test_a_device_that_keeps_failing_ends_the_run():
    robot = Robot(completer=Faulty("nearest"))
    robot.pipeline.completer.fault = exhaust
    robot.pair(0)
    robot.pair(100)
    with pytest.raises(ModelError, match="3 frames in a row"):
        robot.pair(200)


@pytest.mark.parametrize("seed", range(24))
def test_output_resumes_after_any_disorder(seed):
    rng = np.random.default_rng(seed)
    robot = Robot(
        trigger=("cloud", "image")[seed % 2],
        accumulate=1 + seed % 3,
        sync_estimate_offset=seed % 4 == 3,
        sync_policy=("nearest", "exact")[seed % 8 == 0],
    )
    few = SCAN[::101]
    for now in range(0, 3000, 20):
        ms = int(rng.choice([now, now, now, now - 300, now + 10**7, -T0 // MS, 0]))
        times = rng.choice([0.0, 0.05, np.nan, 1e9], len(few)) if rng.random() < 0.3 else None
        event = rng.integers(6)
        if event < 2:
            robot.image(ms, now)
        elif event < 4:
            frame = str(rng.choice(["lidar", "lidar", "map", "camera", "nowhere", ""]))
            topic, latched = str(rng.choice(["", "/other"])), rng.random() < 0.1
            robot.cloud(ms, now, few, times, frame, topic=topic, latched=latched)
        elif event == 4:
            robot.odometry(lambda _: np.eye(4), ms, ms)
        else:
            robot.pipeline.add_camera_info(INFO if rng.random() < 0.8 else pinhole(focal=0))
    robot.pipeline.add_camera_info(INFO)
    for ms in range(4000, 7000, 100):
        robot.odometry(lambda _: np.eye(4), ms - 90, ms)
        robot.pair(ms, xyz=few)
    robot.frames += robot.pipeline.flush()
    assert robot.stamps[-5:] == list(range(6500, 7000, 100))
