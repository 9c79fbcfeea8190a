"""Run a checkpoint on the best engine that the machine has."""

import ctypes
import os
from importlib.util import find_spec
from typing import Protocol

import numpy as np

from depth_completion_ros.errors import ModelError
from depth_completion_ros.networks.checkpoint import Checkpoint

# Fastest first. Only the last needs no export.
CPU_RUNTIMES = ("openvino", "onnxruntime", "torch")


class Runtime(Protocol):
    """The network, on one engine."""

    name: str

    def __call__(self, cells: np.ndarray, nodes: np.ndarray, /) -> list[np.ndarray]:
        """From `network_inputs` to depth, error and sky, which the next call may overwrite."""


def open_runtime(checkpoint: Checkpoint, device: str, threads: int) -> Runtime:
    """Load `checkpoint` on `device`, one of the values that the `device` setting takes."""
    if device == "auto" and _has_cuda():
        device = "cuda"
    elif device in ("auto", "cpu"):
        device = next(name for name in CPU_RUNTIMES if name == "torch" or find_spec(name))
    engine, _, variant = device.partition(":")
    if engine in CPU_RUNTIMES and not find_spec(engine):
        raise ModelError(f"the device {device} is not installed: pip install {engine}")
    if engine == "openvino":
        from depth_completion_ros.runtimes.openvino_cpu import OpenVino

        return OpenVino(checkpoint, threads, variant)
    if engine == "onnxruntime":
        from depth_completion_ros.runtimes.onnx_runtime import OnnxRuntime

        return OnnxRuntime(checkpoint, threads, variant)
    from depth_completion_ros.runtimes.pytorch import TorchCpu, TorchCuda

    if engine == "torch":
        return TorchCpu(checkpoint, threads)
    return TorchCuda(checkpoint, device, threads)


def _has_cuda() -> bool:
    # Importing torch takes seconds and hundreds of megabytes, so look for the driver first.
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return False
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
