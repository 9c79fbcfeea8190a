import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from depth_completion_ros.cli import app
from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation.metrics import metrics, trust_metrics
from depth_completion_ros.networks.checkpoint import read_checkpoint
from depth_completion_ros.networks.realtime import Realtime
from depth_completion_ros.resources import config_dir
from depth_completion_ros.training import augment, raycast, trainer
from depth_completion_ros.training.examples import Batches
from depth_completion_ros.training.folders import Frame, FrameFolder, write_frame
from depth_completion_ros.training.realtime_task import RealtimeTask
from depth_completion_ros.training.recipe import load_recipe
from depth_completion_ros.training.scene import cut_textures
from models import box_before_wall, camera, write_boxes

RECIPE = """
steps: 40
batch: 4
crop: [64, 96]
learning_rate: 1e-2
validate_every: 20
architecture: {widths: [16, 16, 16, 16], down: [1, 1, 1], up: [1, 1]}
sources:
  - {name: boxes, share: 1, hold_out: 1, validate: ["random:150"]}
"""


@pytest.fixture
def folder(tmp_path):
    return write_boxes(tmp_path, RECIPE, 70, (100, 110, 120))


def recipe_in(folder, **overrides):
    return load_recipe(str(folder / "recipe.yaml"), folder, overrides)


def command(*words):
    result = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_resumed_run_ends_exactly_as_an_unbroken_one(folder):
    recipe = recipe_in(folder, steps=8, validate_every=4)
    list(trainer.train(recipe, folder / "whole", device="cpu", workers=0))
    next(trainer.train(recipe, folder / "broken", device="cpu", workers=0))
    (report,) = trainer.train(recipe, folder / "broken", device="cpu", workers=0)
    assert report["step"] == 8
    whole, broken = (read_checkpoint(folder / run / trainer.LAST) for run in ("whole", "broken"))
    assert whole.digest == broken.digest
    with pytest.raises(InputError, match="other batch"):
        next(trainer.train(replace(recipe, batch=2), folder / "whole"))
    (folder / "whole" / trainer.STATE).unlink()
    with pytest.raises(InputError, match="holds weights"):
        next(trainer.train(recipe, folder / "whole"))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_training_lowers_the_held_out_error(folder, device):
    def final(run, **overrides):
        recipe = recipe_in(folder, **overrides)
        return list(trainer.train(recipe, folder / run, None, device, 0))[-1]["boxes random:150"]

    assert final("trained", steps=120, validate_every=120, echo=2) < 0.8 * final("new", steps=1)


def test_the_commands_train_from_shipped_weights_score_and_export(folder):
    arguments = "--recipe", folder / "recipe.yaml", "--start-from", "realtime", "--steps", 1
    assert json.loads(command("train", folder, "-o", folder / "run", *arguments, "--json"))["step"]
    tuned = folder / "run" / trainer.BEST
    assert read_checkpoint(tuned).architecture == read_checkpoint("realtime").architecture
    models = "--model", "realtime", "--model", "nearest"
    ours, nearest = json.loads(command("evaluate", folder / "boxes", *models, "--json"))
    assert 0 < ours["rmse_mm"] < nearest["rmse_mm"]
    onnx = pytest.importorskip("onnx")
    command("export", "-o", folder / "network.onnx")
    assert {node.domain for node in onnx.load(folder / "network.onnx").graph.node} == {""}


def test_the_benchmark_gives_the_ratio_of_its_own_times(folder):
    slow, ours = json.loads(command("benchmark", folder / "boxes", "--size", "96x64", "--json"))
    assert (slow["size"], slow["method"]) == ("96x64", "griddata, linear")
    assert ours["speedup"] == pytest.approx(slow["median_ms"] / ours["median_ms"])


def test_held_out_frames_never_reach_a_batch(folder):
    rgb, depth, K = box_before_wall()
    write_frame(folder / "boxes", "c", Frame(rgb, K, depth * 0 + 200))
    batches, rng = Batches(recipe_in(folder), 1), np.random.default_rng(0)
    assert max(batches.example("boxes", 0, rng)[2] for _ in range(60)) < 10


