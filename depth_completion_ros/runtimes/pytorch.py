"""PyTorch: the reference on the CPU, and the engine for CUDA."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch

from depth_completion_ros.errors import ModelError
from depth_completion_ros.networks.checkpoint import Checkpoint
from depth_completion_ros.networks.features import PIXELS
from depth_completion_ros.networks.inputs import input_kinds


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
    def __call__(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        batch = (torch.from_numpy(array)[None] for array in inputs)
        return [output[0].numpy() for output in self._network(*batch)]


class TorchCuda:
    """A frame is one replay of a CUDA graph that holds the network and both transfers."""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self._device = cuda_device(device)
        self.name = f"PyTorch f16 on CUDA ({torch.cuda.get_device_name(self._device)})"
        self._network = checkpoint.network().to(self._device)
        self._network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        for module in self._network.modules():
            if isinstance(module, torch.nn.Conv2d):
                module.half()
        self._replay = lru_cache(maxsize=4)(self._capture)

    @torch.inference_mode()
    def _capture(self, rows: int, columns: int) -> Callable[[list[np.ndarray]], list[np.ndarray]]:
        pinned = [
            torch.zeros(1, channels, rows, columns, dtype=getattr(torch, kind), pin_memory=True)
            for channels, kind in input_kinds(self._network.architecture).values()
        ]
        outputs = [torch.empty(1, c, rows, columns, pin_memory=True) for c in (PIXELS, PIXELS, 1)]

        def frame() -> None:
            batch = [array.to(self._device, non_blocking=True) for array in pinned]
            batch = [array.contiguous(memory_format=torch.channels_last) for array in batch]
            with torch.autocast("cuda", torch.float16, cache_enabled=False):
                prediction = self._network(*batch)
            for output, value in zip(outputs, prediction, strict=True):
                output.copy_(value.contiguous(), non_blocking=True)

        stream, graph = torch.cuda.Stream(self._device), torch.cuda.CUDAGraph()
        torch.cuda.synchronize(self._device)
        with torch.cuda.stream(stream):
            frame()  # cuDNN picks its kernels and allocates here, which a capture forbids
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                frame()

        def replay(inputs: list[np.ndarray]) -> list[np.ndarray]:
            for held, array in zip(pinned, inputs, strict=True):
                held.numpy()[0] = array
            with torch.cuda.stream(stream):
                graph.replay()
            stream.synchronize()
            return [output.numpy()[0] for output in outputs]

        return replay

    def __call__(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        return self._replay(*inputs[0].shape[1:])(inputs)
