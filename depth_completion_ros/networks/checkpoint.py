"""Checkpoints: safetensors files that name their architecture. Reading one runs no code."""

import hashlib
import json
import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from depth_completion_ros.errors import ModelError
from depth_completion_ros.resources import models_dir

if TYPE_CHECKING:
    from torch import nn

FORMAT_VERSION = "1"
NETWORKS = {
    "realtime": "realtime.Realtime",
    "gnn": "gnn.Gnn",
    "gnn-baseline": "gnn.Baseline",
    "mspn": "mspn.Mspn",
    "monocular": "monocular.Monocular",
}
"""Each network's class in this folder. They import PyTorch, so they load only when needed."""


def build_network(name: str, architecture: dict[str, Any]) -> Any:
    """A new PyTorch module, with random weights."""
    module, kind = NETWORKS[name].split(".")
    return getattr(import_module(f"{__package__}.{module}"), kind)(**architecture)


def network_name(network: "nn.Module") -> str:
    """The key in `NETWORKS` of a module's class."""
    names = {place.split(".")[1]: name for name, place in NETWORKS.items()}
    return names[type(network).__name__]


@dataclass(frozen=True)
class Checkpoint:
    """A file that has been read and found whole."""

    path: Path
    architecture: dict[str, Any]
    weights: dict[str, np.ndarray]
    digest: str
    name: str = "realtime"

    def network(self) -> Any:
        """Build the PyTorch module, ready for inference."""
        import torch

        try:
            network = build_network(self.name, self.architecture)
            network.load_state_dict({k: torch.tensor(v) for k, v in self.weights.items()})
        except (TypeError, ValueError, IndexError, RuntimeError) as error:
            raise ModelError(f"the weights in {self.path} do not fit their architecture") from error
        return network.eval()


def read_checkpoint(model: str | Path) -> Checkpoint:
    """Read the shipped weights of that name, or else the file at that path."""
    shipped = {path.stem: path for path in sorted(models_dir().glob("*.safetensors"))}
    path = shipped.get(str(model)) or Path(model).expanduser()
    if not path.is_file():
        names = ", ".join([*shipped, "nearest", "linear"])
        raise ModelError(
            f"no weights for the model {str(model)!r}: it is neither a checkpoint's path nor in "
            f"{models_dir()}. The models are {names}"
        )
    try:
        with safe_open(path, "np") as file:
            header = file.metadata() or {}
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, TypeError) as error:
        raise ModelError(f"{path} is damaged, or not a safetensors file: {error}") from error
    if not {"format_version", "network", "architecture", "sha256"} <= header.keys():
        raise ModelError(f"{path} is not a checkpoint of this package: it names no architecture")
    if header["format_version"] != FORMAT_VERSION or header["network"] not in NETWORKS:
        raise ModelError(
            f"{path} holds the network {header['network']!r} in format version "
            f"{header['format_version']}, which needs a later release of this package"
        )
    if _digest(header["architecture"], weights) != header["sha256"]:
        raise ModelError(f"{path} is damaged: its weights do not match their checksum")
    architecture = json.loads(header["architecture"])
    return Checkpoint(path, architecture, weights, header["sha256"], header["network"])


def write_checkpoint(network: "nn.Module", path: Path) -> None:
    """Save in half precision. An interrupted save leaves the previous file as it was."""
    weights = {
        name: (value.half() if value.is_floating_point() else value).cpu().contiguous().numpy()
        for name, value in network.state_dict().items()
    }
    if not all(np.isfinite(value).all() for value in weights.values()):
        raise ModelError(f"the weights are not finite, so {path} was not written")
    architecture = json.dumps(network.architecture)
    header = {
        "format_version": FORMAT_VERSION,
        "network": network_name(network),
        "architecture": architecture,
        "sha256": _digest(architecture, weights),
    }
    write_atomically(path, save(weights, header))


def write_atomically(path: Path, content: bytes) -> None:
    """After a kill or a power cut, `path` holds either what it held or all of `content`."""
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _digest(architecture: str, weights: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(architecture.encode())
    for name in sorted(weights):
        digest.update(name.encode() + weights[name].tobytes())
    return digest.hexdigest()
