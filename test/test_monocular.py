import json
import logging
import sys

import numpy as np
import pytest
import torch
import yaml
from typer.testing import CliRunner

from depth_completion_ros import Completer
from depth_completion_ros.cli import app
from depth_completion_ros.errors import InputError, ModelError
from depth_completion_ros.networks.checkpoint import write_checkpoint
from depth_completion_ros.networks.monocular import Monocular, backbone, hub, open_estimator
from depth_completion_ros.networks.monocular.alignment import align
from depth_completion_ros.networks.monocular.maps import read_map
from depth_completion_ros.networks.mspn import Mspn
from depth_completion_ros.settings import Settings
from depth_completion_ros.training.folders import Frame, write_frame
from depth_completion_ros.training.recipe import load_recipe
from depth_completion_ros.training.tasks import open_task
from models import box_before_wall, rmse, sampled

RGB, DEPTH, K = box_before_wall(42, 56)


@pytest.fixture(scope="module")
def library():
    try:
        return hub.transformers()
    except ModelError:
        pytest.skip("the extra `monocular` is not installed")


def dino(library, **more):
    sizes = {"hidden_size": 8, "num_hidden_layers": 4, "num_attention_heads": 1, "image_size": 28}
    return library.Dinov2Config(**sizes, **more)


@pytest.fixture(scope="module")
def tiny_backbone(library, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dino")
    torch.manual_seed(0)
    library.Dinov2Model(dino(library)).save_pretrained(folder)
    return {"backbone": str(folder), "channels": 8, "tokens": 12, "width": 8, "fine": 4}


def depth_anything(library, folder, kind):
    torch.manual_seed(0)
    config = library.DepthAnythingConfig(
        backbone_config=dino(library, out_indices=[1, 2, 3, 4], reshape_hidden_states=False),
        reassemble_hidden_size=8,
        neck_hidden_sizes=[4] * 4,
        fusion_hidden_size=8,
        head_hidden_size=4,
        depth_estimation_type=kind,
        max_depth=10,
        initializer_range=0.15,
    )
    model = library.DepthAnythingForDepthEstimation(config).eval()
    torch.nn.init.ones_(model.head.conv3.bias)
    model.save_pretrained(folder)
    processor = {"image_processor_type": "DPTImageProcessor", "size": {"height": 42, "width": 56}}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return model


@pytest.fixture
def data(tmp_path):
    for name in "ab":
        write_frame(tmp_path / "rooms_seen", name, Frame(RGB, K, DEPTH))
    return tmp_path


def test_a_scale_is_found_in_spite_of_outliers():
    sparse = sampled(DEPTH, 40)
    np.testing.assert_allclose(align(RGB, DEPTH / 7, sparse, "global"), DEPTH, rtol=1e-4)
    assert np.array_equal(align(RGB, DEPTH / 7, sparse, "none"), DEPTH / 7)
    sparse.ravel()[np.flatnonzero(sparse)[:2]] *= 10
    np.testing.assert_allclose(align(RGB, DEPTH / 7, sparse, "global"), DEPTH, rtol=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_inverse_depth_gets_its_scale_and_offset(seed):
    rng = np.random.default_rng(seed)
    prior = (10 ** rng.uniform(-2, 3) * (1 / DEPTH + rng.normal())).astype(np.float32)
    sparse = sampled(DEPTH, 60, seed)
    sparse.ravel()[np.flatnonzero(sparse)[::20]] *= 3
    np.testing.assert_allclose(align(RGB, prior, sparse, "none", inverse=True), DEPTH, rtol=0.02)
    for poor in prior, -prior, np.zeros_like(prior):
        for count in 1, 2, 60:
            result = align(RGB, poor, sampled(DEPTH, count, seed), "local", inverse=True)
            assert 0.2 < result.min() <= result.max() < 100


def test_local_alignment_corrects_each_surface_by_its_own_samples():
    prior, sparse = np.where(DEPTH == 2, 0.8 * DEPTH, 1.1 * DEPTH), sampled(DEPTH, 30)
    errors = [rmse(align(RGB, prior, sparse, mode), DEPTH) for mode in ("global", "local")]
    assert errors[1] < errors[0] / 5


def test_maps_that_are_not_depth_are_refused():
    with pytest.raises(InputError, match="inverse:"):
        align(RGB, DEPTH - 2, sampled(DEPTH, 5), "local")
    with pytest.raises(InputError, match="no scale"):
        align(RGB, 1 / DEPTH, 0 * DEPTH, "local", inverse=True)


def test_precomputed_inverse_maps():
    completer, sparse = (
        Completer("mspn", "cpu", monocular="inverse:precomputed"),
        sampled(DEPTH, 30),
    )
    assert rmse(completer.complete(RGB, sparse, K, prior=5 / DEPTH - 3).depth, DEPTH) < 0.2
    with pytest.raises(InputError, match="no map"):
        completer.complete(RGB, sparse, K)
    with pytest.raises(InputError, match="inverse:precomputed"):
        Completer("mspn", "cpu").complete(RGB, sparse, K, prior=5 / DEPTH)


def test_saved_maps(tmp_path):
    np.save(tmp_path / "batched.npy", np.full((1, 21, 28), 2, np.float16))
    assert np.array_equal(read_map(tmp_path, "batched", (42, 56)), np.full((42, 56), 2))
    bad = {"whole": DEPTH.astype(np.uint16), "turned": DEPTH.T, "hole": DEPTH * np.nan}
    for name, values in bad.items():
        np.save(tmp_path / f"{name}.npy", values)
    for name in *bad, "absent":
        with pytest.raises(InputError, match=f"{name}.npy"):
            read_map(tmp_path, name, DEPTH.shape)


@pytest.mark.parametrize("kind", ["metric", "relative"])
def test_a_hugging_face_model_from_a_folder(library, tmp_path, kind):
    model = depth_anything(library, tmp_path, kind)
    with torch.no_grad():
        expected = model(torch.tensor(RGB).permute(2, 0, 1)[None] / 127.5 - 1).predicted_depth[0]
    estimator = open_estimator(str(tmp_path))
    assert estimator.inverse == (kind == "relative")
    assert expected.std() > 1e-3
    np.testing.assert_allclose(estimator(RGB), expected, atol=1e-4)
    assert open_estimator(f"inverse:{tmp_path}").inverse

    completer, sparse = Completer("mspn", "cpu", monocular=str(tmp_path)), sampled(DEPTH, 200)
    assert rmse(completer.complete(RGB, sparse, K).depth, DEPTH) < 0.4 * DEPTH.std()
    if kind == "metric":
        alone = completer.complete(RGB, 0 * sparse, K, Settings(min_samples=0))
        np.testing.assert_allclose(alone.depth, expected, atol=1e-4)


def test_a_download_is_announced_and_happens_once(library, tmp_path, monkeypatch, caplog):
    import huggingface_hub

    told = []

    def snapshot_download(name, allow_patterns, local_files_only):
        if not local_files_only:
            told.append(caplog.text)
            depth_anything(library, tmp_path, "metric")
        if not told:
            raise FileNotFoundError(name)
        return str(tmp_path)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    with caplog.at_level(logging.WARNING):
        for _ in range(2):
            assert open_estimator("owner/model")(RGB).shape == DEPTH.shape
    assert len(told) == 1
    assert "Downloading owner/model" in told[0] and "realtime" in told[0]
    assert huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY


def test_what_is_no_estimator_is_named(tiny_backbone, tmp_path, monkeypatch):
    names = tiny_backbone["backbone"], str(tmp_path), str(tmp_path / "absent"), "absent.safetensors"
    for name in names:
        with pytest.raises(ModelError, match=name):
            open_estimator(name)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ModelError, match=r"pip install '.\[monocular\]'"):
        open_estimator(str(tmp_path))


def test_features_are_kept_where_asked(tiny_backbone, tmp_path, monkeypatch):
    network = Monocular(**tiny_backbone)
    expected = network.metres(RGB)
    monkeypatch.setenv(backbone.CACHE_VARIABLE, str(tmp_path / "features"))
    network.metres(RGB)
    assert not np.array_equal(network.metres(255 - RGB), expected)
    monkeypatch.delattr(backbone, "_compute")
    assert np.array_equal(network.metres(RGB), expected)


def test_the_command_writes_maps_that_evaluate_reads(tiny_backbone, data):
    head, frames, maps = (str(data / name) for name in ("h.safetensors", "rooms_seen", "maps"))
    write_checkpoint(Monocular(**tiny_backbone), data / "h.safetensors")
    write = ["monocular", frames, "-o", maps, "--monocular", head]
    assert CliRunner().invoke(app, write).exit_code == 0
    assert "--overwrite" in str(CliRunner().invoke(app, write).exception)
    score = ["evaluate", frames, "--model", "mspn", "--pattern", "random:50", "--json"]
    direct, saved = (
        CliRunner().invoke(app, score + more).stdout
        for more in (["--monocular", head], ["--priors", maps])
    )
    assert json.loads(direct) == json.loads(saved)


def task_of(data, network, name, outdoor=False, **fields):
    sources = [{"name": "rooms_seen", "share": 1, "outdoor": outdoor}]
    fields |= {"network": name, "steps": 1, "batch": 4, "crop": [32, 32], "sources": sources}
    (data / "recipe.yaml").write_text(yaml.safe_dump(fields))
    return open_task(load_recipe(str(data / "recipe.yaml"), data, {}), 1, network)


def learns(task, network, steps=8):
    batch, optimiser, losses = task[0], torch.optim.Adam(network.parameters(), 1e-3), []
    for _ in range(steps):
        optimiser.zero_grad()
        (loss := task.loss(network, batch)).backward()
        optimiser.step()
        losses.append(loss.item())
    return losses[-1] < 0.99 * losses[0]


def test_one_head_never_sees_a_frame_and_the_refiner_learns_from_that_one(tiny_backbone, data):
    torch.manual_seed(0)
    head = Monocular(**tiny_backbone)
    assert learns(task_of(data, head, "monocular"), head)
    assert [each.project.weight.grad is None for each in head.members] == [True, False, False]

    with torch.no_grad():
        head.members[0].coarse.bias += 10
    write_checkpoint(head, data / "head.safetensors")
    network = Mspn(monocular=str(data / "head.safetensors"), alignment="none")
    first = task_of(data, network, "mspn")[0][3]
    assert first.min() > 2 * head.metres(RGB).max()


@pytest.mark.parametrize("outdoor", [False, True])
def test_the_refiner_learns_from_saved_maps(data, outdoor):
    (data / "maps" / "rooms_seen").mkdir(parents=True)
    for name in "ab":
        np.save(data / "maps" / "rooms_seen" / name, DEPTH[::8, ::8])
    torch.manual_seed(0)
    network = Mspn(outliers=outdoor, monocular="precomputed")
    options = {"maps": "maps", "crops": 2, "samples": [30]}
    assert learns(task_of(data, network, "mspn", outdoor, options=options), network)
