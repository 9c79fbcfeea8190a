import json
import subprocess
import sys

import cv2
import pytest

from depth_completion_ros.cli import COMMANDS


def depth_completion(*arguments, python=()):
    command = [sys.executable, *python, "-m", "depth_completion_ros.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=400)


def test_help_lists_the_commands_and_loads_no_numerical_library():
    result = depth_completion("--help", python=["-X", "importtime"])
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded and not loaded & {"numpy", "torch", "cv2", "numba", "rclpy"}


def test_an_error_is_one_line_with_the_users_text_as_typed(tmp_path):
    pytest.importorskip("rosbags")
    result = depth_completion("run", "[bold]gone[/bold]", "-o", tmp_path / "out")
    assert (result.returncode, result.stderr) == (1, "error: [bold]gone[/bold] does not exist\n")


def test_the_demo_scores_the_real_node(tmp_path):
    pytest.importorskip("rclpy")
    pytest.importorskip("skimage")
    picture = tmp_path / "demo.png"
    result = depth_completion("demo", "-o", picture, "--frames", 2, "--json")
    assert result.returncode == 0, result.stderr
    figures = json.loads(result.stdout)
    assert figures["coverage"] > 0.5 and figures["latency_ms"] > 0
    # Only a sanity bound: the scene is test data, and must not choose between weights.
    assert 0 < figures["node_mae_mm"] < 100 and 0 < figures["linear_mae_mm"] < 100
    assert figures["node_rmse_mm"] < figures["linear_rmse_mm"]
    assert cv2.imread(str(picture)).shape[1] == 2 * 741
    assert "pass --overwrite" in depth_completion("demo", "-o", picture).stderr
