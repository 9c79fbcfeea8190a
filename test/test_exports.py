import json
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import scene
from drive import BOXES, FRAMES, drive, without
from recordings import command, depths, read_bag, write_bag
from scene import MS, T0

from depth_completion_ros import messages
from depth_completion_ros.bags import reader
from depth_completion_ros.calibration import load_calibration

CLI = [sys.executable, "-m", "depth_completion_ros.cli"]


def run(*arguments):
    return command("run", *arguments, "--model", "nearest")


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("input") / "drive", drive())


@pytest.fixture(scope="module")
def out(bag):
    folder = bag.with_name("out")
    flags = "-o", folder / "bag", "--png", folder / "png", "--video", folder / "preview.mp4"
    assert run(bag, *flags, "--clouds", folder / "ply") == ""
    return folder


def test_pngs_hold_the_bags_depth_in_millimetres(out):
    expected, files = depths(out / "bag"), sorted((out / "png").glob("*.png"))
    assert [int(file.stem.partition("_")[2]) for file in files] == list(expected)
    for file, depth in zip(files, expected.values(), strict=True):
        pixels = cv2.imread(str(file), cv2.IMREAD_UNCHANGED)
        assert pixels.dtype == np.uint16 and pixels.any()
        np.testing.assert_allclose(pixels / 1000, np.nan_to_num(depth), atol=0.00051)
    assert load_calibration(out / "png/camera.yaml").camera.k == scene.INFO.k


def test_depth_that_does_not_fit_is_zero_and_told_of(bag, tmp_path, capsys):
    assert run(bag, "--png", tmp_path, "--png-scale", 5000, "--end", 0.05) == ""
    assert "beyond 13.1 m are 0" in capsys.readouterr().err
    pixels = cv2.imread(str(next(tmp_path.glob("*.png"))), cv2.IMREAD_UNCHANGED)
    assert pixels[pixels > 0].min() > 2 * 5000  # none has wrapped round


def test_the_video_has_every_frame_at_the_recorded_rate(out):
    video = cv2.VideoCapture(str(out / "preview.mp4"))
    assert (video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)) == (FRAMES, 10)
    found = read_bag(out / "bag")
    panels = [found[f"/depth_completion/depth/{name}"][0].data for name in ("overlay", "preview")]
    expected = cv2.blur(np.concatenate(panels).reshape(-1, 320, 3)[..., ::-1], (9, 9))
    assert cv2.absdiff(cv2.blur(video.read()[1], (9, 9)), expected).mean() < 5


@pytest.mark.parametrize("kind", ["ply", "pcd"])
def test_open3d_reads_the_nodes_cloud_from_the_files(bag, out, tmp_path, kind):
    o3d = pytest.importorskip("open3d", reason="needs the map extra")
    assert run(bag, "--clouds", tmp_path, "--cloud-format", kind, "--end", 0.05) == ""
    (file,) = tmp_path.iterdir()
    cloud, msg = (
        o3d.io.read_point_cloud(str(file)),
        read_bag(out / "bag")["/depth_completion/points"][0],
    )
    np.testing.assert_allclose(cloud.points, messages.decode_points(msg, msg.__msgtype__).xyz)
    np.testing.assert_allclose(
        np.asarray(cloud.colors) * 255, msg.data.reshape(-1, 16)[:, 14:11:-1]
    )


def test_the_map_and_the_mesh_lie_on_the_true_surfaces(bag, tmp_path, capfd):
    o3d = pytest.importorskip("open3d", reason="needs the map extra")
    assert run(bag, "--map", tmp_path / "a.pcd", "--mesh", tmp_path / "a.ply", "--json") == ""
    assert json.loads(capfd.readouterr().out)["frames"] == FRAMES
    mesh = o3d.io.read_triangle_mesh(str(tmp_path / "a.ply"))
    assert len(mesh.triangles) > 10_000 and mesh.has_vertex_colors()
    for xyz in map(
        np.asarray, (o3d.io.read_point_cloud(str(tmp_path / "a.pcd")).points, mesh.vertices)
    ):
        outside = [np.maximum(low - xyz, xyz - high).max(axis=1) for low, high in BOXES]
        assert np.percentile(np.abs(outside).min(axis=0), 90) < 0.15 and xyz[:, 0].max() > 20


