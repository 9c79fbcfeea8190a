"""ONNX Runtime, for processors that OpenVINO does not serve."""

import os

import numpy as np

from depth_completion_ros.networks.checkpoint import Checkpoint
from depth_completion_ros.networks.inputs import input_kinds
from depth_completion_ros.runtimes.export import cached_onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class OnnxRuntime:
    """One session for all input sizes."""

    name = "ONNX Runtime f32 on the CPU"

    def __init__(self, checkpoint: Checkpoint, threads: int) -> None:
        self._names = list(input_kinds(checkpoint.architecture))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Its threads would otherwise spin between frames, on cores that the robot shares.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(
            cached_onnx(checkpoint), options, ["CPUExecutionProvider"]
        )

    def __call__(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        feed = {name: array[None] for name, array in zip(self._names, inputs, strict=True)}
        return [output[0] for output in self._session.run(None, feed)]
