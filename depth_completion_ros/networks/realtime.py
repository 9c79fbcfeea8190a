"""The `realtime` network: a U-Net over cells, with message passing between points in space."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from depth_completion_ros.networks import features as layout
from depth_completion_ros.networks.features import PIXELS
from depth_completion_ros.networks.neighbours import CELL, CENTRE


class Prediction(NamedTuple):
    """B x channels x rows x columns of cells; 16 channels are a cell's pixels in raster order."""

    depth: Tensor
    """16 channels, in units of the samples' median."""
    error: Tensor
    """16 channels: the expected absolute error, as a fraction of the depth."""
    sky: Tensor
    """One channel, a logit."""
    coarse: list[Tensor]
    """The log depths at which the graph layers placed their nodes."""


class Convolution(nn.Sequential):
    """Convolve, normalise, rectify."""

    def __init__(self, inputs: int, outputs: int, size: int = 1, stride: int = 1) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        )

    def fuse(self) -> None:
        convolution, norm, _ = self
        assert isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
        self[0], self[1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()


def _quiet(inputs: int, outputs: int, gain: float = 0.1) -> nn.Conv2d:
    """A 1 x 1 convolution that starts near zero."""
    layer = nn.Conv2d(inputs, outputs, 1)
    for parameter in layer.parameters():
        parameter.data *= gain
    return layer


class Block(nn.Sequential):
    """A residual block that mixes space channel by channel, then channels cell by cell.

    At the coarse levels every cell of a training crop is near its border. Zeros there would teach
    the network to expect them, so those levels repeat their edge instead.
    """

    def __init__(self, width: int, level: int) -> None:
        mode: Literal["replicate", "zeros"] = "replicate" if level >= 2 else "zeros"
        super().__init__(
            nn.Conv2d(width, width, 5, padding=2, groups=width, bias=False, padding_mode=mode),
            Convolution(width, 2 * width),
            _quiet(2 * width, width, 0.5),
        )

    def forward(self, state: Tensor) -> Tensor:
        return state + super().forward(state)


class GraphLayer(nn.Module):
    """One round of messages between nodes placed in 3D, each linked to 8 in a dilated window.

    An edge's weight falls with its length in space, so that a surface hears itself rather than
    what lies behind it. A window in place of a nearest-neighbour search keeps the cost linear.
    """

    def __init__(self, width: int, message: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.place = _quiet(width, 10)
        self.send = nn.Conv2d(width, message, 1)
        self.update = nn.Sequential(Convolution(message + 8, width), _quiet(width, width, 0.5))

    def _around(self, values: Tensor, mode: str) -> list[Tensor]:
        step = self.dilation
        padded = functional.pad(values, [step] * 4, mode=mode)
        cuts = [slice(0, -2 * step), slice(step, -step), slice(2 * step, None)]
        return [
            padded[..., cuts[i], cuts[j]] for i in range(3) for j in range(3) if (i, j) != (1, 1)
        ]

    def forward(self, state: Tensor, anchor: Tensor) -> tuple[Tensor, Tensor]:
        """The new state and the nodes' log depth, from `anchor`: ray x, ray y and log depth."""
        shift, reach, affinity = self.place(state).float().split([1, 1, 8], 1)
        log_depth = anchor[:, 2:] + shift
        # For near points, distance in (ray, log depth) is their 3D distance over their depth.
        point = torch.cat([anchor[:, :2], log_depth], 1)
        edges = torch.stack(self._around(point, "replicate"), 1) - point[:, None]
        length = torch.sqrt((edges * edges).sum(2) + 1e-4)
        weights = torch.softmax(affinity - 10 * functional.softplus(reach) * length, 1)
        sent = self.send(state)
        weights = weights.to(sent.dtype)
        others = self._around(sent, "constant")
        heard = -sent
        for weight, other in zip(weights.split(1, 1), others, strict=True):
            heard = heard + weight * other
        rise = torch.tanh(5 * edges[:, :, 2]).to(sent.dtype)
        return state + self.update(torch.cat([heard, rise], 1)), log_depth


class Head(nn.Module):
    """Depth for each pixel, as a choice between two surfaces and its nearest sample.

    A cell blends its four linked samples, each carried along a predicted slope, into each
    surface. Choosing between surfaces keeps edges sharp at a quarter of the resolution.
    """

    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.surfaces = nn.ModuleList(_quiet(width, 8) for _ in range(2))
        self.side, self.trust, self.residual, self.error = (_quiet(width, PIXELS) for _ in range(4))
        self.sky = _quiet(width, 1)
        # Bilinear upsampling as a convolution, so that the pixels stay channels of their cell.
        offsets = (torch.arange(CELL) - CENTRE) / CELL
        taps = (1 - (offsets[:, None] - torch.arange(-1, 2)).abs()).clamp(min=0)
        spread = torch.einsum("ai,bj->abij", taps, taps).reshape(PIXELS, 1, 3, 3)
        self.register_buffer("spread", spread, persistent=False)

    def _surface(self, values: Tensor, nodes: Tensor) -> Tensor:
        _, base, depth, x, y = nodes.split([2, 1, 4, 4, 4], 1)
        choice, slope_x, slope_y, shift, gain = values.float().split([4, 1, 1, 1, 1], 1)
        carried = depth - 0.2 * (slope_x * x + slope_y * y)
        blend = (torch.softmax(2 * choice, 1) * carried).sum(1, keepdim=True)
        surface = base + 2 * torch.sigmoid(gain) * blend + 0.1 * shift
        with torch.autocast(nodes.device.type, enabled=False):
            return functional.conv2d(functional.pad(surface, [1] * 4, "replicate"), self.spread)

    def forward(self, state: Tensor, features: Tensor, nodes: Tensor) -> tuple[Tensor, ...]:
        first, second = (self._surface(layer(state), nodes) for layer in self.surfaces)
        root = features[:, layout.FILL : layout.FILL + PIXELS].float()
        fill = root * root.abs() * (layout.LOG_RANGE / 127**2)
        fill = fill + nodes[:, layout.BASE : layout.BASE + 1]
        mixed = first + torch.sigmoid(2 * self.side(state).float()) * (second - first)
        mixed = mixed + torch.sigmoid(2 * self.trust(state).float() - 2) * (fill - mixed)
        depth = torch.exp((mixed + 0.02 * self.residual(state).float()).clamp(-20, 20))
        error = torch.exp((self.error(state).float() - 3.5).clamp(-9, 3))
        return depth, error, self.sky(state).float() - 2


class Realtime(nn.Module):
    """Levels at 1/4, 1/8, 1/16 and 1/32 of the image, with graph layers on the way back up."""

    def __init__(
        self,
        widths: tuple[int, ...] = (32, 64, 96, 160),
        down: tuple[int, ...] = (1, 2, 4),
        up: tuple[int, ...] = (2, 2),
        graph: bool = True,
    ) -> None:
        super().__init__()
        self.architecture = {"widths": widths, "down": down, "up": up, "graph": graph}
        fine, detail, last = widths[0], 2 * widths[0], 3 * widths[0] // 2
        self.read_features = nn.Conv2d(layout.FEATURES, detail, 1, bias=False)
        self.read_nodes = nn.Conv2d(layout.LINK_X, detail, 1, bias=False)
        self.read_nodes.weight.data *= 0.3
        self.stem = nn.Sequential(nn.BatchNorm2d(detail), nn.ReLU(inplace=True))
        self.narrow = nn.Conv2d(detail, fine, 1)
        self.look = Convolution(fine, fine, 3)
        pairs = list(zip(widths, widths[1:], strict=False))
        self.down = nn.ModuleList(
            nn.Sequential(Convolution(low, high, 3, 2), *(Block(high, level) for _ in range(count)))
            for level, ((low, high), count) in enumerate(zip(pairs, down, strict=True), 1)
        )
        self.lift = nn.ModuleList(nn.Conv2d(high, low, 1) for low, high in pairs)
        self.up = nn.ModuleList(
            nn.Sequential(*(Block(width, level) for _ in range(count)))
            for level, (width, count) in enumerate(zip(widths[1:-1], up, strict=True), 1)
        )
        self.graphs = nn.ModuleList(
            GraphLayer(width, width // 4, 2) for width in widths[1:-1] if graph
        )
        self.refine = Block(fine, 0)
        self.finish = nn.Conv2d(fine, last, 3, padding=1, bias=False)
        self.shortcut = nn.Conv2d(detail, last, 1, bias=False)
        self.last = nn.Sequential(nn.BatchNorm2d(last), nn.ReLU(inplace=True))
        self.head = Head(last)

    def fuse(self) -> "Realtime":
        """Fold each normalisation that follows a convolution into it, for inference only."""
        for layers in list(self.modules()):
            if isinstance(layers, Convolution):
                layers.fuse()
        return self

    def forward(self, features: Tensor, nodes: Tensor) -> Prediction:
        """Predict from batches of `Inputs.features` and `Inputs.nodes`."""
        weight = self.read_features.weight
        if features.is_cuda:
            features = features.contiguous(memory_format=torch.channels_last)
            nodes = nodes.contiguous(memory_format=torch.channels_last)
        read = functional.conv2d(features.to(weight.dtype), weight / 32)
        detail = self.stem(read + self.read_nodes(nodes[:, : layout.LINK_X]))
        state = self.narrow(detail)
        levels = [state + self.look(state)]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        state, coarse = levels.pop(), []
        for level in reversed(range(len(levels))):
            lifted = self.lift[level](state)
            # CUDA's autocast would upsample, and so carry on, in single precision.
            with torch.autocast(nodes.device.type, enabled=False):
                state = levels[level] + functional.interpolate(lifted, scale_factor=2.0)
            if level == 0:
                break
            blocks = self.up[level - 1]
            assert isinstance(blocks, nn.Sequential)
            for position, block in enumerate(blocks):
                if position == len(blocks) - 1 and self.graphs:
                    anchor = functional.avg_pool2d(nodes[:, : layout.LINK_DEPTH], 2**level)
                    state, log_depth = self.graphs[level - 1](state, anchor)
                    coarse.append(log_depth)
                state = block(state)
        state = self.last(self.finish(self.refine(state)) + self.shortcut(detail))
        depth, error, sky = self.head(state, features, nodes)
        return Prediction(depth, error, sky, coarse)
