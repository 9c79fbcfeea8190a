"""PyTorch: the reference on the CPU, and the engine for CUDA."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch

from depth_completion_ros.errors import ModelError
from depth_completion_ros.networks.checkpoint import Checkpoint
from depth_completion_ros.networks.features import NODES, PIXELS
from depth_completion_ros.networks.inputs import cell_channels


def cuda_device(name: str) -> torch.device:
    """The GPU called `cuda` or `cuda:N`, or an error that says why there is none."""
    device = torch.device(name)
    count = torch.cuda.device_count()
    if (device.index or 0) >= count:
        cause = f"PyTorch sees {count} GPUs" if torch.version.cuda else "this PyTorch has no CUDA"
        raise ModelError(f"the device {name} is absent: {cause}")
    return device


class TorchCpu:
    """Plain eager PyTorch."""

    name = "PyTorch f32 on the CPU"

    def __init__(self, checkpoint: Checkpoint, threads: int) -> None:
        if threads:
            torch.set_num_threads(threads)
        self._network = checkpoint.network()

    @torch.inference_mode()
    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        batch = (torch.from_numpy(array)[None] for array in inputs)
        return [output[0].numpy() for output in self._network(*batch)]


class TorchCuda:
    """A frame is one replay of a CUDA graph that holds the network and both transfers."""

    def __init__(self, checkpoint: Checkpoint, device: str, threads: int) -> None:
        if threads:
            torch.set_num_threads(threads)
        self._device = cuda_device(device)
        self.name = f"PyTorch f16 on CUDA ({torch.cuda.get_device_name(self._device)})"
        self._network = checkpoint.network().to(self._device)
        self._network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        for module in self._network.modules():
            if isinstance(module, torch.nn.Conv2d):
                module.half()
        self._replay = lru_cache(maxsize=4)(self._capture)

    @torch.inference_mode()
    def _capture(self, rows: int, columns: int) -> Callable[..., list[np.ndarray]]:
        channels = cell_channels(self._network.architecture)
        pinned = (
            torch.zeros(1, rows, columns, channels, dtype=torch.int8, pin_memory=True),
            torch.zeros(1, NODES, rows, columns, pin_memory=True),
        )
        outputs = [torch.empty(1, rows, columns, c, pin_memory=True) for c in (PIXELS, PIXELS, 1)]

        def frame() -> None:
            batch = [array.to(self._device, non_blocking=True) for array in pinned]
            with torch.autocast("cuda", torch.float16, cache_enabled=False):
                prediction = self._network(*batch)
            for output, value in zip(outputs, prediction, strict=True):
                output.copy_(value.permute(0, 2, 3, 1).contiguous(), non_blocking=True)

        stream, graph = torch.cuda.Stream(self._device), torch.cuda.CUDAGraph()
        torch.cuda.synchronize(self._device)
        with torch.cuda.stream(stream):
            frame()  # cuDNN picks its kernels and allocates here, which a capture forbids
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                frame()

        def replay(*inputs: np.ndarray) -> list[np.ndarray]:
            for held, array in zip(pinned, inputs, strict=True):
                held.numpy()[0] = array
            with torch.cuda.stream(stream):
                graph.replay()
            stream.synchronize()
            return [output.numpy()[0].transpose(2, 0, 1) for output in outputs]

        return replay

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return self._replay(*inputs[0].shape[:2])(*inputs)
