"""The `realtime` network: a U-Net over cells, with message passing between points in space."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from depth_completion_ros.networks import features as layout
from depth_completion_ros.networks.features import PIXELS
from depth_completion_ros.networks.hints import HINTS, LEAST_UNIT, ONE
from depth_completion_ros.networks.neighbours import CELL, CENTRE

_AROUND = [0, 1, 2, 3, 5, 6, 7, 8]
"""The places in a 3 x 3 window round its centre."""


class Prediction(NamedTuple):
    """B x channels x rows x columns of cells; 16 channels are a cell's pixels in raster order."""

    depth: Tensor
    """16 channels, in units of the samples' median."""
    error: Tensor
    """16 channels: the expected absolute error, as a fraction of the depth."""
    sky: Tensor
    """One channel, a logit."""


def _linear(
    inputs: int, outputs: int, size: int = 1, stride: int = 1, gain: float = 1
) -> nn.Conv2d:
    """A convolution that starts by scaling its input by about `gain`."""
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2)
    nn.init.normal_(layer.weight, std=gain / (size * inputs**0.5))
    layer.bias.data.zero_()  # type: ignore[union-attr]
    return layer


def _rectified(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Sequential:
    # Only ever beside a shortcut, so that units which die cannot cut off the levels below.
    return nn.Sequential(_linear(inputs, outputs, size, stride, 1.3), nn.ReLU6(inplace=True))


class Block(nn.Sequential):
    """A residual block that mixes space channel by channel, then channels cell by cell.

    At the coarse levels every cell of a training crop is near its border. Zeros there would teach
    the network to expect them, so those levels repeat their edge instead.
    """

    def __init__(self, width: int, level: int) -> None:
        mode: Literal["replicate", "zeros"] = "replicate" if level >= 2 else "zeros"
        spatial = nn.Conv2d(width, width, 5, padding=2, groups=width, bias=False, padding_mode=mode)
        spatial.weight.data[..., 2, 2] += 0.5
        super().__init__(spatial, _rectified(width, 2 * width), _linear(2 * width, width, gain=0.4))

    def forward(self, state: Tensor) -> Tensor:
        return state + super().forward(state)


class GraphLayer(nn.Module):
    """One round of messages between nodes placed in 3D, each linked to 8 in a dilated window.

    An edge's weight falls with its length in space, so that a surface hears itself rather than
    what lies behind it. A window in place of a nearest-neighbour search keeps the cost linear.
    """

    differences: Tensor

    def __init__(self, width: int, message: int, dilation: int) -> None:
        super().__init__()
        differences = (torch.eye(9)[_AROUND] - torch.eye(9)[4]).view(8, 1, 3, 3)
        self.register_buffer("differences", differences, persistent=False)
        self.dilation = dilation
        self.place = _linear(width, 10, gain=0.05)
        self.send = _linear(width, message)
        self.update = nn.Sequential(_rectified(message + 8, width), _linear(width, width, gain=0.1))

    def _steps(self, values: Tensor) -> Tensor:
        """From each node to its 8 neighbours, for one channel."""
        with torch.autocast(values.device.type, enabled=False):
            padded = functional.pad(values, [self.dilation] * 4, "replicate")
            return functional.conv2d(padded, self.differences, dilation=self.dilation)

    def forward(self, state: Tensor, anchor: Tensor) -> Tensor:
        """The new state. `anchor` is each node's first guess: ray x, ray y and log depth."""
        shift, reach, affinity = self.place(state).float().split([1, 1, 8], 1)
        # For near points, distance in (ray, log depth) is their 3D distance over their depth.
        x, y, log_depth = anchor.split(1, 1)
        x, y, z = (self._steps(values) for values in (x, y, log_depth + 0.1 * shift))
        length = torch.sqrt(x * x + y * y + z * z + 1e-4)
        weights = torch.softmax(affinity - 10 * functional.softplus(reach) * length, 1)
        sent, step = self.send(state), self.dilation
        padded = functional.pad(sent, [step] * 4)
        cuts = [slice(0, -2 * step), slice(step, -step), slice(2 * step, None)]
        heard = -sent
        for weight, place in zip(weights.to(sent.dtype).split(1, 1), _AROUND, strict=True):
            heard = heard + weight * padded[..., cuts[place // 3], cuts[place % 3]]
        return state + self.update(torch.cat([heard, torch.tanh(5 * z).to(sent.dtype)], 1))


class Head(nn.Module):
    """Depth for each pixel: between the smooth base and the pixel's own blend, then corrected.

    The correction is in units of how much the nearby samples differ, so that it is bold at an
    edge and delicate on a wall.
    """

    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.shift, self.sky = (_linear(width, 1, gain=0.05) for _ in range(2))
        self.trust, self.correction, self.error = (
            _linear(width, PIXELS, gain=0.05) for _ in range(3)
        )
        # Bilinear upsampling as a convolution, so that the pixels stay channels of their cell.
        offsets = (torch.arange(CELL) - CENTRE) / CELL
        taps = (1 - (offsets[:, None] - torch.arange(-1, 2)).abs()).clamp(min=0)
        spread = torch.einsum("ai,bj->abij", taps, taps).reshape(PIXELS, 1, 3, 3)
        self.register_buffer("spread", spread, persistent=False)

    def _pixels(self, cells: Tensor) -> Tensor:
        with torch.autocast(cells.device.type, enabled=False):
            padded = functional.pad(cells, [1] * 4, "replicate")
            return functional.conv2d(padded, self.spread).permute(0, 2, 3, 1)

    def forward(self, state: Tensor, cells: Tensor, nodes: Tensor) -> Prediction:
        # The pixels' arithmetic has its channels last, or an engine spends longer on reordering.
        trust, correction, error = (
            layer(state).float().permute(0, 2, 3, 1)
            for layer in (self.trust, self.correction, self.error)
        )
        base = nodes[:, layout.BASE : layout.BASE + 1]
        apart = nodes[:, layout.LINK_DEPTH : layout.LINK_DEPTH + 4].abs().mean(1, keepdim=True)
        unit = functional.avg_pool2d(functional.pad(apart, [1] * 4, "replicate"), 3, 1) + LEAST_UNIT
        smooth = self._pixels(base + unit * self.shift(state).float())
        root = cells[..., layout.FILL : layout.FILL + PIXELS].float()
        fill = base[:, 0, ..., None] + root * root.abs() * (layout.LOG_RANGE / 127**2)
        mixed = smooth + torch.sigmoid(trust) * (fill - smooth)
        depth = torch.exp((mixed + self._pixels(unit) * correction).clamp(-20, 20))
        error = unit[:, 0, ..., None] * torch.exp((error - 1).clamp(-6, 4))
        sky = 4 * self.sky(state).float() - 5
        return Prediction(depth.permute(0, 3, 1, 2), error.permute(0, 3, 1, 2), sky)


class Realtime(nn.Module):
    """Levels at 1/4, 1/8, 1/16 and 1/32 of the image, with graph layers on the way back up."""

    emphasis: Tensor

    def __init__(
        self,
        widths: tuple[int, ...] = (32, 64, 96, 160),
        down: tuple[int, ...] = (1, 2, 4),
        up: tuple[int, ...] = (2, 2),
        graph: bool = True,
        detail: int = 0,
        finish: int = 3,
        hints: bool = False,
        mimic: int = 0,
    ) -> None:
        """`detail` is the first layer's width, 0 for twice the next, and `finish` the last's side.

        `mimic` is the number of a teacher's features that it predicts, in training only.
        """
        super().__init__()
        self.architecture = {"widths": widths, "down": down, "up": up, "graph": graph}
        self.architecture |= {"detail": detail, "finish": finish, "hints": hints, "mimic": mimic}
        fine, detail, last = widths[0], detail or 2 * widths[0], 3 * widths[0] // 2
        self.read_features = nn.Conv2d(layout.FEATURES, detail, 1, bias=False)
        if hints:
            self.read_hints = _linear(HINTS, detail, gain=1.2)
        else:
            self.read_nodes = _linear(layout.LINK_X, detail, gain=0.3)
        # Depth leads, and plain brightness, which varies most and matters least, comes last.
        emphasis = torch.full((layout.FEATURES, 1, 1), 1 / 48)
        emphasis[: layout.GAP] = emphasis[layout.LINKS : layout.SLOPE : 4] = 1 / 16
        emphasis[layout.COLOUR : layout.LINKS] = 1 / 96
        self.register_buffer("emphasis", emphasis, persistent=False)
        self.narrow = _linear(detail, fine)
        self.look = _rectified(fine, fine, 3)
        pairs = list(zip(widths, widths[1:], strict=False))
        self.down = nn.ModuleList(
            nn.Sequential(
                _linear(low, high, 3, 2, 0.7), *(Block(high, level) for _ in range(count))
            )
            for level, ((low, high), count) in enumerate(zip(pairs, down, strict=True), 1)
        )
        self.lift = nn.ModuleList(_linear(high, low, gain=0.1) for low, high in pairs)
        self.up = nn.ModuleList(
            nn.Sequential(*(Block(width, level) for _ in range(count)))
            for level, (width, count) in enumerate(zip(widths[1:-1], up, strict=True), 1)
        )
        self.graphs = nn.ModuleList(
            GraphLayer(width, width // 4, 2) for width in widths[1:-1] if graph
        )
        self.refine = Block(fine, 0)
        self.finish = _linear(fine, last, finish, gain=0.7)
        self.shortcut = _linear(detail, last, gain=0.7)
        self.head = Head(last)
        if mimic:
            self.mimic = _linear(widths[2], mimic, gain=0.05)

    def _read(self, cells: Tensor, nodes: Tensor) -> Tensor:
        """The first layer, as one matrix product, since the cells come with their channels last."""
        weight, bias = self.read_features.weight * self.emphasis, None
        if self.architecture["hints"]:
            weight, bias = (
                torch.cat([weight, self.read_hints.weight / ONE], 1),
                self.read_hints.bias,
            )
        read = functional.linear(cells.to(weight.dtype), weight.flatten(1), bias)
        if not self.architecture["hints"]:
            read = read + self.read_nodes(nodes[:, : layout.LINK_X]).permute(0, 2, 3, 1)
        return functional.relu6(read).permute(0, 3, 1, 2)

    def forward(self, cells: Tensor, nodes: Tensor) -> Prediction:
        """Predict from batches of `network_inputs`."""
        detail = self._read(cells, nodes)
        state = self.narrow(detail)
        levels = [state + self.look(state)]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        state = levels.pop()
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
                    state = self.graphs[level - 1](state, anchor)
                state = block(state)
        state = functional.relu6(self.finish(self.refine(state)) + self.shortcut(detail))
        return self.head(state, cells, nodes)
