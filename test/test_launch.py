"""With a ROS installation: `colcon build`, `ros2 launch`, tf2 and `message_filters`."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from drive import drive
from drivers import as_rclpy
from live import PATIENCE_S, build, node_command, pixels, running, share_alike
from recordings import command, depths, write_bag
from scene import (
    BASE_FROM_CAMERA,
    BASE_FROM_LIDAR,
    INFO,
    MS,
    T0,
    transform,
    true_depth,
    wrong,
)

from depth_completion_ros import messages
from depth_completion_ros.bags import completed_frames, find_topics, open_recording
from depth_completion_ros.data import Pose
from depth_completion_ros.pipeline import Pipeline

for module in ("launch_ros", "tf2_ros", "message_filters"):
    pytest.importorskip(module, reason=f"needs a ROS installation with {module}")

MOUNTS = [
    Pose(0, "base_link", "camera", BASE_FROM_CAMERA),
    Pose(0, "base_link", "lidar", BASE_FROM_LIDAR),
]


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """The command that launches the package, built in a workspace of its own."""
    if not (shutil.which("colcon") and shutil.which("ros2")):
        pytest.skip("needs colcon and ros2")
    workspace = tmp_path_factory.mktemp("workspace")
    source = Path(__file__).resolve().parents[1]
    subprocess.run(["colcon", "build", "--paths", source], cwd=workspace, check=True)
    script = '. "$0" && exec ros2 launch depth_completion_ros complete.launch.py "$@"'
    return ["bash", "-c", script, str(workspace / "install" / "setup.bash")]


def settle(peer):
    """Wait until the node has had time for all that was sent: until its second next report."""
    for _ in range(2):
        peer.status = None
        peer.until(lambda: peer.status)


def test_the_launched_node_completes_kitti_as_a_recording_does(launch, data, tmp_path):
    drive = data / "kitti_raw" / "2011_09_26" / "2011_09_26_drive_0013_sync"
    with open_recording(drive) as recording:
        roles = find_topics(recording)
        expected = list(completed_frames(recording.messages(roles), roles, Pipeline()))
        played = {
            topic: [as_rclpy(m.load()) for m in recording.messages([topic])] for topic in roles
        }
    assert len(expected) == 5
    with running([*launch, "image:=/camera/image_rect", "points:=/points"], tmp_path) as peer:
        peer.send("/tf_static", *played.pop("/tf_static"), latched=True)
        for transforms in played.pop("/tf"):
            peer.send("/tf", transforms)
        settle(peer)
        for index, frame in enumerate(expected):
            for topic, sent in played.items():
                peer.send(topic, sent[index])
            peer.until(lambda frame=frame: frame.stamp_ns in peer.heard["depth/image"])
            depth = pixels(peer.heard["depth/image"][frame.stamp_ns])
            # tf2 and our buffer round differently, which can move a point by a pixel.
            assert share_alike(depth, np.where(frame.valid, frame.depth_m, np.nan)) > 0.999
            assert frame.valid.mean() > 0.2
        assert peer.interrupt() == 0
        assert "finished cleanly" in peer.log and "Traceback" not in peer.log


def test_launch_takes_a_file_and_single_parameters_and_refuses_a_typo(launch, tmp_path):
    path = tmp_path / "my robot.yaml"
    path.write_text("/**:\n  ros__parameters: {max_range: 40, camera_frame: 02, fixed_frame: ''}")
    arguments = [f"params_file:={path}", "model:=nearest", "use_sim_time:=true"]
    with running([*launch, *arguments], tmp_path) as peer:
        names = ["max_range", "camera_frame", "fixed_frame", "model", "use_sim_time"]
        limit, camera, fixed, model, sim_time = peer.call("get_parameters", names=names).values
        assert (limit.double_value, camera.string_value, fixed.string_value) == (40, "02", "")
        assert (model.string_value, sim_time.bool_value) == ("nearest", True)
    path.write_text(path.read_text().replace("range", "rnage"))
    done = subprocess.run([*launch, *arguments], capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode and "did you mean max_range" in done.stdout + done.stderr


def test_replay_plays_a_bag_with_doctors_file_on_simulated_time(launch, tmp_path):
    bag = write_bag(tmp_path / "my bag", drive(ahead_ms=200, world="world"))
    assert command("doctor", bag, "-o", tmp_path, "--model=nearest") == 1
    params = tmp_path / "params.yaml"
    assert command("run", bag, "-o", tmp_path / "out", "--params-file", params) == ""
    expected = depths(tmp_path / "out")
    replay = [word.replace("complete.launch", "replay.launch") for word in launch]
    replay += [f"bag:={bag}", "rviz:=false"]
    with running([*replay, f"params_file:={params}", "loop:=true"], tmp_path) as peer:
        heard = peer.heard["depth/image"]
        peer.until(lambda: len(heard) > 3)
        alike = [share_alike(pixels(msg), expected[stamp]) for stamp, msg in heard.items()]
        assert np.median(alike) > 0.999
        assert peer.call("get_parameters", names=["use_sim_time"]).values[0].bool_value
        assert peer.interrupt() == 0 and "Traceback" not in peer.log
    for more, said in [
        (["model:=nearest", "end:=0.3"], "The recording has ended"),
        (["points:=/gone"], "these would do: /front/image_raw, /points"),
    ]:
        done = subprocess.run([*replay, *more], capture_output=True, text=True, timeout=PATIENCE_S)
        assert said in done.stdout + done.stderr and "has died" not in done.stdout


def test_without_rviz_installed_nothing_is_left_running(launch):
    if shutil.which("rviz2"):
        pytest.skip("RViz is installed")
    done = subprocess.run([*launch, "rviz:=true"], capture_output=True, text=True, timeout=60)
    assert "pass rviz:=false" in done.stdout + done.stderr and "process started" not in done.stdout


def test_late_tf_and_a_rewind_of_tf(tmp_path):
    def driving(ms):
        """The robot has gone a metre between each cloud and its image."""
        poses = [
            Pose(T0 + at * MS, "odom", "base_link", transform((x, 0, 0)))
            for x, at in enumerate((ms - 20, ms))
        ]
        peer.cloud(ms - 20)
        peer.image(ms)
        peer.send("/tf", build.transforms(poses))

    with running(node_command(pose_timeout=1.0), tmp_path) as peer:
        peer.listen("depth/sparse")
        peer.reports("no transform from 'lidar' to 'camera'", driving)
        peer.send("/tf_static", build.transforms(MOUNTS), latched=True)
        truth = true_depth(INFO, transform((1, 0, 0)) @ BASE_FROM_CAMERA)
        for start in (1_000_000, 0):
            peer.clock = iter(range(start, 10**9, 100))
            peer.depth(driving)
            stamp, _ = messages.header(peer.depth(driving))
            peer.until(lambda stamp=stamp: stamp in peer.heard["depth/sparse"])
            sparse = np.nan_to_num(pixels(peer.heard["depth/sparse"][stamp]))
            assert wrong(sparse, truth).sum() < 0.02 * np.count_nonzero(sparse)
        assert "jumped back" in peer.log
        peer.reports(
            "no pose in 'odom' came within pose_timeout",
            lambda ms: (peer.cloud(ms - 20), peer.image(ms)),
        )
        peer.depth(driving)


@pytest.mark.parametrize(
    ("policy", "paired", "unpaired"), [("approximate", 30, None), ("exact", 0, 1)]
)
def test_message_filters_pairs_and_gets_over_a_rewind(tmp_path, policy, paired, unpaired):
    with running(node_command(**{"sync.policy": policy}), tmp_path) as peer:
        peer.send("/tf_static", build.transforms(MOUNTS), latched=True)
        for start in (100_000, 0):
            peer.clock = iter(range(start, 10**9, 100))
            peer.depth(lambda ms: (peer.image(ms), peer.cloud(ms + paired)))
        if unpaired:
            peer.reports(
                "no image is within 0 s", lambda ms: (peer.image(ms), peer.cloud(ms + unpaired))
            )
