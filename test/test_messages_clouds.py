import struct
from dataclasses import replace

import drivers
import numpy as np
import pytest
from drivers import CLOUD, LAYOUTS, STAMP_NS

from depth_completion_ros.errors import InputError
from depth_completion_ros.messages import backends, decode_points

rng = np.random.default_rng(0)
XYZ = rng.uniform(-50, 50, (500, 3)).astype(np.float32)
SECONDS = np.linspace(0, 0.1, len(XYZ))


def decode(msg):
    return decode_points(msg, msg.__msgtype__)


def returns(cloud):
    return cloud.xyz[np.isfinite(cloud.xyz).all(1) & cloud.xyz.any(1)]


@pytest.mark.parametrize("deliver", [lambda msg: msg, drivers.as_rclpy], ids=["bag", "live"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_points_and_their_times(name, deliver):
    msg = deliver(drivers.cloud(LAYOUTS[name], XYZ, SECONDS, frame="/lidar"))
    before = bytes(msg.data)
    cloud = decode_points(msg, CLOUD)
    assert (cloud.stamp_ns, cloud.frame_id) == (STAMP_NS, "lidar")
    assert cloud.xyz.dtype in (np.float32, np.float64)
    np.testing.assert_array_equal(returns(cloud), XYZ)
    assert bytes(msg.data) == before
    if LAYOUTS[name].clock:
        assert cloud.times_s.dtype == np.float32
        np.testing.assert_allclose(cloud.times_s[: len(XYZ)], SECONDS, atol=1e-6)
        assert np.abs(cloud.times_s).max() <= 0.11, "an empty return's time is left unset"
    else:
        assert cloud.times_s is None


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_distributions_decoder_gives_the_same_arrays(name, monkeypatch):
    pytest.importorskip("sensor_msgs_py", reason="needs a ROS distribution")
    msg = drivers.as_rclpy(drivers.cloud(LAYOUTS[name], XYZ, SECONDS))
    assert backends.point_dtype().__module__.startswith("sensor_msgs_py")
    theirs = decode_points(msg, CLOUD)
    from_pypi = backends.point_dtype(distribution=False)
    monkeypatch.setattr(backends, "point_dtype", lambda: from_pypi)
    ours = decode_points(msg, CLOUD)
    np.testing.assert_array_equal(theirs.xyz, ours.xyz)
    np.testing.assert_array_equal(theirs.times_s, ours.times_s)


@pytest.mark.parametrize("stamp_ns", [0, 300_000_000, 4 * 10**9, 900 * 10**9, STAMP_NS])
@pytest.mark.parametrize("start_s", [0, -0.1])
@pytest.mark.parametrize("name", ["velodyne", "hesai", "livox"])
def test_times_are_read_on_any_epoch_and_either_side_of_the_stamp(name, start_s, stamp_ns):
    cloud = decode(drivers.cloud(LAYOUTS[name], XYZ, SECONDS + start_s, stamp_ns))
    np.testing.assert_allclose(cloud.times_s[1 : len(XYZ) - 1], SECONDS[1:-1] + start_s, atol=1e-6)


@pytest.mark.parametrize("sensor_ns", [900 * 10**9, 946_684_800 * 10**9, STAMP_NS - 37 * 10**9])
@pytest.mark.parametrize("name", ["hesai", "livox"])
def test_times_on_another_clock_than_the_stamp_are_not_used(name, sensor_ns):
    msg = replace(drivers.cloud(LAYOUTS[name], XYZ, SECONDS, sensor_ns), header=drivers.header())
    assert decode(msg).times_s is None


def test_random_layouts():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        offset, specs = 0, []
        for name in rng.permutation([*"xyz", "intensity"]):
            kind = rng.choice(["f4", "f8"])
            offset += rng.integers(4)
            specs.append(f"{name}:{kind}@{offset}")
            offset += int(kind[1])
        rows, padding, spare = map(int, rng.integers(1, 6, 3))
        layout = drivers.Layout(
            int(offset) + spare, "", None, np.nan, rows, padding, "<>"[seed % 2], " ".join(specs)
        )
        np.testing.assert_array_equal(returns(decode(drivers.cloud(layout, XYZ))), XYZ)


def test_far_off_coordinates_keep_their_precision():
    utm = XYZ + np.array([456_000.0, 5_429_000.0, 0])
    np.testing.assert_array_equal(decode(drivers.cloud(LAYOUTS["float64"], utm)).xyz, utm)


@pytest.mark.parametrize("name", ["hesai", "ouster"])
def test_an_unset_row_step_does_no_harm(name):
    msg = replace(drivers.cloud(LAYOUTS[name], XYZ), row_step=0)
    np.testing.assert_array_equal(returns(decode(msg)), XYZ)


def test_empty_clouds_have_no_points():
    msg = replace(drivers.cloud(LAYOUTS["ouster"], XYZ), width=0, fields=[], point_step=0)
    for empty in (msg, drivers.point_list(XYZ[:0]), drivers.livox([], [])):
        assert decode(empty).xyz.shape == (0, 3)


GOOD = drivers.cloud(LAYOUTS["padded_rows"], XYZ)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": GOOD.data[:-100]}, "truncated"),
        ({"data": GOOD.data[:0]}, "truncated"),
        ({"fields": GOOD.fields[1:]}, "needs the fields x, y and z"),
        ({"point_step": 12}, "overrun its point_step"),
        ({"row_step": 10}, "row_step is 10"),
        ({"width": 10**8}, "the limit is 20,000,000"),
        ({"fields": [replace(f, datatype=3) for f in GOOD.fields]}, "not integers"),
        ({"fields": [replace(f, datatype=0) for f in GOOD.fields]}, "datatype 0"),
    ],
)
def test_a_bad_cloud_is_refused_by_cause(change, message):
    with pytest.raises(InputError, match=message):
        decode(replace(GOOD, **change))


