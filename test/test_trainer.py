"""What the trainer does for every network: resuming, several processes, curves and transfer."""

import json
import os
import signal
import struct
import subprocess
import sys

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load_file, save_file
from tensorboardX.proto.event_pb2 import Event

from depth_completion_ros import Completer
from depth_completion_ros.errors import InputError, ModelError
from depth_completion_ros.evaluation.protocol import score
from depth_completion_ros.networks.checkpoint import read_checkpoint
from depth_completion_ros.training import runs, trainer
from depth_completion_ros.training.folders import FrameFolder
from depth_completion_ros.training.gnn_task import GnnTask
from depth_completion_ros.training.optimiser import Optimiser
from depth_completion_ros.training.recipe import load_recipe
from models import write_boxes

RECIPE = """
network: gnn
steps: 6
batch: 4
crop: [32, 64]
validate_every: 3
architecture: {widths: [16, 16]}
sources:
  - {name: boxes, share: 1, plain: 1, hold_out: 1, validate: ["random:60"]}
"""
REALTIME = {
    "network": "realtime",
    "architecture": {"widths": [16, 16, 16, 16], "down": [1, 1, 1], "up": [1, 1]},
}
# Saves at every step, and dies at the sixth with no chance to tidy up.
SCRIPT = """
import json, os, signal, sys
from pathlib import Path
from depth_completion_ros.training import trainer
from depth_completion_ros.training.recipe import load_recipe

def on_step(step):
    if step == 6:
        os.kill(os.getpid(), signal.SIGKILL)

trainer.CURVE_STEPS, trainer.SAVE_EVERY_S = 1, 0
folder = Path(sys.argv[1])
recipe = load_recipe(str(folder / "recipe.yaml"), folder, json.loads(sys.argv[2]))
list(trainer.train(recipe, folder / "killed", None, "cpu", 0, on_step))
"""


@pytest.fixture
def folder(tmp_path):
    return write_boxes(tmp_path, RECIPE, 50, (70, 80, 90))


def train(folder, run, start_from=None, **overrides):
    recipe = load_recipe(str(folder / "recipe.yaml"), folder, overrides)
    return list(trainer.train(recipe, folder / run, start_from, "cpu", 0))


def state(folder, run):
    return load_file(folder / run / trainer.STATE)


def events(folder):
    for path in sorted(folder.iterdir()):
        data = path.read_bytes()
        while data:
            (size,) = struct.unpack_from("<Q", data)
            yield Event.FromString(data[12 : 12 + size])
            data = data[16 + size :]


def test_a_killed_run_resumes_to_exactly_the_same_end(folder):
    recipe = {"echo": 2, "steps": 9}
    words = [sys.executable, "-c", SCRIPT, folder, json.dumps(recipe)]
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    killed = subprocess.run(words, env=os.environ | threads, timeout=600)
    assert killed.returncode == -signal.SIGKILL
    loaded = load_recipe(str(folder / "recipe.yaml"), folder, recipe)
    assert runs.read_state(folder / "killed", loaded)[0]["step"] == 5  # between two validations
    train(folder, "killed", **recipe)
    whole = train(folder, "whole", **recipe)
    torch.testing.assert_close(state(folder, "killed"), state(folder, "whole"), rtol=0, atol=0)
    for name in trainer.BEST, trainer.LAST:
        assert len({read_checkpoint(folder / r / name).digest for r in ("killed", "whole")}) == 1
    log = map(json.loads, (folder / "killed" / runs.LOG).read_text().splitlines())
    assert [r["boxes random:60"] for r in log] == [r["boxes random:60"] for r in whole]


