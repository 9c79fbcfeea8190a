"""The player and `doctor --live`, over DDS."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import drivers
import numpy as np
import pytest
import scene
from drive import drive, without
from live import PATIENCE_S, node_command, pixels, running, share_alike
from recordings import command, depths, run, street, to_ros_1, write_bag

from depth_completion_ros.calibration import save_calibration
from depth_completion_ros.data import Calibration
from depth_completion_ros.node.message_types import message_type

CLI = [sys.executable, "-m", "depth_completion_ros.cli"]


@pytest.fixture
def rig(tmp_path):
    """In place of TF, which the wheels lack."""
    save_calibration(tmp_path / "rig.yaml", Calibration(None, scene.CAMERA_FROM_LIDAR))
    return tmp_path / "rig.yaml"


@contextmanager
def playing(source):
    player = subprocess.Popen([*CLI, "play", source, "--loop"])
    try:
        yield
        player.terminate()
        assert player.wait(PATIENCE_S) == 0
    finally:
        player.kill()


def test_a_ros_1_bag_of_livox_points_is_played_to_the_node_with_a_clock(tmp_path, rig):
    times = np.zeros(len(scene.SCAN))
    entries = street(points=lambda stamp: drivers.livox(scene.SCAN, times, stamp, "lidar"))
    flat = [
        ("/" + topic.rpartition("/")[2].removesuffix("_raw"), *rest) for topic, *rest in entries
    ]
    source = to_ros_1(write_bag(tmp_path / "in", flat))
    assert run(source, tmp_path / "out") == ""
    expected, ticks = depths(tmp_path / "out"), []
    with playing(source), running(node_command(calibration_file=rig), tmp_path) as peer:
        clock = message_type("rosgraph_msgs/msg/Clock")
        peer.node.create_subscription(clock, "/clock", lambda msg: ticks.append(msg.clock), 10)
        peer.until(lambda: ticks and peer.heard["depth/image"])
        for stamp, msg in peer.heard["depth/image"].items():
            assert share_alike(pixels(msg), expected[stamp]) > 0.999
    assert {tick.sec for tick in ticks} <= {scene.T0 // 10**9 - 1, scene.T0 // 10**9}


def test_doctor_finds_the_topics_and_a_fault_of_a_live_robot(tmp_path, rig, capsys):
    entries = without(drive(info=replace(scene.INFO, width=640)), "/tf", "/tf_static")
    flags = "--calibration", rig, "--model=nearest", "--json", "-o", tmp_path / "out"
    with playing(write_bag(tmp_path / "in", entries)):
        assert command("doctor", "--live", "--end", 5, *flags) == 1
    report = json.loads(capsys.readouterr().out)
    assert "camera_size" in [problem["kind"] for problem in report["problems"]]
    points = report["topics"]["/points"]
    assert points["reliable"] and points["rate_hz"] == pytest.approx(10)
    assert "image:=/front/image_raw" in report["commands"]["launch"]
