"""OpenVINO, the fastest engine on x86."""

import sys
from functools import lru_cache
from typing import Any

import numpy as np

from depth_completion_ros.networks.checkpoint import Checkpoint
from depth_completion_ros.runtimes.export import cached_onnx

# OpenVINO reports its own import over the network, unless this module cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

# One for the process: each installs a signal stack, which dangles if two are freed out of order.
_CORE = openvino.Core()


class OpenVino:
    """Compiles for each input size, which runs a fifth faster than one graph for all sizes."""

    name = "OpenVINO f32 on the CPU"

    def __init__(self, checkpoint: Checkpoint, threads: int) -> None:
        self._model = _CORE.read_model(cached_onnx(checkpoint))
        # Left to itself it would take bf16 or f16, too coarse for depth, and pin its threads.
        self._options = {
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        self._request = lru_cache(maxsize=4)(self._compile)

    def _compile(self, *shapes: tuple) -> Any:
        model = self._model.clone()
        model.reshape({number: [1, *shape] for number, shape in enumerate(shapes)})
        return _CORE.compile_model(model, "CPU", self._options).create_infer_request()

    def __call__(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        outputs = self._request(*(array.shape for array in inputs)).infer(
            [array[None] for array in inputs], share_inputs=True, share_outputs=True
        )
        return [output[0] for output in outputs.to_tuple()]
