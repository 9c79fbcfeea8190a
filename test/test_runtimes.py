import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import save_file

from depth_completion_ros import Completer
from depth_completion_ros.errors import InputError, ModelError
from depth_completion_ros.networks import rescale
from depth_completion_ros.networks.checkpoint import read_checkpoint, write_checkpoint
from depth_completion_ros.networks.realtime import Realtime
from depth_completion_ros.resources import models_dir
from depth_completion_ros.settings import Settings
from models import box_before_wall, rmse, sampled

WEIGHTS = models_dir() / "realtime.safetensors"


def opened(device, model="realtime"):
    try:
        return Completer(model, device)
    except ModelError as error:
        if "not installed" not in str(error) and "built without" not in str(error):
            raise
        pytest.skip(str(error))


def assert_agrees_with_pytorch(ours, tolerance):
    reference = Completer(device="torch")
    for seed, shape in enumerate([(120, 160), (75, 301), (120, 160)]):
        rgb, truth, K = box_before_wall(*shape)
        got, wanted = (c.complete(rgb, sampled(truth, 300, seed), K) for c in (ours, reference))
        assert rmse(got.depth, wanted.depth) < tolerance
        assert (got.valid == wanted.valid).mean() > 0.99


GPUS = ["cuda", "onnxruntime:cuda", "onnxruntime:tensorrt"]


@pytest.mark.parametrize(
    "device",
    ["openvino:f32", "onnxruntime", *(pytest.param(d, marks=pytest.mark.gpu) for d in GPUS)],
)
def test_each_runtime_agrees_with_pytorch(device):
    assert_agrees_with_pytorch(opened(device), 0.005 if device in GPUS else 1e-4)


def test_openvino_in_two_parts_agrees_with_pytorch():
    """A processor without bf16 runs both parts in f32."""
    ours = opened("openvino")
    ours._frames._network._bf16 = True
    assert_agrees_with_pytorch(ours, 0.02)


def test_eight_bits_change_the_result_but_little():
    ours = opened("openvino:int8")
    assert_agrees_with_pytorch(ours, 0.04)
    rgb, truth, K = box_before_wall()
    got, plain = (c.complete(rgb, sampled(truth, 300), K) for c in (ours, opened("openvino")))
    assert not np.array_equal(got.depth, plain.depth)


@pytest.mark.parametrize("device", ["torch", "openvino:f32"])
def test_a_checkpoint_of_the_first_release_gives_what_it_gave_then(device, monkeypatch):
    monkeypatch.setattr(rescale, "SMALL_PIXELS", 0)  # it was not zoomed then
    rgb, truth, K = box_before_wall()
    completer = opened(device, Path(__file__).parent / "stored" / "version-1.safetensors")
    # So strict that no sample is published in place of the network's own result.
    result = completer.complete(rgb, sampled(truth, 200), K, Settings(max_uncertainty=0.01))
    then = [[4.0816, 4.7719, 5.8282], [4.0587, 1.9927, 5.8209], [4.0698, 2.134, 5.8184]]
    np.testing.assert_allclose(result.depth[5:100:37, 7::71], then, atol=5e-4)
    assert result.uncertainty.mean() == pytest.approx(0.14232, abs=1e-4)


def test_a_provider_that_onnx_runtime_lacks_is_an_error():
    opened("onnxruntime")
    if "TensorrtExecutionProvider" in sys.modules["onnxruntime"].get_available_providers():
        pytest.skip("this ONNX Runtime has TensorRT")
    with pytest.raises(ModelError, match="onnxruntime:tensorrt is absent.*without TensorRT"):
        Completer(device="onnxruntime:tensorrt")


@pytest.mark.gpu
def test_auto_takes_the_gpu():
    assert "CUDA" in Completer().runtime


def test_an_absent_or_unknown_device_is_an_error():
    with pytest.raises(ModelError, match="cuda:99 is absent"):
        Completer(device="cuda:99")
    with pytest.raises(InputError, match="device must be"):
        Completer(device="tpu")


def test_the_cache_is_used_mended_and_optional_and_nothing_reports_home(tmp_path):
    if Completer(device="cpu").runtime.startswith("PyTorch"):
        pytest.skip("neither OpenVINO nor ONNX Runtime is installed")
    program = """
import sys
events = []
watched = ("subprocess.Popen", "socket.connect", "socket.getaddrinfo", "urllib.Request")
sys.addaudithook(lambda event, args: event in watched and events.append((event, str(args))))
from depth_completion_ros import Completer
Completer(device="cpu")
assert "torch" not in sys.modules and not sys.modules.get("openvino_telemetry")
assert all(event == "subprocess.Popen" for event, _ in events), events
print(any("runtimes.export" in args for _, args in events))
"""

    def exports(cache):
        environment = os.environ | {"XDG_CACHE_HOME": str(cache), "CI": ""}
        return (
            subprocess.check_output([sys.executable, "-c", program], env=environment) == b"True\n"
        )

    assert exports(tmp_path)
    assert not exports(tmp_path)
    (graph,) = tmp_path.glob("*/*.onnx")
    graph.write_bytes(graph.read_bytes()[:1000])
    assert exports(tmp_path)
    assert not exports(tmp_path)
    assert exports(graph)  # a file, so that no folder can be made in it


def test_a_checkpoint_carries_its_architecture(tmp_path):
    network = Realtime((16, 16, 32, 32), (1, 1, 1), (1, 1), graph=False)
    write_checkpoint(network, tmp_path / "small.safetensors")
    loaded = read_checkpoint(tmp_path / "small.safetensors").network()
    assert loaded.state_dict().keys() == network.state_dict().keys()
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=1e-3, atol=1e-6)


def test_weights_that_are_not_finite_do_not_replace_good_ones(tmp_path):
    path = shutil.copy(WEIGHTS, tmp_path / "kept.safetensors")
    network = read_checkpoint(path).network()
    network.narrow.bias.data[0] = np.nan
    with pytest.raises(ModelError, match="not finite"):
        write_checkpoint(network, path)
    assert path.read_bytes() == WEIGHTS.read_bytes()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_missing_or_damaged_weights_are_an_error(tmp_path):
    path, whole = tmp_path / "model.safetensors", WEIGHTS.read_bytes()
    with pytest.raises(ModelError, match="no weights.*The models are .*realtime"):
        Completer(path)
    flipped = whole[:-5000] + bytes([whole[-5000] ^ 1]) + whole[-4999:]
    for content in b"", whole[: len(whole) // 2], flipped, pickle.dumps(Trap(tmp_path / "ran")):
        path.write_bytes(content)
        with pytest.raises(ModelError, match="damaged"):
            Completer(path)
    assert not (tmp_path / "ran").exists()

    weights = read_checkpoint(WEIGHTS).weights
    with safe_open(WEIGHTS, "np") as file:
        header = file.metadata()
    for other, cause in (
        (None, "names no architecture"),
        (header | {"format_version": "99"}, "later"),
    ):
        save_file(weights, path, other)
        with pytest.raises(ModelError, match=cause):
            Completer(path)


@pytest.mark.parametrize("path", sorted(models_dir().glob("*.safetensors")), ids=lambda p: p.stem)
def test_shipped_weights_are_small_and_in_half_precision(path):
    assert path.stat().st_size <= 15e6
    assert {w.dtype.name for w in read_checkpoint(path).weights.values()} == {"float16"}
