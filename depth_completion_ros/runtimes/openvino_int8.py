"""Mark an OpenVINO graph's dense layers to run in 8 bits. It needs no calibration data."""

from typing import Any

import numpy as np

STATE_RANGE = -12.8, 12.7
"""Of the features between the blocks. Those inside one come from ReLU6, and so are bounded."""


def quantise(model: Any, opset: Any) -> None:
    """In place. The graph layers and the head, which handle depths, stay as they are."""

    def rounded(port: Any, low: Any, high: Any, levels: int) -> None:
        ends = [opset.constant(np.asarray(end, np.float32)) for end in (low, high)]
        node = opset.fake_quantize(port.get_source_output(), *ends, *ends, levels)
        port.replace_source_output(node.output(0))

    for op in model.get_ordered_ops():
        name, kind = op.get_friendly_name(), op.get_type_name()
        if kind != "Convolution" or name.startswith(("/graphs", "/head")):
            continue
        source = op.input_value(0).get_node()
        if source.get_type_name() == "Transpose":
            source = source.input_value(0).get_node()
        bounded = source.get_type_name() in ("Clamp", "Minimum")
        low, high = (0, 6) if bounded else STATE_RANGE
        rounded(op.input(0), low, high, 256)
        weights = op.input_value(1).get_node().get_data()
        largest = np.abs(weights).max((1, 2, 3), keepdims=True) + 1e-12
        rounded(op.input(1), -largest, largest, 255)
