"""Initial weights with which the layers are already a joint bilateral filter held at the samples.

From random weights, a short training only learns to keep the mask at zero, and changes nothing.
"""

from collections.abc import Iterable

import torch

from depth_completion_ros.networks.mspn import inputs
from depth_completion_ros.networks.mspn.guidance import Guidance
from depth_completion_ros.networks.mspn.kernels import RADIUS, SIDE

FEATURES = 7
"""A constant, three of colour, log depth, a mark on samples, and a lean to the far side."""
_COLOUR = (0.55, 0.55, 0.55), (2.0, 0.0, -2.0), (-1.1, 2.2, -1.1)
_SHARPNESS, _ALIKE = 40.0, 7.0
"""<q, k> is `_ALIKE` for equal features, and falls by `_SHARPNESS` over a right angle."""


@torch.no_grad()
def start_as_filter(guidance: Guidance, layers: Iterable) -> None:
    """Make the guidance hold features of its inputs, and q and k compare them."""
    shortcut = guidance.shortcut
    for value in *guidance.out.parameters(), *shortcut.parameters():
        value.zero_()
    features = torch.zeros(FEATURES, shortcut.in_channels)
    features[1:4, :3] = torch.tensor(_COLOUR)
    features[4, 3 + inputs.LEVEL], features[5, 3 + inputs.KNOWN] = 1.65, 0.033
    # With their negatives the mean is zero, so LayerNorm only scales them to a sphere.
    signs = torch.zeros(shortcut.out_channels, FEATURES)
    signs[: 2 * FEATURES] = torch.cat([torch.eye(FEATURES), -torch.eye(FEATURES)])
    shortcut.weight[..., 0, 0] = signs @ features
    shortcut.get_parameter("bias").copy_(signs[:, 0])
    read = signs.T / (2 * len(signs)) ** 0.5
    reach = torch.arange(-RADIUS, RADIUS + 1.0).square()
    for layer in layers:
        for linear in layer.query, layer.key:
            linear.weight[:FEATURES], linear.bias[:] = 0, 0
            linear.weight[:5, :-1] = _SHARPNESS**0.5 * read[:5]
        layer.query.bias[5], layer.key.bias[5] = 4, (_ALIKE - _SHARPNESS) / 4
        layer.key.weight[5, :-1] = 7.5 * read[5]
        layer.query.weight[6, :-1], layer.key.weight[6, -1] = 6 * read[6], 4
        layer.bias.copy_(-0.7 * (reach + reach.view(SIDE, 1)).sqrt())
        layer.bias[RADIUS, RADIUS] = 2