@pytest.mark.parametrize("overrides", [{}, REALTIME], ids=["gnn", "realtime"])
def test_two_processes_match_one_at_the_same_batch(folder, overrides):
    overrides = overrides | {"steps": 3}
    (alone,) = train(folder, "one", **overrides)
    torchrun = "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"
    (folder / "two.yaml").write_text(json.dumps(yaml.safe_load(RECIPE) | overrides))
    words = [sys.executable, *torchrun, "--local-addr=127.0.0.1", "-m", "depth_completion_ros.cli"]
    words += ["train", folder, "-o", folder / "two", "--recipe", folder / "two.yaml"]
    words += ["--device", "cpu", "--json"]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    result = subprocess.run(words, env=loopback, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    together = json.loads(result.stdout)  # one report, not one a process
    assert together["loss"] == pytest.approx(alone["loss"], rel=1e-4)
    # The optimiser's state holds the gradients, so they too must agree.
    for (name, one), two in zip(
        state(folder, "one").items(), state(folder, "two").values(), strict=True
    ):
        assert (one - two).norm() <= 2e-3 * one.norm() + 1e-6, name


def test_it_learns_and_records_curves_pictures_and_a_true_uncertainty(folder):
    (new,) = train(folder, "new", steps=1, learning_rate=1e-9)
    *_, last = train(folder, "run", steps=60, validate_every=20, learning_rate=0.01)
    assert last["boxes random:60"] < 0.8 * new["boxes random:60"]
    recorded = [(e.step, v) for e in events(folder / "run" / runs.BOARD) for v in e.summary.value]
    curve = {step: v.simple_value for step, v in recorded if v.tag == "rmse_m/boxes/random_60"}
    assert list(curve) == [20, 40, 60] and curve[60] == pytest.approx(last["boxes random:60"])
    assert {"train/loss", "train/rate"} <= {value.tag for _, value in recorded}
    assert [(v.image.height, v.image.width) for _, v in recorded if v.image.width] == [
        (50, 270)
    ] * 3
    held_out = [("c", FrameFolder(folder / "boxes").read("c"))]
    figures = score(Completer(folder / "run" / trainer.LAST), held_out, "random:60")
    assert figures["rmse"] == pytest.approx(last["boxes random:60"])
    assert figures["uncertainty"] == pytest.approx(figures["mae"], rel=0.25)


def test_the_seed_alone_decides_a_run(folder):
    for run, seed in ("a", 1), ("b", 1), ("c", 2):
        train(folder, run, seed=seed, steps=2)
    a, b, c = (read_checkpoint(folder / run / trainer.LAST).digest for run in "abc")
    assert a == b != c


def test_mixed_precision_stays_close_to_single(folder):
    (single,), (mixed,) = (train(folder, f"{m}", steps=2, mixed_precision=m) for m in (False, True))
    assert mixed["loss"] != single["loss"] == pytest.approx(mixed["loss"], rel=0.02)


def test_transfer_changes_only_the_last_layer(folder):
    train(folder, "baseline", network="gnn-baseline", steps=1)
    start = folder / "baseline" / trainer.LAST
    train(folder, "tuned", str(start), tune="head", steps=2)
    before, after = (read_checkpoint(p) for p in (start, folder / "tuned" / trainer.LAST))
    changed = {k for k, v in before.weights.items() if not np.array_equal(v, after.weights[k])}
    assert (after.name, changed) == ("gnn", {"head.weight", "head.bias", "calibration"})


def test_adamw_is_close_to_pytorchs():
    ours, theirs = (torch.nn.Linear(20, 20, bias=False) for _ in range(2))
    theirs.load_state_dict(ours.state_dict())
    own = Optimiser(ours, 1.0, "adamw")
    own.rate.fill_(0.01)
    reference = torch.optim.AdamW(theirs.parameters(), 0.01, (0.9, 0.99), weight_decay=1.0)
    for _ in range(5):
        ours.weight.grad = theirs.weight.grad = 0.01 * torch.randn(20, 20)
        own.step()
        reference.step()
    torch.testing.assert_close(ours.weight, theirs.weight, rtol=0, atol=3e-3)


def test_a_run_from_before_there_were_other_networks_resumes(folder):
    recipe = REALTIME | {"network": ""}
    train(folder, "old", steps=1, **recipe)
    progress, tensors = runs.read_state(
        folder / "old", load_recipe(str(folder / "recipe.yaml"), folder, recipe)
    )
    del progress["network"]
    for key in "network", "options", "optimiser", "tune", "mixed_precision":
        del progress["recipe"][key]
    tensors = {name: value.clone() for name, value in tensors.items()}
    save_file(tensors, folder / "old" / trainer.STATE, {"progress": json.dumps(progress)})
    with pytest.raises(InputError, match="other optimiser"):
        train(folder, "old", steps=2, optimiser="adamw", **recipe)
    assert train(folder, "old", steps=2, **recipe)[0]["step"] == 2


def test_a_run_that_diverges_keeps_what_it_had(folder, monkeypatch):
    train(folder, "run", steps=1)
    before = {path: path.read_bytes() for path in (folder / "run").glob("[bl]*.safetensors")}
    loss = GnnTask.loss
    monkeypatch.setattr(GnnTask, "loss", lambda *arguments: loss(*arguments) * np.nan)
    with pytest.raises(ModelError, match="loss is not finite"):
        train(folder, "run")
    assert len(before) == 2 and all(path.read_bytes() == data for path, data in before.items())
    assert all(value.isfinite().all() for value in state(folder, "run").values())


@pytest.mark.parametrize(
    ("start_from", "overrides", "cause"),
    [
        (None, {"network": "gn"}, "network must be one of"),
        (None, {"optimiser": "sgd"}, "optimiser must be"),
        (None, {"learning_rate": "nan"}, "learning_rate must be"),
        (None, {"architecture": {"rounds": 0}}, "rounds must be"),
        (None, {"options": {"colour": 1}}, "takes no options"),
        (None, {"tune": ["head"]}, "give --start-from"),
        ("gnn", {"tune": ["tail"], "architecture": {}}, "parts are image, depth"),
        ("gnn", {}, "do not fit the recipe's gnn"),
        ("realtime", {}, "do not fit the recipe's gnn"),
    ],
)
def test_a_bad_recipe_is_named_and_leaves_no_run(folder, start_from, overrides, cause):
    with pytest.raises(InputError, match=cause):
        train(folder, "run", start_from, **overrides)
    assert not (folder / "run").exists()