def test_batches_of_generated_scenes_are_repeatable_and_sound(folder):
    sources = [{"name": "rooms", "share": 1}, {"name": "streets", "share": 1}]
    recipe = recipe_in(folder, sources=sources, batch=16)
    first, again = (RealtimeTask(recipe, 1, Realtime())[3] for _ in range(2))
    torch.testing.assert_close(first, again, rtol=0, atol=0)
    _, nodes, truth, unit = first
    assert nodes.isfinite().all() and (unit > 0).all() and (truth >= 0).all()


@pytest.mark.parametrize("seed", range(10))
def test_a_crop_keeps_image_depth_and_intrinsics_together(seed):
    rgb, depth, K = box_before_wall()
    rgb[58:62, 78:82], depth[58:62, 78:82] = (0, 0, 255), 1  # on the optical axis
    view = augment.crop(augment.View(rgb, K, depth), (224, 288), np.random.default_rng(seed))
    for mark in view.depth == 1, view.rgb[..., 2] > 200:
        np.testing.assert_allclose(np.argwhere(mark).mean(0)[::-1], view.K[:2, 2], atol=0.6)


@pytest.mark.parametrize("kind", [raycast.BOX, raycast.BALL, raycast.CYLINDER])
def test_rays_end_on_the_shape(kind):
    shape, K = np.zeros(1, raycast.SHAPE), camera(90, 120, 100)
    axes = np.linalg.qr(np.random.default_rng(kind).normal(size=(3, 3)))[0]
    shape["kind"], shape["centre"], shape["axes"], shape["half"] = (
        kind,
        (0.3, 0, 4),
        axes,
        (1, 0.5, 0.7),
    )
    _, depth = raycast.render(shape, cut_textures([], 1), K, (90, 120), np.zeros(3))
    v, u = np.nonzero(np.isfinite(depth))
    points = np.column_stack([u, v, np.ones_like(u)]) @ np.linalg.inv(K).T * depth[v, u, None]
    a, b, c = np.abs((points - [0.3, 0, 4]) @ axes.T / [1, 0.5, 0.7]).T
    radius = [np.max([a, b, c], 0), np.sqrt(a * a + b * b + c * c), np.maximum(np.hypot(a, c), b)]
    assert len(v) > 500 and depth[45, 67] < 3.6
    np.testing.assert_allclose(radius[kind], 1, atol=1e-4)


def test_metrics_by_hand():
    depth, truth = np.array([[1.0, 5, 9, 9]]), np.array([[2.0, 5, 0, np.nan]])
    expected = {"rmse": 0.5**0.5, "mae": 0.5, "rel": 0.25, "imae": 250, "delta3": 0.5}
    assert {key: metrics(depth, truth)[key] for key in expected} == pytest.approx(expected)
    errors = np.array([[1.0] * 9 + [20]])
    figures = trust_metrics(5 + errors, errors, errors > 1, np.full((1, 10), 5.0))
    assert figures == pytest.approx(
        {"uncertainty": 2.9, "rmse_surest": 1, "valid": 0.1, "rmse_valid": 20}
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("steps: 40", "", "steps"),
        ("steps", "stpes", "stpes"),
        ("[64, 96]", "[60, 96]", "multiples of 32"),
        ("batch: 4", "batch: [4", "not valid"),
        ("name: boxes", "name: absent", "absent does not exist"),
        ("hold_out: 1", "hold_out: 3", "has 3 frames"),
        ("random:150", "randm:150", "a pattern is"),
    ],
)
def test_a_bad_recipe_is_named_before_any_training(folder, old, new, cause):
    (folder / "recipe.yaml").write_text(RECIPE.replace(old, new))
    with pytest.raises(InputError, match=cause):
        next(trainer.train(recipe_in(folder), folder / "run", on_step=pytest.fail, workers=0))


def test_a_bad_frame_is_named(folder):
    (folder / "boxes" / "depth" / "a.png").write_bytes((folder / "boxes/rgb/a.jpg").read_bytes())
    with pytest.raises(InputError, match="a.png must be uint16"):
        FrameFolder(folder / "boxes").read("a")


def test_shipped_recipes_load_and_use_no_test_set(tmp_path):
    recipes = [load_recipe(str(p), tmp_path, {}) for p in (config_dir() / "training").iterdir()]
    names = {source.name for recipe in recipes for source in recipe.sources}
    assert "nyu_train" in names and not any("test" in name for name in names)
