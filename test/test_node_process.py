"""How the node starts and ends."""

import os
import queue
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from live import PATIENCE_S, build, node_command, pixels, running
from scene import (
    CAMERA_FROM_LIDAR,
    INFO,
    MS,
    SCAN,
    T0,
    apply,
)

from depth_completion_ros.errors import DepthCompletionError
from depth_completion_ros.node import worker
from depth_completion_ros.node.message_types import message_type


def test_a_latched_map_one_camera_info_and_a_pose_topic(tmp_path):
    with running(node_command(pose_topic="/vio/pose"), tmp_path) as peer:
        peer.send("/camera_info", build.camera_info(0, "camera", INFO), latched=True)
        peer.send("/points", build.cloud(0, "world", apply(CAMERA_FROM_LIDAR, SCAN)), latched=True)

        def play(ms):
            pose = message_type("geometry_msgs/msg/PoseStamped")()
            pose.header, pose.pose.position.z = build.header(T0 + ms * MS, "world"), 1.0
            peer.image(ms, info=None)
            peer.send("/vio/pose", pose)

        peer.depth(play)
        peer.clock = iter(range(60_000, 10**9, 100))
        assert np.nanmax(pixels(peer.depth(play))[:100]) == pytest.approx(28.8, abs=0.01)
        assert peer.interrupt(signal.SIGTERM) == 0 and "Traceback" not in peer.log


def test_a_worker_that_dies_ends_the_process(tmp_path):
    program = (
        "import sys; from depth_completion_ros.node.main import main;"
        "from depth_completion_ros.pipeline import Pipeline;"
        "Pipeline.process = lambda *_: 1 / 0; sys.exit(main())"
    )
    command = node_command([sys.executable, "-c", program])
    with running(command, tmp_path) as peer:
        xyz = apply(CAMERA_FROM_LIDAR, SCAN)
        peer.until(peer.process.poll, lambda: (peer.image(0), peer.cloud(0, xyz, "camera")))
        assert peer.process.returncode == 1
        assert "the worker died" in peer.log and "ZeroDivisionError" in peer.log


@pytest.mark.parametrize(
    ("parameter", "cause"),
    [
        ({"max_rnage": 3}, "did you mean max_range"),
        ({"accumulate": 0}, "accumulate must be a whole number from 1 to 50"),
        ({"calibration_file": "absent.yaml"}, "absent.yaml"),
    ],
)
def test_a_bad_start_is_one_plain_error(parameter, cause):
    done = subprocess.run(
        node_command(**parameter), capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr


def test_a_kernel_runs_where_nothing_can_be_cached(tmp_path):
    # Files in the folders' places stop root too, which permissions would not.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "loop.py").write_text(
        "from depth_completion_ros.jit import kernel\nprint(kernel(lambda x: x + 1)(1))"
    )
    blocked = dict.fromkeys(
        ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "loop.py")
    )
    command = [sys.executable, tmp_path / "loop.py"]
    assert subprocess.check_output(command, env=os.environ | blocked, text=True) == "2\n"


def test_the_newest_job_wins_and_a_hung_worker_is_an_error(monkeypatch):
    started, release, done = threading.Event(), threading.Event(), queue.Queue()

    def work(job):
        started.set()
        release.wait(PATIENCE_S)
        return job

    running_worker = worker.Worker(work, done.put)
    running_worker.submit(1)
    assert started.wait(PATIENCE_S)
    assert [running_worker.submit(job) for job in (2, 3, 4)] == [False, True, True]
    monkeypatch.setattr(worker, "HUNG_S", 0.0)
    with pytest.raises(DepthCompletionError, match="hung"):
        running_worker.check()
    release.set()
    assert [done.get(timeout=PATIENCE_S) for _ in range(2)] == [1, 4]
    running_worker.stop()


def test_two_lanes_take_a_burst_and_deliver_in_order():
    third_sent, second_done, done = threading.Event(), threading.Event(), queue.Queue()

    def work(job):
        third_sent.wait(PATIENCE_S)
        if job == 1:
            assert second_done.wait(PATIENCE_S)
        second_done.set()
        return job

    lanes = worker.Worker(work, done.put, lanes=2)
    assert not any(lanes.submit(job) for job in (1, 2, 3))
    third_sent.set()
    assert [done.get(timeout=PATIENCE_S) for _ in range(3)] == [1, 2, 3]
    lanes.stop()


@pytest.mark.parametrize(
    ("trigger", "threads", "expected"),
    [("image", 0, [4, 4]), ("image", 3, [1, 1]), ("image", 1, [1]), ("cloud", 0, [0])],
)
def test_the_lanes_share_the_threads(monkeypatch, trigger, threads, expected):
    from depth_completion_ros.pipeline import lanes
    from depth_completion_ros.settings import Settings

    given, real = [], lanes.Completer
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    monkeypatch.setattr(lanes, "Completer", lambda *words: given.append(words[2]) or real("linear"))
    assert lanes.Lanes(Settings(trigger=trigger, threads=threads)).count == len(expected)
    assert given == expected


def test_without_a_subscriber_nothing_is_completed(tmp_path):
    xyz = apply(CAMERA_FROM_LIDAR, SCAN)

    def play(ms):
        peer.image(ms)
        peer.cloud(ms, xyz, "camera")

    with running(node_command(), tmp_path, outputs=()) as peer:
        peer.until(lambda: peer.status and "idle" in peer.status.message, lambda: play(0))
        assert peer.figures["frames"] == "0"
        peer.listen("depth/image")
        peer.depth(play)
