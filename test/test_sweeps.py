"""The protocol, and `evaluate` on data sets."""

import csv
import json
import zipfile
import zlib

import cv2
import numpy as np
import pytest
from recordings import command

from depth_completion_ros.cli import tables
from depth_completion_ros.evaluation.protocol import sparse_input
from depth_completion_ros.networks.checkpoint import build_network, write_checkpoint
from depth_completion_ros.training.folders import Frame, FrameFolder, write_frame
from models import box_before_wall, rmse

NEAREST = "--model", "nearest"


def box():
    rgb, depth, K = box_before_wall(48, 64)
    depth[30:40, 5:20] = 0
    return Frame(rgb, K, depth, depth * (np.arange(64) % 3 == 0))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("boxes")
    for name in "abc":
        write_frame(path, name, box())
    return path


@pytest.mark.parametrize(
    ("pattern", "checksum"),
    [("random:50", 1594143648), ("golden:50", 3266377826), ("beams:16", 362214574)],
)
def test_the_pixels_that_published_figures_rest_on_stay(pattern, checksum):
    assert zlib.crc32((sparse_input(box(), "a", pattern) > 0).tobytes()) == checksum


def test_outliers_are_the_stated_share_and_factor_on_the_same_pixels():
    clean, spoilt = (sparse_input(box(), "a", text) for text in ("r2:1000", "r2:1000+10%"))
    np.testing.assert_array_equal(spoilt, sparse_input(box(), "a", "r2:1000+10%"))
    np.testing.assert_array_equal(spoilt > 0, clean > 0)
    octaves = np.log2(spoilt[spoilt != clean] / clean[spoilt != clean])
    assert len(octaves) == 100 and 35 < (octaves > 0).sum() < 65
    assert np.abs(octaves).min() >= 1 and np.abs(octaves).max() <= 2


def test_a_sweep_covers_every_combination_and_writes_its_files(folder, tmp_path, capsys):
    table, plot = tmp_path / "sweep.csv", tmp_path / "sweep.png"
    sweep = "--model linear --pattern halton,poisson --samples 9,90 --beams 48 --outliers 0,5%"
    files = "--table", table, "--plot", plot
    assert not command("evaluate", folder, *NEAREST, *sweep.split(), *files, "--every", 2, "--json")
    rows = json.loads(capsys.readouterr().out)
    inputs = ["halton:9", "halton:90", "poisson:9", "poisson:90", "beams:48"]
    assert [(row["model"], row["pattern"]) for row in rows] == [
        (model, text + share)
        for model in ("nearest", "linear")
        for share in ("", "+5%")
        for text in inputs
    ]
    assert (rows[1]["samples"], rows[1]["frames"]) == (90, 2)
    assert rows[6]["rmse_mm"] > rows[1]["rmse_mm"] < rows[0]["rmse_mm"]
    written = csv.DictReader(table.read_text().splitlines())
    assert [float(row["irmse"]) for row in written] == [row["irmse"] for row in rows]
    assert cv2.imread(str(plot)).std() > 0


def test_the_printed_table_has_every_error_on_one_line(folder, capsys):
    assert not command("evaluate", folder, *NEAREST)
    head, line = (line.split() for line in capsys.readouterr().out.splitlines())
    assert {"rmse_mm", "mae_mm", "rel", "irmse", "imae", "delta1", "delta3"} < set(head)
    assert line[:2] == ["nearest", "beams:64"] and len(line) == len(head)


def test_names_stay_text_in_tables(tmp_path):
    for name in "a.md", "a.csv":
        tables.write(tmp_path / name, [{"model": "=a|<b>", "rel": -1.0}], ["model"])
    assert (tmp_path / "a.md").read_text().splitlines()[2] == r"| =a\|\<b\> |"
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == "'=a|<b>,-1.0"


def test_a_submission_holds_the_depth_that_was_scored(folder, tmp_path, capsys):
    assert not command("evaluate", folder, *NEAREST, "--submission", tmp_path / "a.zip", "--json")
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert archive.namelist() == ["a.png", "b.png", "c.png"]
        units = cv2.imdecode(np.frombuffer(archive.read("a.png"), np.uint8), cv2.IMREAD_UNCHANGED)
    assert units.dtype == np.uint16 and units.all()
    truth = FrameFolder(folder).read("a").depth
    error_mm = 1000 * rmse(units[truth > 0] / 256, truth[truth > 0])
    assert json.loads(capsys.readouterr().out)[0]["rmse_mm"] == pytest.approx(error_mm, 1e-3)


def test_a_submission_needs_no_truth_and_is_whole_or_absent(tmp_path):
    frame, source, archive = box(), tmp_path / "test", tmp_path / "out/a.zip"
    for name in "ab":
        write_frame(source, name, Frame(frame.rgb, frame.K, lidar=frame.lidar))
    assert "no truth" in command("evaluate", source, *NEAREST)
    assert not command("evaluate", source, *NEAREST, "--submission", archive)
    before = archive.read_bytes()
    (source / "lidar/b.png").write_text("cut")
    assert "damaged" in command(
        "evaluate", source, *NEAREST, "--submission", archive, "--overwrite"
    )
    assert list(archive.parent.iterdir()) == [archive] and archive.read_bytes() == before


def test_a_tum_sequence_is_a_data_set_when_a_pattern_is_asked_for(data, capsys):
    arguments = "--samples", 500, "--every", 6, "--json"
    assert not command("evaluate", data / "tum_fr1_rpy", *NEAREST, *arguments)
    assert json.loads(capsys.readouterr().out)[0]["pattern"] == "random:500"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--pattern sobol:5", "a pattern is random:N"),
        ("--beams 65", "from 1 to 64"),
        ("--samples 0", "the frame a at random:0"),
        ("--pattern golden:5 --samples 50", "without a count"),
        ("--outliers 5", "percentages"),
        ("--outliers 101%", "0% to 100%"),
        ("--beams 4,8 --submission OUT.zip", "one model, one pattern"),
        ("--table OUT.xls", "must end in .csv or .md"),
        ("--hold-out beams", "not for a frame folder"),
        ("--priors OUT", "a model with an estimator"),
    ],
)
def test_what_cannot_work_is_named(folder, tmp_path, arguments, cause):
    words = [word.replace("OUT", str(tmp_path / "out")) for word in arguments.split()]
    assert cause in command("evaluate", folder, *NEAREST, *words)
    assert not list(tmp_path.iterdir())


def test_a_folder_of_no_layout_is_told_the_layouts(tmp_path):
    assert "NYU Depth v2: nyudepthv2/train" in command("evaluate", tmp_path)


def test_precomputed_maps_reach_mspn_and_no_other_model(folder, tmp_path, capsys):
    weights = tmp_path / "mspn.safetensors"
    write_checkpoint(build_network("mspn", {}), weights)
    arguments = "evaluate", folder, "--model", weights, "--priors", tmp_path, "--json"
    assert "a.npy cannot be read" in command(*arguments)
    for name in "abc":
        np.save(tmp_path / f"{name}.npy", FrameFolder(folder).read(name).depth + 0.5)
    assert not command(*arguments, "--samples", 0)
    assert json.loads(capsys.readouterr().out)[0]["rmse_mm"] == pytest.approx(500)
    assert not command(*arguments, *NEAREST, "--samples", 9, "--every", 3)
