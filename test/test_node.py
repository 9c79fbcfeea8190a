"""The node over real DDS. The tests share one process, which has to survive them all."""

import os
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest
import yaml
from live import build, node_command, pixels, running, share_alike
from scene import (
    CAMERA_FROM_LIDAR,
    DEPTH,
    INFO,
    MS,
    RGB,
    SCAN,
    T0,
    Robot,
    picture,
    pinhole,
    true_depth,
)

from depth_completion_ros import messages
from depth_completion_ros.calibration import save_calibration
from depth_completion_ros.data import Calibration
from depth_completion_ros.node.message_types import message_type
from depth_completion_ros.resources import config_dir
from depth_completion_ros.settings import PARAMETERS

OK, WARN, ERROR = b"\0", b"\1", b"\2"
SENSORS = ("/image", "/camera_info", "/points")


@pytest.fixture(scope="module")
def calibration(tmp_path_factory):
    path = tmp_path_factory.mktemp("rig") / "rig.yaml"
    save_calibration(path, Calibration(camera_from_lidar=CAMERA_FROM_LIDAR, lidar_frame="lidar"))
    return str(path)


@pytest.fixture(scope="module")
def peer(tmp_path_factory, calibration):
    # Simulated time that never ticks must stop nothing.
    command = node_command(model="realtime", calibration_file=calibration, use_sim_time=True)
    with running(command, tmp_path_factory.mktemp("node")) as peer:
        yield peer
        assert peer.interrupt() == 0 and "Traceback" not in peer.log


def test_silence_is_explained(peer):
    peer.reports("nothing publishes '/points'; start its driver, or remap points:=TOPIC")
    assert peer.status.level == ERROR


