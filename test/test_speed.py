"""The benchmark's arithmetic, and what keeps the package quick. Nothing here judges a time."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

from depth_completion_ros import Completer, stopwatch
from depth_completion_ros.benchmark import plan
from depth_completion_ros.cli import app
from depth_completion_ros.crew import Crew
from depth_completion_ros.isolation import PROFILE_VARIABLES
from depth_completion_ros.node import transport
from depth_completion_ros.training.folders import Frame, write_frame
from models import box_before_wall, sampled

QUICK = ("--model", "nearest", "--rounds", 1, "--points", 3000, "--seconds", 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path, (rgb, depth, K) = tmp_path_factory.mktemp("frames"), box_before_wall(48, 64)
    write_frame(path, "a", Frame(rgb, K, depth))
    return path


def benchmark(*words):
    result = CliRunner().invoke(app, ["benchmark", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def measure(folder, *parts):
    return json.loads(benchmark(folder, *QUICK, "--json", *(f"--part={part}" for part in parts)))


def python(program, *arguments, **environment):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.check_output(command, text=True, env=os.environ | environment)


def test_stages_add_up_and_only_while_someone_listens(monkeypatch):
    monkeypatch.setattr(stopwatch, "perf_counter", iter([0, 1, 5, 7]).__next__)
    with stopwatch.listening() as laps:
        for _ in range(2):
            with stopwatch.stage("a"):
                pass
    with stopwatch.stage("b"):
        pass
    assert laps == {"a": 3000}


def test_the_doors_without_ros(folder):
    pipeline, run, usual, *scaled = measure(folder, "pipeline", "run", "scaling")
    stages = {"decode", "pair", "project", "occlusion", "cloud", "serialise"}
    assert stages <= pipeline["stages"].keys()
    assert sum(each["median_ms"] for each in pipeline["stages"].values()) <= pipeline["median_ms"]
    for row in (pipeline, run):
        assert row["ratio"] == pytest.approx(row["median_ms"] / row["complete_ms"])
    assert {100, 2_000_000} <= {row["points"] for row in scaled}
    tenfold = scaled[-1]
    assert (tenfold["size"], tenfold["points"], tenfold["load"]) == ("202x152", 30_000, 10)
    assert tenfold["growth"] == pytest.approx(tenfold["median_ms"] / usual["median_ms"] / 10)


def test_the_node_is_timed_and_every_door_started(folder, monkeypatch):
    pytest.importorskip("rclpy")
    from depth_completion_ros.benchmark import live

    monkeypatch.setattr(live, "SETTLE_S", 0.3)
    monkeypatch.setattr(live, "IDLE_S", 0.1)
    monkeypatch.setattr(plan, "_warm", lambda measure, *arguments: measure(*arguments))
    node, *starts = measure(folder, "node", "start")
    assert 0 < node["median_ms"] <= node["p99_ms"] and node["dropped_percent"] < 100
    assert [row["door"] for row in starts] == ["--help", "api", "run", "node"]
    assert starts[0]["loads"] == "none" and starts[0]["peak_mb"] < starts[1]["peak_mb"] / 2
    assert all(row["seconds"] > 0 for row in starts)


def test_with_few_libraries_the_other_parts_are_left_out(folder):
    absent = "rclpy rosbags pointcloud2 mcap zstandard openvino onnxruntime onnx PIL threadpoolctl"
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent.split()}))\n"
        "from depth_completion_ros.cli import main; main()"
    )
    parts = [f"--part={name}" for name in ("complete", "pipeline", "rate")]
    text = python(program, "benchmark", folder, "--rounds=1", "--threads=1", *parts)
    assert "griddata" in text and "PyTorch f32" in text
    assert "Left out: rosbags" in text and "Left out: rclpy is not installed" in text


def test_all_leaves_out_what_is_absent_but_a_name_is_an_error(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(plan, "MODELS", ("gone", "nearest"))
    told = []
    (subject,) = plan.load_subjects(["all"], ["auto"], 0, told.append)
    assert subject.model == "nearest" and "left out gone" in told[0]
    assert os.environ["HF_HUB_OFFLINE"] == "1"
    with pytest.raises(plan.ModelError, match="gone"):
        plan.load_subjects(["gone", "nearest"], ["auto"], 0, told.append)


def test_the_simulated_lidar_gives_the_pipeline_the_cases_samples(tmp_path):
    from depth_completion_ros.bags.recording import message_class
    from depth_completion_ros.benchmark import traffic
    from depth_completion_ros.benchmark.cases import Case
    from depth_completion_ros.messages import Builder
    from depth_completion_ros.pipeline import Pipeline, Router
    from depth_completion_ros.settings import Settings

    rgb, depth, K = box_before_wall(48, 64)
    sent = traffic.Traffic([Case(rgb, sampled(depth, 300), K)], 1800, Builder(message_class))
    settings = Settings(trigger="image", **traffic.rig_parameters(tmp_path))
    pipeline, frames, sweeps = Pipeline(settings, Completer("nearest")), [], sent.sweeps(10**18, 3)
    for _ in range(3):
        for event in next(sweeps):
            topic = event.topic
            Router(pipeline).feed(topic, topic, traffic.TYPES[topic], event.msg, event.at_ns)
            frames += pipeline.frames(event.at_ns)
    assert np.diff([frame.stamp_ns for frame in frames[-7:]]) == pytest.approx(1e9 / 30, abs=1)
    sparse = frames[-1].sparse_m
    assert np.count_nonzero(sparse) > 200
    assert np.median(abs(sparse - depth)[sparse > 0]) < 0.2  # the robot has moved 0.13 m


def test_working_ahead_changes_nothing_and_an_interruption_loses_nothing(tmp_path):
    from recordings import street, write_bag

    from depth_completion_ros import bags
    from depth_completion_ros.pipeline import Pipeline

    def interrupted(stream):
        yield from stream
        raise KeyboardInterrupt

    found = {True: [], False: []}
    with bags.open_recording(write_bag(tmp_path / "street", street())) as recording:
        roles = bags.find_topics(recording)
        for in_step, frames in found.items():
            stream, pipeline = recording.messages(roles), Pipeline(completer=Completer("nearest"))
            with pytest.raises(KeyboardInterrupt):
                bags.write_completed(
                    interrupted(stream), roles, pipeline, None, (), [frames.append], in_step
                )
    serial, ahead = ([(f.stamp_ns, f.depth_m) for f in frames] for frames in found.values())
    assert len(serial) > 1
    np.testing.assert_equal(ahead, serial)


def test_threads_caps_the_pools_of_libraries_that_load_later():
    pytest.importorskip("threadpoolctl")
    program = (
        "import cv2, numpy as np, threadpoolctl; from depth_completion_ros import Completer\n"
        "cv2.setNumThreads(4); completer = Completer('linear', threads=1)\n"
        "completer.complete(np.zeros((8, 8, 3), 'u1'), np.tri(8), np.eye(3))\n"
        "print({cv2.getNumThreads(), *(p['num_threads'] for p in threadpoolctl.threadpool_info())})"
    )
    assert python(program, OMP_NUM_THREADS="4") == "{1}\n"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_helper_keeps_off_one_core_and_the_caller_keeps_all():
    crew, cores = Crew(2), os.sched_getaffinity(0)
    for _ in range(2):
        caller, helper = crew.together(*[lambda: os.sched_getaffinity(0)] * 2)
    assert caller == cores
    assert helper < cores
    assert len(helper) == len(cores) - 1


def test_no_two_runs_share_a_domain_and_one_in_use_is_passed_over():
    program = (
        "import os, sys; from depth_completion_ros.isolation import isolate_dds\n"
        "os.getpid = lambda: 0; isolate_dds(); print(os.environ['ROS_DOMAIN_ID'], flush=True)\n"
        "sys.stdin.read()"
    )

    def claim(stack):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        child = stack.enter_context(subprocess.Popen([sys.executable, "-c", program], **pipes))
        return int(child.stdout.readline())

    with ExitStack() as stack:
        domains = [claim(stack) for _ in range(3)]
        assert len({int(os.environ["ROS_DOMAIN_ID"]), *domains}) == 4
    with ExitStack() as stack, socket.socket(type=socket.SOCK_DGRAM) as participant:
        participant.bind(("127.0.0.1", 7410 + 250 * domains[0]))
        assert claim(stack) != domains[0]


@pytest.mark.parametrize(
    ("chosen", "free_mb", "used"),
    [
        ({}, 1000, True),
        ({}, 64, False),
        ({"FASTRTPS_DEFAULT_PROFILES_FILE": "mine.xml"}, 1000, False),
        ({"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}, 1000, False),
    ],
)
def test_the_node_takes_large_shared_memory_unless_that_could_harm(
    monkeypatch, chosen, free_mb, used
):
    monkeypatch.setattr(os, "environ", dict(chosen))
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free_mb * 2**20))
    transport.allow_large_messages()
    if used:
        assert all(os.path.isfile(os.environ[name]) for name in PROFILE_VARIABLES)
    else:
        assert os.environ == chosen
