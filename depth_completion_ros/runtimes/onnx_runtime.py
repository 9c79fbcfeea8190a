"""ONNX Runtime, for processors that OpenVINO does not serve, and for a Jetson's GPU."""

import os

import numpy as np

from depth_completion_ros.errors import ModelError
from depth_completion_ros.networks.checkpoint import Checkpoint
from depth_completion_ros.runtimes.export import cache_dir, cached_onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

# Each device's name and providers. Later ones run what the first leaves over.
_DEVICES = {
    "": ("the CPU", ["CPUExecutionProvider"]),
    "cuda": ("CUDA", ["CUDAExecutionProvider"]),
    "tensorrt": ("TensorRT", ["TensorrtExecutionProvider", "CUDAExecutionProvider"]),
}


class OnnxRuntime:
    """One session for all input sizes."""

    def __init__(self, checkpoint: Checkpoint, threads: int, provider: str = "") -> None:
        place, providers = _DEVICES[provider]
        self.name = f"ONNX Runtime f32 on {place}"
        absent = f"the device onnxruntime:{provider} is absent"
        if providers[0] not in onnxruntime.get_available_providers():
            raise ModelError(f"{absent}: this ONNX Runtime was built without {place}")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Its threads would otherwise spin between frames, on cores that the robot shares.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        kept = {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(cache_dir())}
        settings = [kept if name.startswith("Tensorrt") else {} for name in providers]
        self._session = onnxruntime.InferenceSession(
            cached_onnx(checkpoint), options, providers, settings
        )
        # Left to itself, it would carry on with the CPU.
        self._session.disable_fallback()
        if self._session.get_providers()[0] != providers[0]:
            raise ModelError(f"{absent}: ONNX Runtime could not start {place}")

    def __call__(self, cells: np.ndarray, nodes: np.ndarray) -> list[np.ndarray]:
        outputs = self._session.run(None, {"cells": cells[None], "nodes": nodes[None]})
        return [output[0] for output in outputs]
