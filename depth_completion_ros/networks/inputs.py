"""The tensors that a `realtime` network takes, for training and for every runtime."""

from typing import Any

import numpy as np

from depth_completion_ros.networks.features import FEATURES, NODES, prepare
from depth_completion_ros.networks.hints import HINTS, find_hints
from depth_completion_ros.networks.neighbours import Neighbours


def input_kinds(architecture: dict[str, Any]) -> dict[str, tuple[int, str]]:
    """Each input's name, channels and type, in order."""
    kinds = {"features": (FEATURES, "int8"), "nodes": (NODES, "float32")}
    return kinds | {"hints": (HINTS, "int8")} if architecture.get("hints") else kinds


def network_inputs(
    architecture: dict[str, Any], rgb: np.ndarray, neighbours: Neighbours, K: np.ndarray
) -> list[np.ndarray]:
    """The arrays of `input_kinds`, each channels x rows x columns."""
    inputs = prepare(rgb, neighbours, K)
    hints = [find_hints(inputs, neighbours)] if architecture.get("hints") else []
    return [inputs.features, inputs.nodes, *hints]
