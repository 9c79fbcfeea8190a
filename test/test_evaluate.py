"""`evaluate` and `train --bag` on recordings of the street."""

import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
import recordings
import scene
import torch
from recordings import BUILD, command

from depth_completion_ros import bags
from depth_completion_ros.data import Pose
from depth_completion_ros.networks.checkpoint import read_checkpoint, write_checkpoint
from depth_completion_ros.networks.realtime import Realtime
from depth_completion_ros.training import rig, tuning

TRUTH = scene.DEPTH.astype(np.float32)
NEAREST = "--model", "nearest"


def street(path, frames=6, lidar="lidar", topic="/lidar/points", scan=None, **images):
    """`images` are further depth topics, by name with __ for /, that arrive 30 ms late."""
    mounts = [recordings.MOUNTS[0], Pose(0, "base_link", lidar, scene.BASE_FROM_LIDAR)]
    entries = [("/tf_static", scene.T0 - 1, BUILD.transforms(mounts))]
    for frame in range(frames):
        stamp = scene.T0 + frame * 100 * scene.MS
        entries += [
            ("/front/camera_info", stamp, BUILD.camera_info(stamp, "camera", scene.INFO)),
            ("/front/image_raw", stamp, BUILD.image(stamp, "camera", scene.RGB, "rgb8")),
            (topic, stamp, BUILD.cloud(stamp, lidar, scan(frame) if scan else scene.SCAN)),
        ]
        for name, pixels in images.items():
            msg = BUILD.image(stamp, "camera", pixels, "32FC1")
            entries.append(("/" + name.replace("__", "/"), stamp + 30 * scene.MS, msg))
    entries.append(("/tf_static", scene.T0 + 60_000 * scene.MS, entries[0][2]))  # outlasts the rest
    return recordings.write_bag(path, entries)


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return street(tmp_path_factory.mktemp("bags") / "street")


@pytest.fixture
def figures(capsys):
    def run(*arguments):
        capsys.readouterr()
        assert command(*arguments, "--json") == ""
        return json.loads(capsys.readouterr().out)

    return run


def test_held_out_beams_are_scored_beside_the_baselines(bag, figures):
    result = figures("evaluate", bag)
    assert (result["frames"], result["truth"]) == (6, "one in 4 of the 32 beams in 'lidar'")
    ours, nearest, linear = result["models"]
    assert [row["model"] for row in result["models"]] == ["realtime", "nearest", "linear"]
    assert 0 < linear["mae_mm"] < nearest["mae_mm"]
    assert ours["latency_ms"] > 0 and ours["flicker"] < 1e-5 and 0 < ours["coverage"] < 1
    points = [[entry["points"] for entry in row["by_range"]] for row in result["models"]]
    assert points[0] == points[1] == points[2]


def test_a_truth_topic_gives_the_error_of_what_run_writes(tmp_path, figures):
    source = street(tmp_path / "in", 3, truth=TRUTH)
    assert recordings.run(source, tmp_path / "out", "--points", "/lidar/points") == ""
    depth = next(iter(recordings.depths(tmp_path / "out").values()))
    expected = 1000 * np.sqrt(np.nanmean((depth - TRUTH) ** 2))
    arguments = "--truth", "truth", "--recorded", tmp_path / "out"
    node, nearest, _ = figures("evaluate", source, *NEAREST, *arguments)["models"]
    for row in node, nearest:
        assert row["rmse_valid_mm"] == pytest.approx(expected, rel=1e-3)
        assert row["coverage"] == pytest.approx(np.isfinite(depth).mean())
    assert node["calibration"] == pytest.approx(nearest["calibration"])
    assert node["latency_ms"] is None and "rmse_mm" not in node


def test_recorded_depth_with_a_known_error(tmp_path, figures):
    depth = np.where(TRUTH < 10, TRUTH + np.float32(0.25), np.float32(np.nan))
    node = {"depth__image": depth, "depth__uncertainty": depth * 0 + 0.125}
    node = {f"depth_completion__{name}": pixels for name, pixels in node.items()}
    source = street(tmp_path / "in", 3, truth=TRUTH, **node)
    arguments = "evaluate", source, *NEAREST, "--recorded", source
    row = figures(*arguments, "--truth", "/truth")["models"][0]
    wanted = {
        "rmse_valid_mm": 250,
        "calibration": 2,
        "latency_ms": 30,
        "valid": np.mean(TRUTH < 10),
    }
    assert {name: row[name] for name in wanted} == pytest.approx(wanted, rel=1e-3)
    assert all(entry["valid"] == (entry["to_m"] <= 10) for entry in row["by_range"])
    # The node saw every point, so without a truth there is no error, and no limit on it passes.
    report = "--report", tmp_path / "report.html"
    error = command(*arguments, "--points", "/lidar/points", *report, "--fail-above", 1e6)
    assert "recorded has no rmse_mm here" in error
    assert "30 ms" in report[1].read_text("utf-8")


