"""OpenVINO, the fastest engine on x86."""

import sys
from functools import lru_cache
from typing import Any

import numpy as np

from depth_completion_ros.networks.checkpoint import Checkpoint
from depth_completion_ros.runtimes.export import LAST_LAYERS, cached_onnx
from depth_completion_ros.runtimes.openvino_int8 import quantise

# OpenVINO reports its own import over the network, unless this module cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402
from openvino import opset13  # noqa: E402

# One for the process: each installs a signal stack, which dangles if two are freed out of order.
_CORE = openvino.Core()


class OpenVino:
    """Compiles for each input size, which runs a fifth faster than one graph for all sizes."""

    def __init__(self, checkpoint: Checkpoint, threads: int, variant: str = "") -> None:
        """It takes bf16 where the processor has it. `variant` may be "f32" or "int8"."""
        self._model, self._threads = _CORE.read_model(cached_onnx(checkpoint)), threads
        capabilities = _CORE.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self._bf16 = variant != "f32" and "BF16" in capabilities
        if variant == "int8":
            quantise(self._model, opset13)
        self.name = f"OpenVINO {variant or ('bf16' if self._bf16 else 'f32')} on the CPU"
        self._requests = lru_cache(maxsize=5)(self._compile)

    def _compile(self, *shapes: tuple) -> tuple[list[Any], list[np.ndarray]]:
        """The requests to run in turn, and the arrays that the last one fills."""
        model = self._model.clone()
        model.reshape({number: [1, *shape] for number, shape in enumerate(shapes)})
        # bf16 serves the features, but would round a depth to a part in 256.
        parts = zip(_split(model), ("bf16", "f32"), strict=True) if self._bf16 else [(model, "f32")]
        options = {"INFERENCE_NUM_THREADS": self._threads, "ENABLE_CPU_PINNING": False}
        requests = [
            _CORE.compile_model(
                _channels_last(part), "CPU", options | {"INFERENCE_PRECISION_HINT": precision}
            ).create_infer_request()
            for part, precision in parts
        ]
        if self._bf16:
            for number, tensor in enumerate(requests[0].output_tensors, len(shapes)):
                requests[1].set_input_tensor(number, tensor)
        return requests, [t.data[0].transpose(2, 0, 1) for t in requests[-1].output_tensors]

    def __call__(self, cells: np.ndarray, nodes: np.ndarray) -> list[np.ndarray]:
        requests, outputs = self._requests(cells.shape, nodes.shape)
        feed = [openvino.Tensor(array[None], shared_memory=True) for array in (cells, nodes)]
        for request in requests:
            for number, tensor in enumerate(feed):
                request.set_input_tensor(number, tensor)
            request.infer(share_outputs=True)
        return outputs


def _split(model: Any) -> tuple[Any, Any]:
    """The layers with weights, and the arithmetic that makes depth of their outputs."""
    body = model.clone()
    ours, theirs = ({op.get_friendly_name(): op for op in m.get_ops()} for m in (body, model))
    for name in LAST_LAYERS:
        cut = theirs[name].output(0)
        stand_in = openvino.op.Parameter(cut.get_element_type(), cut.get_shape())
        for reader in cut.get_target_inputs():
            reader.replace_source_output(stand_in.output(0))
        model.add_parameters([stand_in])
    last = [ours[name].output(0) for name in LAST_LAYERS]
    return openvino.Model(last, body.get_parameters()), model


def _channels_last(model: Any) -> Any:
    """Hand over results in the order that the convolutions leave them in."""
    steps = openvino.preprocess.PrePostProcessor(model)
    ends = [steps.input(number) for number in range(2, len(model.inputs))]
    for end in ends + [steps.output(number) for number in range(len(model.outputs))]:
        end.tensor().set_layout(openvino.Layout("NHWC"))
        end.model().set_layout(openvino.Layout("NCHW"))
    return steps.build()
