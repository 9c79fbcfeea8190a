"""A bag gives the same depth as a node that drops no frame."""

import drivers
import live
import numpy as np
import pytest
import scene
from recordings import command, depths, street, write_bag

from depth_completion_ros import bags
from depth_completion_ros.calibration import save_calibration
from depth_completion_ros.data import Calibration
from depth_completion_ros.settings import Settings

KITTI = "kitti_raw/2011_09_26/2011_09_26_drive_0013_sync"
MODEL = "realtime"


def assert_node_and_run_agree(source, folder, count, **parameters):
    parameters["model"] = MODEL
    flags = [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
    assert command("run", source, "-o", folder / "out", *flags) == ""
    recorded = depths(folder / "out")
    assert len(recorded) == count

    with bags.open_recording(source) as recording:
        roles = bags.find_topics(recording, settings=Settings().updated(parameters))
        played = {
            role: [message.load() for message in recording.messages([topic])]
            for topic, role in roles.items()
        }
    sensors = [role for role in ("camera_info", "image", "points") if role in played]
    frames = list(zip(*map(played.get, sensors), strict=True))
    # ROS would read a bare 02 as a number.
    typed = {name: f'"{value}"' for name, value in parameters.items()}
    with live.running(live.node_command(**typed), folder) as peer:

        def send(frame, stamp_ns=None):
            for role, msg in zip(sensors, frame, strict=True):
                msg = drivers.as_rclpy(msg)
                if stamp_ns:
                    msg.header = live.build.header(stamp_ns, msg.header.frame_id)
                peer.send(f"/{role}", msg)

        if "calibration_file" not in parameters:
            peer.send("/tf_static", drivers.as_rclpy(played["tf_static"][0]), latched=True)
            peer.send("/tf", live.build.transforms([]))
        # Both ends have discovered each other once a frame from a minute earlier comes back.
        heard, early_ns = peer.heard["depth/image"], min(recorded) - 60 * 10**9

        def send_early():
            send(frames[0], early_ns + next(peer.clock) * scene.MS)

        peer.until(lambda: heard, send_early, 1)
        if "calibration_file" not in parameters:
            for msg in played["tf"]:
                peer.send("/tf", drivers.as_rclpy(msg))
            # The poses have arrived once the node finds an early frame to be older than they are.
            peer.until(lambda: "pose_timeout" in peer.log, send_early, 1)
        for frame, (stamp_ns, depth) in zip(frames, recorded.items(), strict=True):
            send(frame)
            peer.until(lambda stamp_ns=stamp_ns: stamp_ns in heard)
            assert np.isfinite(depth).mean() > 0.3
            assert live.share_alike(live.pixels(heard[stamp_ns]), depth) > 0.999


def test_on_a_generated_scene(tmp_path):
    save_calibration(tmp_path / "rig.yaml", Calibration(None, scene.CAMERA_FROM_LIDAR))
    source = write_bag(tmp_path / "in", street())
    assert_node_and_run_agree(source, tmp_path, 3, calibration_file=tmp_path / "rig.yaml")


def test_on_kitti_with_its_calibration_files(data, tmp_path):
    files = {"calibration_file": (data / KITTI).parent, "calibration_camera": "02"}
    assert_node_and_run_agree(data / KITTI, tmp_path, 5, fixed_frame="", **files)


def test_on_kitti_with_tf_and_motion(data, tmp_path):
    pytest.importorskip("tf2_ros", reason="needs a ROS distribution")
    assert_node_and_run_agree(data / KITTI, tmp_path, 5)
