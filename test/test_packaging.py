import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
FIND = "from depth_completion_ros import resources; print(resources.share_dir())"


def output(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


@pytest.fixture
def source(tmp_path):
    """A copy of the checkout, since a build leaves files in its source."""
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "install", "log")
    copy = tmp_path / "src"
    for name in ("depth_completion_ros", "config", "launch", "models", "resource", "scripts"):
        shutil.copytree(ROOT / name, copy / name, ignore=unwanted)
    for name in ("setup.py", "setup.cfg", "pyproject.toml", "package.xml", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


def check_installation(prefix, share):
    for name in ("models/realtime.safetensors", "config/lidar.yaml", "launch/complete.launch.py"):
        for folder in (share, prefix / "share/depth_completion_ros"):
            assert (folder / name).read_bytes() == (ROOT / name).read_bytes()
    for folder in ("bin", "lib/depth_completion_ros"):
        for name in ("completion_node", "depth-completion"):
            assert os.access(prefix / folder / name, os.X_OK)


def test_pip_installs_the_weights_and_commands_where_they_are_found(source, tmp_path):
    pytest.importorskip("setuptools", minversion="70.1", reason="builds a wheel without a network")
    prefix = tmp_path / "prefix"
    offline = "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"
    output(sys.executable, "-m", "pip", "install", *offline, "--prefix", prefix, source)
    shutil.rmtree(source)
    site = next(prefix.rglob("depth_completion_ros/resources.py")).parents[1]
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    share = Path(output(sys.executable, "-c", FIND, **elsewhere))
    assert share.is_relative_to(prefix)
    check_installation(share.parents[1], share)
    command = share.parents[1] / "lib/depth_completion_ros/depth-completion"
    assert "convert" in output(command, "--help", **elsewhere)


@pytest.mark.parametrize("flags", [[], ["--symlink-install"]], ids=["copied", "linked"])
def test_colcon_does_too(source, tmp_path, flags):
    pytest.importorskip("colcon_ros", reason="needs colcon and a ROS distribution")
    output(sys.executable, "-m", "colcon", "build", *flags, cwd=tmp_path)

    def in_workspace(command):
        return output("bash", "-c", f"source install/setup.bash && {command}", cwd=tmp_path)

    share = Path(in_workspace(f"'{sys.executable}' -c '{FIND}'"))
    assert share.is_relative_to(tmp_path)
    check_installation(tmp_path / "install/depth_completion_ros", share)
    assert in_workspace("command -v depth-completion").startswith(str(tmp_path))
    assert "convert" in in_workspace("ros2 run depth_completion_ros depth-completion --help")
