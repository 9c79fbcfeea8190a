"""`gnn-baseline` and `gnn`: Xiong et al. (2020), section 4.

Both U-Nets start from cells of 4 x 4 pixels, which hold their pixels as channels. The depth
network reads the samples with a fill between them, and predicts a correction to that fill.
"""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from depth_completion_ros.networks import features as layout
from depth_completion_ros.networks.gnn_graph import POOL, Propagation, nearest_nodes, node_points
from depth_completion_ros.networks.neighbours import CELL, find_neighbours
from depth_completion_ros.networks.published import PublishedNetwork

# The channels of `Inputs.features` that each network reads, with the size of a typical value.
_IMAGE = dict.fromkeys(range(layout.CONTRAST, layout.COLOUR), 40)
_IMAGE |= dict.fromkeys(range(layout.COLOUR, layout.LINKS), 96)
_IMAGE |= dict.fromkeys(range(layout.LINKS + 3, layout.SLOPE, 4), 40)
_DEPTH = {channel: 64 for channel in range(layout.FEATURES) if channel not in _IMAGE}
_DEPTH |= dict.fromkeys([*range(layout.GAP), *range(layout.LINKS, layout.SLOPE, 4)], 16)


def encode(rgb: np.ndarray, sparse: np.ndarray, K: np.ndarray) -> tuple[list[np.ndarray], float]:
    """The arguments of `forward`, unbatched, and the metres in their unit of depth.

    The sides of `sparse` are multiples of `STRIDE`; `rgb` may be smaller.
    """
    v, u = np.divmod(np.flatnonzero(sparse > 0), sparse.shape[1])
    neighbours = find_neighbours(u, v, sparse[v, u], sparse.shape)
    inputs = layout.prepare(np.ascontiguousarray(rgb), neighbours, K)
    relative = (sparse[None] / neighbours.scale_m).astype(np.float32)
    return [inputs.features, inputs.nodes[: layout.LINK_X], relative], neighbours.scale_m


def _conv(
    inputs: int, outputs: int, size: int, gain: float, level: int = 0, stride: int = 1
) -> nn.Conv2d:
    # Zeros around the few coarse cells of a crop would teach the network to expect a border.
    mode: Literal["replicate", "zeros"] = "replicate" if level >= 2 and size > 1 else "zeros"
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode=mode)
    nn.init.normal_(layer.weight, std=gain / (size * inputs**0.5))
    layer.bias.data.zero_()  # type: ignore[union-attr]
    return layer


class Residual(nn.Module):
    """The basic block of He et al. (2016). Below the first level it halves the resolution."""

    def __init__(self, inputs: int, outputs: int, level: int) -> None:
        super().__init__()
        self.first = _conv(inputs, outputs, 3, 1.3, level, 2 if level else 1)
        self.second = _conv(outputs, outputs, 3, 0.5, level)
        self.shortcut = (
            nn.Sequential(nn.AvgPool2d(2), _conv(inputs, outputs, 1, 0.8))
            if level
            else nn.Identity()
        )

    def forward(self, state: Tensor) -> Tensor:
        return self.shortcut(state) + self.second(self.first(state).relu_())


class Rise(nn.Module):
    """One level of a decoder."""

    def __init__(self, coarse: int, fine: int, level: int) -> None:
        super().__init__()
        self.lift, self.mix = _conv(coarse, fine, 1, 0.3), _conv(fine, fine, 3, 0.7, level)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        state = skip + functional.interpolate(self.lift(coarse), scale_factor=2.0)
        return state + self.mix(state).relu_()


