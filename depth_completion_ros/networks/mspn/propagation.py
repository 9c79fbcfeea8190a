"""A masked spatial propagation layer (Jun et al. 2024), and the rule for its number of steps."""

import math

import torch
from torch import Tensor, nn

from depth_completion_ros.networks.mspn.kernels import SIDE
from depth_completion_ros.networks.mspn.window import FusedWindow, Layout, Window

LEAST_STEPS = 6


def step_count(pixels: int, samples: int) -> int:
    """The first layer's steps: enough for the mask to span the gaps between samples."""
    return max(LEAST_STEPS, math.floor((math.sqrt(pixels / max(samples, 1)) - 1) / 3) + 1)


class Propagation(nn.Module):
    """One layer, whose steps share its weights. With guidance G, depth D and mask M, a step is

        q_i, k_i = linear([LayerNorm(G_i); D_i])
        w_ij = softmax over j in the window of (M_j <q_i, k_j> + B(j - i))
        D_i <- M_i sum_j w_ij D_j + (1 - M_i) D_i, then the samples
        M_i <- sum_j w_ij M_j, then 1 at the samples

    q and k are linear in D, so the costly part of <q_i, k_j> is computed once for all steps.
    """

    def __init__(self, channels: int, width: int, masked: bool, blend: bool, rewrite: bool) -> None:
        """Without `masked` M is 1; without `blend` D_i <- sum_j w_ij D_j."""
        super().__init__()
        self._masked, self._blend, self._rewrite = masked, blend, rewrite
        self.norm = nn.LayerNorm(channels)
        self.query, self.key = nn.Linear(channels + 1, width), nn.Linear(channels + 1, width)
        self.bias = nn.Parameter(torch.zeros(SIDE, SIDE))

    def forward(
        self, guidance: Tensor, depth: Tensor, samples: Tensor, known: Tensor, steps: int
    ) -> Tensor:
        """Refine one image's depth. `guidance` is H x W x C; `samples` counts where `known`."""
        layout = Layout(*depth.shape)
        weights = torch.cat([self.query.weight, self.key.weight])
        fixed = torch.addmm(
            torch.cat([self.query.bias, self.key.bias])[:, None],
            weights[:, :-1],
            self.norm(guidance).flatten(0, 1).T,
        )
        queries, keys = layout.flatten(fixed.view(-1, *depth.shape)).chunk(2)
        query_gain, key_gain = weights[:, -1].chunk(2)
        a, b, both = key_gain @ queries, query_gain @ keys, query_gain @ key_gain

        depth = layout.flatten(torch.where(known, samples, depth) if self._rewrite else depth)
        inside, known = layout.flatten(torch.stack([torch.ones_like(known), known]))
        seeds = known | ~inside
        held, start = seeds if self._rewrite else ~inside, depth
        mask = seeds.to(depth.dtype) if self._masked else torch.ones_like(depth)
        kind = FusedWindow if depth.is_cpu and depth.dtype == torch.float32 else Window
        window = kind(layout, queries, keys, self.bias, inside.to(depth.dtype))
        for _ in range(steps):
            refined, spread = window.attend(depth, mask, torch.addcmul(a, both, depth), b)
            if self._blend:
                refined = torch.lerp(depth, refined, mask)
            depth = torch.where(held, start, refined)
            if self._masked:
                mask = spread.masked_fill(seeds, 1)
        return layout.restore(depth)
