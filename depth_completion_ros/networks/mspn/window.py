"""Attention over each pixel's 13 x 13 window: fused on the CPU, plain PyTorch elsewhere."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from depth_completion_ros.networks.mspn import kernels
from depth_completion_ros.networks.mspn.kernels import AREA, CHANNEL_GROUP, RADIUS, RUN, SIDE


class Layout:
    """An image as one row with a margin all round, so that a neighbour is a fixed offset away."""

    def __init__(self, height: int, width: int) -> None:
        self._height, self._width = height, width
        self.stride = width + RADIUS
        self.margin = RADIUS * self.stride + RADIUS
        self.length = -(-height * self.stride // RUN) * RUN
        """The stretch after the first margin that attention is computed for."""

    def flatten(self, images: Tensor) -> Tensor:
        """From ... x H x W, with zeros outside."""
        rows = functional.pad(images, (0, RADIUS)).flatten(-2)
        # The vector loops overrun by a few pixels.
        return functional.pad(rows, (self.margin, self.length - rows.shape[-1] + self.margin + 8))

    def restore(self, flat: Tensor) -> Tensor:
        """Back to H x W."""
        rows = flat[self.margin : self.margin + self._height * self.stride]
        return rows.view(self._height, self.stride)[:, : self._width]


class Window:
    """The steps of one layer on one image, in plain PyTorch. All images are flat."""

    def __init__(
        self, layout: Layout, queries: Tensor, keys: Tensor, bias: Tensor, inside: Tensor
    ) -> None:
        """`queries` and `keys` are the parts that no step changes. `bias` is 13 x 13.

        The mask must be 1 outside the image, where one more channel makes the logits hopeless.
        """
        self._layout, self._bias = layout, bias
        self._fixed = self._products(
            torch.cat([queries, inside[None]]), torch.cat([keys, (inside[None] - 1) * 1e9])
        )

    def attend(self, depth: Tensor, mask: Tensor, a: Tensor, b: Tensor) -> Tensor:
        """The means of `depth` and `mask`, with <q_i, k_j> = fixed_ij + a_i D_j + D_i b_j."""
        return checkpoint(self._attend, depth, mask, a, b, use_reentrant=False)

    def _attend(self, depth: Tensor, mask: Tensor, a: Tensor, b: Tensor) -> Tensor:
        depths, masks = self._around(depth), self._around(mask)
        dot = self._fixed + self._at(a) * depths + self._at(depth) * self._around(b)
        logits = masks * dot + self._bias[..., None]
        weights = logits.flatten(0, 1).softmax(0).view_as(logits)
        means = torch.stack([(weights * values).sum((0, 1)) for values in (depths, masks)])
        margin = self._layout.margin
        return functional.pad(means, (margin, len(depth) - margin - self._layout.length))

    def _products(self, queries: Tensor, keys: Tensor) -> Tensor:
        total = queries.new_zeros(())
        for query, key in zip(queries, keys, strict=True):
            total = torch.addcmul(total, self._at(query), self._around(key))
        return total

    def _at(self, flat: Tensor) -> Tensor:
        return flat.narrow(0, self._layout.margin, self._layout.length)

    def _around(self, flat: Tensor) -> Tensor:
        """A view of each pixel's neighbours, 13 x 13 x length."""
        length = self._layout.length
        return flat.unfold(0, length + 2 * RADIUS, self._layout.stride)[:SIDE].unfold(1, length, 1)


class FusedWindow(Window):
    """The same through `kernels`. Each step must feed the next."""

    _gradient: list[Tensor] | None = None

    def _products(self, queries: Tensor, keys: Tensor) -> Tensor:
        spare = (0, 0, 0, -len(keys) % CHANNEL_GROUP)
        return _Products.apply(
            functional.pad(queries, spare), functional.pad(keys, spare), self._layout
        )

    def attend(self, depth: Tensor, mask: Tensor, a: Tensor, b: Tensor) -> Tensor:
        first = self._gradient is None
        if first:
            self._gradient = []
        fields = torch.stack([depth, mask, a, b])
        shared = self._layout.stride, self._gradient, first
        return _Attend.apply(self._fixed, self._bias.flatten(), fields, shared)


class _Products(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, layout: Layout) -> Tensor:
        ctx.arguments = queries.detach().numpy(), keys.detach().numpy(), layout.stride
        out = queries.new_empty(layout.length // RUN, AREA, RUN)
        kernels.products(*ctx.arguments, out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple:
        gradients = kernels.products_backward(*ctx.arguments, gradient.numpy())
        return *map(torch.from_numpy, gradients), None


class _Attend(torch.autograd.Function):
    """The steps add the gradient of `fixed` into one buffer, which the first step hands on."""

    @staticmethod
    def forward(ctx: Any, fixed: Tensor, bias: Tensor, fields: Tensor, shared: tuple) -> Tensor:
        stride, ctx.buffer, ctx.first = shared
        ctx.arguments = *(each.detach().numpy() for each in (fixed, bias, fields)), stride
        ctx.out = kernels.attend(*ctx.arguments)
        return torch.from_numpy(ctx.out[:2])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple:
        if not ctx.buffer:
            ctx.buffer.append(torch.zeros(ctx.arguments[0].shape))
        gradients = kernels.attend_backward(
            *ctx.arguments, ctx.out, gradient.contiguous().numpy(), ctx.buffer[0].numpy()
        )
        return ctx.buffer.pop() if ctx.first else None, *map(torch.from_numpy, gradients), None
