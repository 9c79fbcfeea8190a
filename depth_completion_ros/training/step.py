"""One step of training, and the state that it changes."""

import torch
from torch import Tensor
from torch.nn import functional

from depth_completion_ros.networks.realtime import Realtime
from depth_completion_ros.training.examples import Batch
from depth_completion_ros.training.losses import loss
from depth_completion_ros.training.optimiser import Optimiser


def _clip_crops(_head: object, inputs: tuple[Tensor, ...]) -> None:
    """Hold the gradient that each crop sends into the network to the median of its batch.

    A far edge outdoors sends ten times that of a room, and a few such crops would drown the rest.
    """

    def clip(gradient: Tensor) -> Tensor:
        # Pooled, since it is errors that agree over a region that move the weights.
        sizes = functional.avg_pool2d(gradient.float(), 4).flatten(1).norm(dim=1) + 1e-12
        shares = (sizes.sort().values[len(sizes) // 2] / sizes).clamp(max=1)
        return gradient * shares.to(gradient.dtype)[:, None, None, None]

    if inputs[0].requires_grad:
        inputs[0].register_hook(clip)


class Stepper:
    """On a GPU the step is one CUDA graph: launching its small kernels would take longer."""

    def __init__(self, network: Realtime, weight_decay: float, example: Batch) -> None:
        self._network = network.train()
        self._device = next(network.parameters()).device
        self._optimiser = Optimiser(network, weight_decay)
        self._batch = Batch(*(value.to(self._device, copy=True) for value in example))
        self._graph = None
        network.head.register_forward_pre_hook(_clip_crops)
        if self._device.type == "cuda":
            before = {name: value.clone() for name, value in self.state().items()}
            stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                for _ in range(3):
                    self._run()
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._loss = self._run()
            self.restore(before)  # the warm-up that a capture needs is no part of the training

    def _run(self) -> Tensor:
        self._network.zero_grad()
        cuda = self._device.type == "cuda"
        with torch.autocast("cuda", torch.bfloat16, enabled=cuda, cache_enabled=False):
            prediction = self._network(self._batch.features, self._batch.nodes)
        value = loss(prediction, self._batch.truth, self._batch.unit)
        value.backward()
        self._optimiser.step()
        return value.detach()

    def __call__(self, batch: Batch, rate: float) -> Tensor:
        """Learn from `batch`; the loss returned is overwritten by the next call."""
        self._optimiser.rate.fill_(rate)
        for held, value in zip(self._batch, batch, strict=True):
            held.copy_(value, non_blocking=True)
        if self._graph is None:
            return self._run()
        self._graph.replay()
        return self._loss

    def state(self) -> dict[str, Tensor]:
        """The live tensors of the network and the optimiser."""
        return self._network.state_dict() | self._optimiser.state

    def restore(self, state: dict[str, Tensor]) -> None:
        """Go back to a copy of `state()`."""
        for name, value in self.state().items():
            value.copy_(state[name])