class UNet(nn.Module):
    """The layers that the two networks have alike."""

    channels: Tensor
    sizes: Tensor

    def __init__(self, inputs: dict[int, int], widths: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("channels", torch.tensor(list(inputs)), persistent=False)
        self.register_buffer(
            "sizes", torch.tensor(list(inputs.values()))[:, None, None].float(), False
        )
        self.stem = _conv(len(inputs), widths[0], 1, 1)
        self.down = nn.ModuleList(
            Residual(widths[max(level - 1, 0)], width, level) for level, width in enumerate(widths)
        )
        self.up = nn.ModuleList(
            Rise(widths[level + 1], width, level) for level, width in enumerate(widths[:-1])
        )

    def read(self, features: Tensor) -> Tensor:
        """This network's channels of the input."""
        own = features.index_select(1, self.channels).contiguous(memory_format=torch.channels_last)
        return own / self.sizes

    def forward(self, inputs: Tensor, filters: list[Tensor] | None, finest: int) -> list[Tensor]:
        """The maps of each level, fine to coarse, decoded as far as the level `finest`."""
        state, maps = self.stem(inputs), []
        for level, block in enumerate(self.down):
            state = block(state) * filters[level] if filters else block(state)
            maps.append(state)
        for level in reversed(range(finest, len(self.up))):
            maps[level] = self.up[level](maps[level + 1], maps[level])
        return maps


class Baseline(PublishedNetwork):
    """At each scale, the image network's output multiplies the depth network's features."""

    def __init__(self, widths: tuple[int, ...] = (32, 48, 64, 80)) -> None:
        super().__init__()
        if not 2 <= len(widths) <= 4 or min(widths) < 1:
            raise ValueError("widths must be 2 to 4 positive numbers, from 1/4 of the image down")
        self.architecture = {"widths": widths}
        last = 2 * widths[0]
        self.image, self.depth = UNet(_IMAGE, widths), UNet(_DEPTH, widths)
        self.filters = nn.ModuleList(_conv(width, width, 1, 0.3) for width in widths)
        self.last_filter = _conv(widths[0], last, 1, 0.3)
        self.widen, self.detail = _conv(widths[0], last, 1, 0.7), _conv(len(_DEPTH), last, 1, 0.7)
        self.head = _conv(last, 2 * layout.PIXELS, 1, 0.05)

    def forward(self, features: Tensor, nodes: Tensor, sparse: Tensor) -> list[Tensor]:
        """Each stage's B x 1 x H x W depth, the result last, for batches from `encode`."""
        guides = self.image(self.image.read(features), None, 0)
        # Filters start near 1 and are bounded, since their products pile up from level to level.
        *filters, last_filter = (
            1 + 2 * torch.tanh(layer(guide))
            for layer, guide in zip(
                [*self.filters, self.last_filter], [*guides, guides[0]], strict=True
            )
        )
        inputs = self.depth.read(features)
        fine, state, *_ = self.depth(inputs, filters, 1)
        detail, fill = self.detail(inputs), _Fill(features, nodes)

        def decode(state: Tensor) -> Tensor:
            last = (self.widen(self.depth.up[0](state, fine)) + detail).relu_() * last_filter
            return fill.corrected(self.head(last))

        first = decode(state)
        return [first, *map(decode, self._refined(state, first, nodes, sparse))]

    def _refined(self, state: Tensor, depth: Tensor, nodes: Tensor, sparse: Tensor) -> list[Tensor]:
        """The states at 1/8 of any later stages."""
        return []

    def estimate(
        self, rgb: np.ndarray, sparse: np.ndarray, K: np.ndarray, prior: np.ndarray | None
    ) -> Tensor:
        padded = np.pad(sparse, [(0, -side % layout.STRIDE) for side in sparse.shape])
        arrays, scale_m = encode(rgb, padded, K)
        depth = self(*(torch.from_numpy(array)[None].to(self.device) for array in arrays))[-1]
        return depth[0, 0, : sparse.shape[0], : sparse.shape[1]] * scale_m


class Gnn(Baseline):
    """The baseline's depth places its features in space; they propagate, and are decoded again."""

    def __init__(
        self, widths: tuple[int, ...] = (32, 48, 64, 80), neighbours: int = 64, rounds: int = 3
    ) -> None:
        super().__init__(widths)
        if not all(isinstance(count, int) and count > 0 for count in (neighbours, rounds)):
            raise ValueError("neighbours and rounds must be whole and positive")
        self.architecture |= {"neighbours": neighbours, "rounds": rounds}
        self.propagation = Propagation(widths[1], rounds)

    def _refined(self, state: Tensor, depth: Tensor, nodes: Tensor, sparse: Tensor) -> list[Tensor]:
        rays = functional.avg_pool2d(nodes[:, layout.RAY : layout.RAY + 2], POOL // CELL)
        points = node_points(depth.detach(), sparse, rays)
        links = nearest_nodes(points, self.architecture["neighbours"])
        return [self.propagation(state.flatten(2).mT, links).mT.unflatten(2, state.shape[2:])]


class _Fill:
    """Log depth between the samples, both smooth and following the image, for each pixel."""

    def __init__(self, features: Tensor, nodes: Tensor) -> None:
        base = nodes[:, layout.BASE : layout.BASE + 1]
        root = features[:, layout.FILL : layout.FILL + layout.PIXELS].float()
        sharp = functional.pixel_shuffle(
            base + root * root.abs() * (layout.LOG_RANGE / 127**2), CELL
        )
        apart = nodes[:, layout.LINK_DEPTH : layout.LINK_X].abs().mean(1, keepdim=True)
        apart = functional.avg_pool2d(apart, 3, 1, 1, count_include_pad=False) + 0.02
        self._smooth, self._unit = (
            functional.interpolate(cells, scale_factor=CELL, mode="bilinear")
            for cells in (base, apart)
        )
        self._step = sharp - self._smooth

    def corrected(self, output: Tensor) -> Tensor:
        """Depth from the last layer: a blend of the two, plus a multiple of the samples' spread."""
        blend, shift = functional.pixel_shuffle(output.float().contiguous(), CELL).split(1, 1)
        return (
            (self._smooth + blend.sigmoid() * self._step + shift * self._unit).clamp(-20, 20).exp()
        )
