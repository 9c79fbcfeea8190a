"""The 3D graph of Xiong et al. (2020), section 4.2, and the propagation over it."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor, nn
from torch.nn import functional

POOL = 8
"""Pixels along the side of a node."""
ALL_PAIRS_NODES = 1100
"""Up to here every pair is compared, on the device. A k-d tree keeps larger graphs linear."""


def node_points(estimate: Tensor, sparse: Tensor, rays: Tensor) -> Tensor:
    """B x N x 3 points in raster order, from B x 1 x H x W depths and the nodes' x/z and y/z."""
    merged = torch.where(sparse > 0, sparse, estimate)  # equation 12
    depth = functional.pixel_unshuffle(merged, POOL).flatten(2).mT.median(2, keepdim=True).values
    return torch.cat([rays.flatten(2).mT * depth, depth], 2)


def nearest_nodes(points: Tensor, count: int) -> Tensor:
    """B x N x `count`: the other nodes that are nearest to each, exactly; all of them if fewer."""
    nodes = points.shape[1]
    count = min(count, nodes - 1)
    points = points.nan_to_num(0, 0, 0)  # the caller reports a network that has diverged
    if nodes <= ALL_PAIRS_NODES:
        # Not `cdist`, whose matrix product loses the small distances between far points.
        x, y, z = (axis[:, :, None] - axis[:, None] for axis in points.mT.contiguous().unbind(1))
        squared = x.square_().addcmul_(y, y).addcmul_(z, z)
        squared.diagonal(dim1=1, dim2=2).fill_(torch.inf)
        return squared.topk(count, largest=False, sorted=False).indices
    ranks = list(range(2, count + 2))  # the first is the node itself
    found = [
        cKDTree(cloud).query(cloud, ranks, workers=torch.get_num_threads())[1]
        for cloud in points.cpu().numpy()
    ]
    return torch.from_numpy(np.stack(found)).to(points.device)


class Propagation(nn.Module):
    """Equation 13, `rounds` times over with the same weights."""

    def __init__(self, width: int, rounds: int) -> None:
        super().__init__()
        self.rounds = rounds
        self.send = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        last = nn.Linear(width, width)
        self.update = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), last)
        # A new graph changes nothing, so that it can be added to a trained baseline.
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)

    def forward(self, state: Tensor, links: Tensor) -> Tensor:
        """The new B x N x width states, for B x N x k `links`."""
        mean = _neighbours_mean(links)
        for _ in range(self.rounds):
            state = state + self.update(torch.cat([state, mean(self.send(state))], 2))
        return state


def _neighbours_mean(links: Tensor) -> Callable[[Tensor], Tensor]:
    """A function of B x N x width values. Neither way stores a vector for each edge."""
    batch, nodes, count = links.shape
    if nodes <= ALL_PAIRS_NODES:  # a matrix, whose gradient is far quicker
        return (
            torch.zeros(batch, nodes, nodes, device=links.device).scatter_(2, links, 1 / count).bmm
        )
    bags = (links + nodes * torch.arange(batch, device=links.device)[:, None, None]).flatten(0, 1)
    return lambda values: functional.embedding_bag(bags, values.flatten(0, 1).float()).view_as(
        values
    )