def test_every_output_is_what_the_pipeline_gives(peer, calibration):
    peer.listen(*messages.OUTPUTS.keys() - {"depth/image"})
    peer.until(lambda: all(peer.heard[name] for name in messages.OUTPUTS), peer.depth)
    stamp, _ = messages.header(depth := peer.depth())
    peer.until(lambda: all(stamp in peer.heard[name] for name in messages.OUTPUTS))
    robot = Robot(mounted=False, model="realtime", calibration_file=calibration)
    robot.pair((stamp - T0) // MS)
    for name in messages.OUTPUTS:
        expected = messages.encode(name, robot.frames[0], message_type)
        heard = peer.heard[name][stamp]
        if name == "depth/camera_info":
            assert heard == expected
        elif name == "points":
            assert (heard.header, heard.fields) == (expected.header, expected.fields)
            assert heard.width == pytest.approx(expected.width, rel=0.001)
        else:
            assert heard.header == expected.header
            assert share_alike(pixels(heard), pixels(expected)) > 0.999, name
    assert np.isfinite(pixels(depth)).mean() > 0.3
    assert np.nanmedian(abs(pixels(depth) / DEPTH - 1)) < 0.02


def test_diagnostics_carry_the_figures(peer):
    peer.until(lambda: peer.status.level == OK and "latency.total_ms" in peer.figures, peer.depth)
    assert float(peer.figures["rate.image_hz"]) > 0 < float(peer.figures["latency.complete_ms"])
    assert int(peer.figures["samples"]) > 1000 and peer.figures["device"] in peer.log


def test_rviz_shows_topics_that_exist_with_a_qos_that_hears_them(peer):
    rviz = yaml.safe_load((config_dir() / "depth_completion.rviz").read_text())
    displays = [d for d in rviz["Visualization Manager"]["Displays"] if "Topic" in d]
    topics = [display["Topic"] for display in displays]
    classes = {d["Topic"]["Value"]: d["Class"].rpartition("/")[2] for d in displays}
    shown = {topic["Value"].removeprefix("/depth_completion/") for topic in topics}
    assert shown == messages.OUTPUTS.keys() - {"depth/camera_info", "depth/sparse"}
    assert all(display["Enabled"] for display in rviz["Visualization Manager"]["Displays"])
    for topic in topics:
        (publisher,) = peer.node.get_publishers_info_by_topic(topic["Value"])
        assert publisher.topic_type.rpartition("/")[2] == classes[topic["Value"]]
        assert publisher.qos_profile.reliability.name == topic["Reliability Policy"].upper()
        assert publisher.qos_profile.durability.name == topic["Durability Policy"].upper()


def test_parameters_are_described_change_live_and_refuse_bad_values(peer):
    described = peer.call("describe_parameters", names=list(PARAMETERS)).descriptors
    assert [d.description for d in described] == [p.description for p in PARAMETERS.values()]
    assert described[list(PARAMETERS).index("accumulate")].integer_range[0].to_value == 50
    assert peer.set("max_range", 10).successful and peer.set("depth_encoding", "16UC1").successful
    for name, value in [
        ("max_range", -1.0),
        ("max_range", "far"),
        ("min_range", 11.0),
        ("model", "linear"),
    ]:
        result = peer.set(name, value)
        assert not result.successful and name in result.reason
    assert peer.call("get_parameters", names=["max_range"]).values[0].integer_value == 10
    assert 9000 < pixels(peer.depth()).max() <= 10_000
    assert (
        peer.set("max_range", 200.0).successful and peer.set("depth_encoding", "32FC1").successful
    )


def test_a_clock_that_jumps_back(peer):
    peer.depth()
    peer.clock = iter(range(-60_000, 10**9, 100))
    assert messages.header(peer.depth())[0] < T0
    peer.reports("jumped back", peer.pair)


def test_a_sensor_that_stops_and_returns(peer):
    peer.reports("'/points' has a publisher but is silent", peer.image)
    peer.depth()


def test_sensors_on_different_clocks(peer):
    def skewed(ms):
        peer.image(ms)
        peer.cloud(ms + 3_600_000)

    peer.reports("s ahead of the camera's", skewed)
    advice = peer.status.message.split("sync.offset: ")[1].split()[0]
    assert float(advice) == pytest.approx(-3600, abs=0.5)
    assert peer.set("sync.offset", -3600).successful
    peer.depth(skewed)
    assert (
        peer.set("sync.offset", 0).successful and peer.set("sync.estimate_offset", True).successful
    )
    peer.depth(skewed)
    assert peer.set("sync.estimate_offset", False).successful


def test_a_missing_transform(peer):
    peer.reports(
        "no transform from 'rear' to 'camera'",
        lambda ms: (peer.image(ms), peer.cloud(ms, frame="rear")),
    )
    peer.depth()


def test_an_empty_cloud_a_truncated_one_and_a_new_resolution(peer):
    def truncated(ms):
        cloud = build.cloud(T0 + ms * MS, "lidar", SCAN)
        cloud.data = cloud.data[:1000]
        peer.image(ms)
        peer.send("/points", cloud)

    peer.reports("is empty", lambda ms: (peer.image(ms), peer.cloud(ms, SCAN[:0])))
    peer.reports("truncated", truncated)
    small = pinhole(160, 100, 130.0)
    rgb = picture(true_depth(small))
    assert peer.depth(lambda ms: (peer.image(ms, rgb, small), peer.cloud(ms))).width == 160


def test_a_stalled_subscriber_stalls_nothing(peer):
    program = (
        "import rclpy, sensor_msgs.msg as m; rclpy.init(); n = rclpy.create_node('stalled');"
        "n.create_subscription(m.Image, '/depth_completion/depth/image',"
        " lambda _: print(flush=True), 5); rclpy.spin(n)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as stalled:
        try:
            os.set_blocking(stalled.stdout.fileno(), False)
            peer.until(stalled.stdout.read, peer.depth)
            stalled.send_signal(signal.SIGSTOP)
            assert len({messages.header(peer.depth()) for _ in range(15)}) == 15
        finally:
            stalled.send_signal(signal.SIGCONT)
            stalled.terminate()


def test_best_effort_publishers_are_heard(peer):
    peer.unplug(*SENSORS)
    assert peer.depth(lambda ms: peer.pair(ms, reliable=False)).width == 320


def test_other_types_are_followed_and_a_wrong_one_is_named(peer):
    peer.unplug(*SENSORS)
    wrong = peer.node.create_publisher(message_type("std_msgs/msg/String"), "/points", 1)
    peer.reports("'/points' carries std_msgs/msg/String")
    peer.node.destroy_publisher(wrong)
    png = cv2.imencode(".png", RGB)[1].tobytes()
    depth = np.where(np.random.default_rng(0).random(DEPTH.shape) < 0.05, DEPTH * 1000, 0)

    def play(ms):
        header = build.header(T0 + ms * MS, "camera")
        compressed = message_type("sensor_msgs/msg/CompressedImage")
        peer.send("/camera_info", build.camera_info(0, "camera", INFO))
        peer.send("/image", compressed(header=header, format="png", data=png))
        peer.send("/points", build.image(T0 + ms * MS, "camera", depth.astype(np.uint16), "16UC1"))

    assert np.nanmedian(abs(pixels(peer.depth(play)) / DEPTH - 1)) < 0.03


def test_livoxs_own_type_is_answered_with_what_to_change():
    from depth_completion_ros.node.inputs import wrong_type

    text = wrong_type("/livox/lidar", {"livox_ros_driver2/msg/CustomMsg"}, messages.POINT_TYPES)
    assert "set xfer_format: 0" in text
