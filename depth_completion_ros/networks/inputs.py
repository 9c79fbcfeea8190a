"""The two tensors that a `realtime` network takes, in training and in every runtime."""

from typing import Any

import numpy as np

from depth_completion_ros.crew import ALONE, Crew
from depth_completion_ros.jit import kernel
from depth_completion_ros.networks.features import FEATURES, prepare
from depth_completion_ros.networks.hints import HINTS, find_hints
from depth_completion_ros.networks.neighbours import Neighbours


def cell_channels(architecture: dict[str, Any]) -> int:
    """The features and, if the network reads them, the hints."""
    return FEATURES + HINTS * bool(architecture.get("hints"))


def network_inputs(
    architecture: dict[str, Any],
    rgb: np.ndarray,
    neighbours: Neighbours,
    K: np.ndarray,
    crew: Crew = ALONE,
) -> tuple[np.ndarray, np.ndarray]:
    """`cells`, rows x columns x `cell_channels` int8, and `Inputs.nodes`."""
    inputs = prepare(rgb, neighbours, K, crew)
    hints = find_hints(inputs, neighbours, crew) if architecture.get("hints") else None
    _, rows, columns = inputs.nodes.shape
    cells = np.empty((rows, columns, cell_channels(architecture)), np.int8)
    planes = inputs.features, inputs.features[:0] if hints is None else hints
    crew.in_bands(_interleave, rows, *(p.view(np.uint8) for p in planes), cells.view(np.uint64))
    return cells, inputs.nodes


@kernel
def _interleave(
    first: int, end: int, features: np.ndarray, hints: np.ndarray, cells: np.ndarray
) -> None:
    """Put the channels last, eight at a time; an engine takes five times as long over it."""
    _, columns, count = cells.shape
    words = np.empty((count, columns), np.uint64)
    for i in range(first, end):
        for word in range(count):
            at = 8 * word
            planes = features[at:] if at < FEATURES else hints[at - FEATURES :]
            for j in range(columns):
                packed = np.uint64(0)
                for byte in range(8):
                    packed |= np.uint64(planes[byte, i, j]) << np.uint64(8 * byte)
                words[word, j] = packed
        for j in range(columns):
            for word in range(count):
                cells[i, j, word] = words[word, j]
