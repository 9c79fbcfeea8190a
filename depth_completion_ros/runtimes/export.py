"""The network as an ONNX graph for any image size, exported once and then cached."""

import hashlib
import io
import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

from depth_completion_ros.errors import ModelError
from depth_completion_ros.networks import features
from depth_completion_ros.networks.checkpoint import Checkpoint, read_checkpoint
from depth_completion_ros.networks.inputs import cell_channels

OUTPUTS = "depth", "error", "sky"
LAST_LAYERS = [f"/head/{name}/Conv" for name in ("trust", "correction", "error", "shift", "sky")]
"""The graph's last nodes with weights."""


def cache_dir() -> Path:
    """Where exported and compiled models are kept; it is safe to delete."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "depth_completion_ros"


def export_onnx(checkpoint: Checkpoint) -> bytes:
    """The graph, of standard operators only, from `network_inputs` to a `Prediction` of one."""
    import torch

    network = checkpoint.network()
    example = (
        torch.zeros(1, 16, 24, cell_channels(checkpoint.architecture), dtype=torch.int8),
        torch.zeros(1, features.NODES, 16, 24),
    )
    graph = io.BytesIO()
    # The tracing exporter is deprecated, but is the one that a Jetson's older torch also has.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            example,
            graph,  # type: ignore[arg-type]
            input_names=("cells", "nodes"),
            output_names=OUTPUTS,
            dynamic_axes={name: {2: "rows", 3: "columns"} for name in ("nodes", *OUTPUTS)}
            | {"cells": {1: "rows", 2: "columns"}},
            opset_version=17,
            **({"dynamo": False} if torch.__version__ >= "2.5" else {}),  # type: ignore[arg-type]
        )
    return graph.getvalue()


def cached_onnx(checkpoint: Checkpoint) -> bytes:
    """`export_onnx`, run in another process so that this one never carries PyTorch's memory."""
    if checkpoint.name != "realtime":
        raise ModelError(f"only the realtime network exports to ONNX, not {checkpoint.name}")
    source = Path(features.__file__).with_name("realtime.py").read_bytes()
    key = hashlib.sha256(checkpoint.digest.encode() + source + Path(__file__).read_bytes())
    stem = key.hexdigest()[:16]
    for path in cache_dir().glob(f"{stem}-*.onnx"):
        with suppress(OSError):
            graph = path.read_bytes()
            if path.name == _name(stem, graph):  # a robot's power can go in the middle of a write
                return graph
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "network.onnx"
        done = subprocess.run(
            [sys.executable, "-m", __name__, checkpoint.path.resolve(), path],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            cwd=folder,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
            raise ModelError(f"cannot compile {checkpoint.path}: {cause}")
        graph = path.read_bytes()
    with suppress(OSError):  # a read-only cache only slows the next start
        cache_dir().mkdir(parents=True, exist_ok=True)
        (cache_dir() / _name(stem, graph)).write_bytes(graph)
    return graph


def _name(stem: str, graph: bytes) -> str:
    return f"{stem}-{hashlib.sha256(graph).hexdigest()[:16]}.onnx"


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(export_onnx(read_checkpoint(sys.argv[1])))