def test_fail_above_sets_the_status(bag, figures):
    arguments = "evaluate", bag, *NEAREST, "--every", 2
    result = figures(*arguments)
    assert result["frames"] == 3
    rmse = result["models"][0]["rmse_mm"]
    assert command(*arguments, "--fail-above", rmse + 1) == ""
    error = command(*arguments, "--fail-above", rmse - 1, "--fail-above", "mae_mm=1")
    assert re.match("error: rmse_mm of nearest is .* above .*; mae_mm of nearest is", error)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_whole_and_names_stay_text(tmp_path, capsys):
    frame, topic = "<script>alert(1)</script>[bold]", '/a"><iframe src=x>{{7*7}}'
    source = street(tmp_path / "<u>&amp;", 3, frame, topic)
    report = tmp_path / "new" / "report.html"
    assert command("evaluate", source, *NEAREST, "--report", report) == ""
    assert frame in capsys.readouterr().out
    page = Page(report.read_text("utf-8"))
    assert all(name in page.text for name in (frame, topic, str(source)))
    assert not page.tags & {"script", "iframe", "u", "link"}
    assert len(page.sources) == 4 + 2
    assert all(source.startswith("data:image/") for source in page.sources)
    assert "pass --overwrite" in command("evaluate", source, "--report", report)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("evaluate BAG --truth /lidar/points --points /lidar/points", "cannot be the truth"),
        ("evaluate BAG --truth /gone", "/gone has no message"),
        ("evaluate BAG --recorded BAG", "no images on /depth_completion/depth/image"),
        ("evaluate BAG --pattern beams:16", "--pattern is for a frame folder"),
        ("evaluate BAG --hold-out rings", "auto, beams, points"),
        ("evaluate BAG --fail-above nan", "takes a number"),
        ("evaluate BAG --fail-above coverage=1", "one of rmse_mm"),
        ("evaluate BAG --report BAG/metadata.yaml --overwrite", "must not hold one another"),
        ("evaluate BAG --model nearest -p camera_frame:=base_link", "no frame could be scored"),
        ("train --bag BAG -o OUT", "usable frames; tuning needs 8"),
        ("train --bag BAG -o OUT --start-from linear", "no weights to tune"),
        ("train --bag BAG -o OUT --minutes 0", "--minutes must be above 0"),
        ("train --bag BAG -o OUT --steps 5", "--steps does not go with --bag"),
        ("train BAG -o OUT --minutes 5", "--minutes needs --bag"),
        ("train", "give --bag"),
    ],
)
def test_what_cannot_work_is_named(bag, tmp_path, arguments, cause):
    words = [
        w.replace("BAG", str(bag)).replace("OUT", str(tmp_path / "o")) for w in arguments.split()
    ]
    assert cause in command(*words)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def untrained(tmp_path, monkeypatch):
    """The options for a fixed number of steps, whatever the load, from small random weights."""
    torch.manual_seed(0)
    write_checkpoint(Realtime((16, 16, 16, 16), (1, 1, 1), (1, 1)), tmp_path / "new.safetensors")
    recipe = replace(tuning.RECIPE, steps=30, batch=4, crop=(64, 96), learning_rate=0.01)
    monkeypatch.setattr(tuning, "RECIPE", recipe)
    monkeypatch.setattr(tuning, "MIN_FRAMES", 2)
    return "--start-from", tmp_path / "new.safetensors", "--device", "torch", "--workers", 0


def test_tuning_keeps_better_weights_and_evaluate_confirms_them(tmp_path, untrained, figures):
    source, tuned = street(tmp_path / "in", 12), tmp_path / "tuned.safetensors"
    result = figures("train", "--bag", source, "-o", tuned, "--minutes", 1000, *untrained)
    assert (result["steps"], result["training_frames"], result["validation_frames"]) == (30, 8, 3)
    assert result["after"]["rmse_mm"] < 0.95 * result["before"]["rmse_mm"]
    later = "--start", result["validation_start_s"], "--device", "torch"
    row = figures("evaluate", source, "-p", f"model:={tuned}", *later)["models"][0]
    assert row["rmse_mm"] == pytest.approx(result["after"]["rmse_mm"], rel=1e-4)
    assert "pass --overwrite" in command("train", "--bag", source, "-o", tuned)


def test_worse_weights_are_not_kept(tmp_path, untrained, monkeypatch):
    def spoil(_seconds, network, *_):
        network.head.correction.bias.data += 20
        yield 1.0

    monkeypatch.setattr(tuning.trainer, "train_for", spoil)
    source, old = street(tmp_path / "in", 12), untrained[1]
    digest = read_checkpoint(old).digest
    assert "not kept" in command("train", "--bag", source, "-o", old, "--overwrite", *untrained)
    assert read_checkpoint(old).digest == digest
    assert {path.name for path in tmp_path.iterdir()} == {"in", old.name}


def test_training_sees_only_the_start_and_within_its_memory(tmp_path, untrained, monkeypatch):
    def scan(frame):
        return scene.SCAN * (3 if frame >= 14 else 1)

    def read(stretch, roles):
        return stretch.messages(roles)

    monkeypatch.setattr(rig, "MEMORY_BYTES", 2_500_000)
    settings = scene.Settings(model=untrained[1], device="torch")
    with bags.open_recording(street(tmp_path / "in", 20, scan=scan)) as recording:
        frames = tuning.Tuning(recording, bags.find_topics(recording), settings, "auto", read).rig
    assert 2 < len(frames.frames) < 8
    rng = np.random.default_rng(0)
    for _ in range(50):
        view, sparse, _ = frames.example((256, 96), rng)
        assert view.depth.any() and max(view.depth.max(), sparse.max()) < 1.01 * TRUTH.max()