def test_point_lists():
    np.testing.assert_array_equal(decode(drivers.point_list(XYZ)).xyz, XYZ)
    cloud = decode(drivers.livox(XYZ, SECONDS))
    np.testing.assert_array_equal(cloud.xyz, XYZ)
    np.testing.assert_allclose(cloud.times_s, SECONDS, atol=1e-6)


def test_a_laser_scan_keeps_only_ranges_that_were_measured():
    scan = drivers.make(
        "sensor_msgs/msg/LaserScan",
        header=drivers.header(),
        angle_min=-np.pi / 2,
        angle_max=2 * np.pi,
        angle_increment=np.pi / 2,
        time_increment=0.01,
        scan_time=0.1,
        range_min=0.2,
        range_max=30.0,
        ranges=np.array([1, 2, 3, 0.1, 30, np.inf, np.nan], np.float32),
        intensities=np.zeros(0, np.float32),
    )
    cloud = decode(scan)
    np.testing.assert_allclose(returns(cloud), [[0, -1, 0], [2, 0, 0], [0, 3, 0]], atol=1e-6)
    np.testing.assert_allclose(cloud.times_s[:3], [0, 0.01, 0.02])


def test_a_real_cloud_with_a_26_byte_step(data):
    raw = (data / "ros_messages/cloud_point_step_26.cdr").read_bytes()
    msg = drivers.standard_types().deserialize_cdr(raw, CLOUD)
    cloud = decode(msg)
    assert cloud.xyz.shape == (64000, 3)
    np.testing.assert_allclose(cloud.xyz[0], [-0.0310211, 1.1178442, 0.28954104], rtol=1e-6)
    seconds = [t - STAMP_NS / 1e9 for (t,) in struct.iter_unpack("<18xd", msg.data)]
    np.testing.assert_allclose(cloud.times_s, seconds, atol=1e-6)
