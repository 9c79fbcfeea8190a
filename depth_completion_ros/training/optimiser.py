"""Muon for the hidden layers' matrices and Adam for the rest, with one learning rate."""

from collections import defaultdict

import torch
from torch import Tensor, nn


class Optimiser:
    """Muon (Jordan et al. 2024) steps along the orthogonal factor of the momentum.

    `torch.optim.Muon` takes no convolutions and cannot be captured in a CUDA graph. Here all
    state, the learning rate included, lives in a few tensors that are changed in place.
    """

    def __init__(
        self, network: nn.Module, weight_decay: float, kind: str = "muon", mixed: bool = False
    ) -> None:
        """`kind` is a value of the recipe's `optimiser`. Only matrices decay."""
        self._precision = torch.bfloat16 if mixed else torch.float32
        muon, self._by_fan_in = kind != "adamw", kind == "muon-fan-in"
        named = {name: value for name, value in network.named_parameters() if value.requires_grad}
        self._parameters = list(named.values())
        self._decay = weight_decay
        self._matrices: dict[tuple, list[Tensor]] = defaultdict(list)
        self._others: list[Tensor] = []
        for name, value in named.items():
            hidden = (
                value.ndim in (2, 4) and min(value.shape[:2]) >= 16 and not name.startswith("head")
            )
            (self._matrices[value.shape] if hidden and muon else self._others).append(value)
        self._decaying = [value for value in self._others if value.ndim > 1 and not muon]
        zeros = self._parameters[0].new_zeros
        self.rate = zeros(())
        self.state = {
            f"muon.{number}": zeros(len(group), *group[0].flatten(1).shape)
            for number, group in enumerate(self._matrices.values())
        }
        self.state["adam.moments"] = zeros(2, sum(value.numel() for value in self._others))
        self.state["adam.steps"] = zeros(())

    @torch.no_grad()
    def step(self) -> None:
        """Clip the gradients and apply them."""
        for value in self._parameters:
            if value.grad is None:
                value.grad = torch.zeros_like(value)
        nn.utils.clip_grad_norm_(self._parameters, 1.0)
        for number, group in enumerate(self._matrices.values()):
            momentum = self.state[f"muon.{number}"]
            gradient = _gradient(group).view_as(momentum)
            ahead = gradient.lerp(momentum.lerp_(gradient, 0.05), 0.95)
            direction = _orthogonal(ahead, self._precision)
            # Scaled to the size of an Adam step (Liu et al. 2025).
            direction *= 0.2 * max(momentum.shape[1:]) ** 0.5
            if self._by_fan_in:
                # Else wide layers' gains drift up, and saturate an unnormalised network.
                direction *= min(1, 8 / momentum.shape[2] ** 0.5)
            self._move(group, direction + self._decay * torch.stack(group).flatten(2))
        if not self._others:
            return
        if self._decaying:
            torch._foreach_mul_(self._decaying, 1 - self.rate * self._decay)
        gradient, steps = _gradient(self._others), self.state["adam.steps"].add_(1)
        mean, square = self.state["adam.moments"]
        mean = mean.lerp_(gradient, 0.1) / (1 - (0.1 * -steps).exp())
        square = square.lerp_(gradient * gradient, 0.01) / (1 - (0.01 * -steps).exp())
        self._move(self._others, mean / (square.sqrt() + 1e-8))

    def _move(self, group: list[Tensor], direction: Tensor) -> None:
        parts = (self.rate * direction).flatten().split([value.numel() for value in group])
        torch._foreach_sub_(group, [a.view(b.shape) for a, b in zip(parts, group, strict=True)])


def _gradient(group: list[Tensor]) -> Tensor:
    return torch.cat([value.grad.flatten() for value in group])  # type: ignore[union-attr]


def _orthogonal(matrices: Tensor, precision: torch.dtype) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(precision).contiguous()
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return (x.mT if tall else x).float()
