"""The page that compares with the papers: its verdicts, its cache, and the whole of it."""

import sqlite3

import numpy as np
import pytest
import torch

from depth_completion_ros.completer import Completer
from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation.papers import claims, scores, xiong
from depth_completion_ros.evaluation.papers.__main__ import write_page
from depth_completion_ros.evaluation.papers.scores import Model, Scorer, load_frames
from depth_completion_ros.evaluation.protocol import score
from depth_completion_ros.networks.checkpoint import build_network, write_checkpoint
from depth_completion_ros.training.folders import Frame, write_frame
from models import box_before_wall, camera

NETWORKS = {
    "gnn": ("gnn", {"neighbours": 4}),
    "gnn-baseline": ("gnn-baseline", {}),
    "mspn": ("mspn", {}),
    "mspn-kitti": ("mspn", {"outliers": True}),
    "mspn-no-mask": ("mspn", {"masked": False}),
    "mspn-conventional": ("mspn", {"conventional": True}),
    "monocular": ("monocular", {"channels": 8, "width": 8, "members": 1}),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three data sets of two frames, and untrained weights."""
    path = tmp_path_factory.mktemp("papers")
    rgb, depth, K = box_before_wall(32, 32)
    for name in "nyu_test", "kitti_test", "sunrgbd_test":
        for far in 1, 2:
            write_frame(path / name, str(far), Frame(rgb, K, far * depth, far * depth))
    torch.manual_seed(0)
    for name, network in NETWORKS.items():
        write_checkpoint(build_network(*network), path / f"{name}.safetensors")
    return path


@pytest.mark.parametrize(
    ("shifts", "verdict"),
    [
        ((-1, -1), claims.YES),
        ((-1, -0.01), claims.OPEN),
        ((-1, 0.01), claims.OPEN),
        ((-1, 1), claims.NO),
    ],
)
def test_a_verdict_needs_more_than_the_noise_between_frames(shifts, verdict):
    base, noise = np.linspace(2, 100, 20), np.resize([0.1, -0.1], 20)
    pairs = {str(place): (base + noise + shift, base) for place, shift in enumerate(shifts)}
    assert claims.lower("", pairs).verdict == verdict


def test_halved_frames_keep_their_geometry(tmp_path):
    K, (v, u) = camera(530, 730), np.indices((530, 730))
    depth = np.float32(9 + (u - K[0, 2]) / 300 + 5 * (v - K[1, 2]) / 300)
    for name in "ab":
        write_frame(tmp_path, name, Frame(np.zeros((530, 730, 3), np.uint8), K, depth))
    frame = load_frames(tmp_path, "", halved=True).frames["a"]
    (v, u), K = np.indices(frame.rgb.shape[:2]), frame.K
    expected = 9 + (u - K[0, 2]) / K[0, 0] + 5 * (v - K[1, 2]) / K[1, 1]
    np.testing.assert_allclose(frame.depth, expected, atol=0.002)
    assert frame.depth.shape == (228, 304)


def test_scores_are_those_of_evaluate_and_are_kept_until_the_weights_change(folder, tmp_path):
    store, frames = sqlite3.connect(":memory:"), load_frames(folder / "nyu_test", "")
    weights = tmp_path / "gnn.safetensors"
    for stored in 2, 4:
        write_checkpoint(build_network(*NETWORKS["gnn"]), weights)
        expected = score(Completer(weights), frames.frames.items(), "r2:20")["rmse"]
        for _ in range(2):
            errors = Scorer(tmp_path, store).rmse(Model("gnn"), frames, "r2:20")
            assert (errors.mean(), store.total_changes) == (pytest.approx(expected), stored)
    store.close()


def test_the_page_has_every_table_and_names_what_fails(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(xiong, "NYU_SHAPE", (40, 50))
    monkeypatch.setattr(scores, "open_estimator", lambda _: lambda rgb: 1 + rgb[..., 1] / 40)
    page = tmp_path / "papers.md"
    page.write_text("Notes")
    with pytest.raises(InputError, match="not from this command"):
        write_page(folder, page, weights=folder)
    page.unlink()
    write_page(folder, page, weights=folder)
    head, *sections = page.read_text("utf-8").split("\n### ")
    titles = ["Figure 1", *(f"Table {n}" for n in (1, 5, 6, "S1", "S3", "S5", "S6", "S7", "S8"))]
    assert [section.partition(":")[0] for section in sections] == titles
    failed = [
        f"- {title}: {line.split(' | ')[0][2:]}."
        for title, section in zip(titles, sections, strict=True)
        for line in section.splitlines()
        if claims.NO in line
    ]
    assert failed and "\n".join(failed) in head and f"{len(failed)} do not" in head
    # Half the truth in the estimate halves its error.
    mde = {line.split(" | ")[0]: line.split(" | ")[1:] for line in sections[8].splitlines()}
    assert int(mde["| c = 0.5"][0]) == pytest.approx(int(mde["| c = 0"][0]) / 2, abs=1)