def test_a_map_without_poses_is_an_error_that_spares_the_other_outputs(tmp_path):
    pytest.importorskip("open3d", reason="needs the map extra")
    source = write_bag(tmp_path / "in", without(drive(frames=2), "/tf"))
    assert "needs the camera's poses" in run(
        source, "--map", tmp_path / "a.ply", "-o", tmp_path / "b"
    )
    assert len(depths(tmp_path / "b")) == 2 and not (tmp_path / "a.ply").exists()


def test_a_time_range_gives_the_same_frames_with_what_came_before(tmp_path):
    entries = drive(moving=False, frames=20)
    once = [entry for entry in entries if entry[0] != "/front/camera_info" or entry[1] == T0]
    source = write_bag(tmp_path / "in", once)
    assert run(source, "-o", tmp_path / "all") == ""
    assert run(source, "-o", tmp_path / "part", "--start", 1.45, "--end", 1.75) == ""
    stamps, whole = [T0 + ms * MS for ms in (1500, 1600, 1700)], depths(tmp_path / "all")
    np.testing.assert_equal(depths(tmp_path / "part"), {stamp: whole[stamp] for stamp in stamps})
    with reader.open_bag(tmp_path / "part") as part:
        assert part.span_ns[0] > T0 + 400 * MS and part.topics["/tf_static"].latched
    assert "lasts 1.9 s" in run(source, "-o", tmp_path / "none", "--start", 5)
    assert "must be after" in run(source, "-o", tmp_path / "none", "--start", 1, "--end", 1)


def test_exports_replace_only_their_own_kind_and_only_when_asked(bag, out, tmp_path):
    shutil.copytree(out / "png", tmp_path / "png")
    for flags, message in [
        ((), "name an output"),
        (("--png", tmp_path / "png"), "pass --overwrite"),
        (("--video", out / "preview.mp4"), "pass --overwrite"),
        (("--png", out, "--overwrite"), "other files than frames"),
        (("--clouds", bag / "clouds"), "must not hold one another"),
        (("--png", tmp_path / "a", "--clouds", tmp_path / "a"), "must not hold one another"),
        (("--video", tmp_path / "a.gif"), "must end in .mp4 or .avi"),
    ]:
        assert message in run(bag, *flags)
    assert run(bag, "--png", tmp_path / "png", "--overwrite", "--start", 1) == ""
    assert len(list((tmp_path / "png").glob("*.png"))) == 2


def test_a_disk_that_fills_leaves_the_video_playable(bag, tmp_path, monkeypatch):
    free = iter([10**9] * 7 + [0])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=next(free)))
    assert "the disk is full" in run(bag, "--video", tmp_path / "a.mp4", "-o", tmp_path / "bag")
    assert cv2.VideoCapture(str(tmp_path / "a.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 7
    assert len(depths(tmp_path / "bag")) == 7


def test_a_write_that_fails_leaves_whole_frames_and_true_metadata(bag, out, tmp_path):
    limited = ["bash", "-c", 'ulimit -f 6000 && exec "$@"', "-", *CLI]  # in KiB
    arguments = "run", bag, "-o", tmp_path / "bag", "--model=nearest"
    done = subprocess.run([*limited, *arguments], capture_output=True, text=True)
    assert done.returncode == 1 and "the frames before that can be read" in done.stderr
    found = read_bag(tmp_path / "bag")
    assert {len(found[f"/depth_completion/{name}"]) for name in messages.OUTPUTS} == {3}
    with reader.open_bag(tmp_path / "bag") as kept:
        assert kept.damage == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_keeps_its_finished_frames(bag, tmp_path, number):
    script = f"""
import os
from depth_completion_ros import cli, messages
encode = messages.encode
def stop_in_the_fourth(name, frame, types):
    if name == "points" and frame.stamp_ns == {T0 + 300 * MS}:
        os.kill(os.getpid(), {int(number)})
    return encode(name, frame, types)
messages.encode = stop_in_the_fourth
cli.main()
"""
    flags = "-o", tmp_path / "bag", "--png", tmp_path / "png", "--model=nearest"
    done = subprocess.run([sys.executable, "-c", script, "run", bag, *flags], capture_output=True)
    assert done.returncode and b"Traceback" not in done.stderr
    with reader.open_bag(tmp_path / "bag") as kept:
        assert {kept.topics[f"/depth_completion/{name}"].count for name in messages.OUTPUTS} == {3}
        assert bool(kept.damage) == (number == signal.SIGKILL)
    assert [cv2.imread(str(f)).any() for f in (tmp_path / "png").glob("*.png")] == [True] * 4
