"""The guidance network of MSPN (Jun et al. 2024, supplement, figures S1 and S2)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

STRIDE = 32
"""The sides of the input are multiples of this."""


class _Norm(nn.LayerNorm):
    """Over the channels of B x C x H x W."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _convolution(inputs: int, outputs: int, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, groups=groups)


class _Transformer(nn.Module):
    """A PVT block (Wang et al. 2021): attention to a reduced map, then an MLP.

    As in PVT v2, a depthwise convolution stands for the position embedding, so any size works.
    """

    def __init__(self, width: int, reduction: int, expansion: int) -> None:
        super().__init__()
        self._heads = max(width // 64, 1)
        self.norm = _Norm(width)
        self.reduce = nn.Sequential(nn.Conv2d(width, width, reduction, reduction), _Norm(width))
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.project = nn.Linear(width, width)
        nn.init.zeros_(self.project.weight)
        hidden = width * expansion
        self.mlp = nn.Sequential(
            _Norm(width),
            nn.Conv2d(width, hidden, 1),
            _convolution(hidden, hidden, groups=hidden),
            nn.GELU(),
            nn.Conv2d(hidden, width, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        normal = self.norm(x)
        tokens, reduced = (each.flatten(2).mT for each in (normal, self.reduce(normal)))
        parts = self.query(tokens), *self.key_value(reduced).chunk(2, -1)
        heads = [part.unflatten(-1, (self._heads, -1)).transpose(1, 2) for part in parts]
        attended = functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        x = x + self.project(attended).mT.unflatten(2, x.shape[2:])
        return x + self.mlp(x)


class _Naf(nn.Module):
    """A NAF block (Chen et al. 2022): products of halves take the place of activations."""

    def __init__(self, width: int) -> None:
        super().__init__()

        def spatial() -> nn.Module:
            return nn.Sequential(nn.Conv2d(width, width, 1), _convolution(width, width, width))

        # Each half has its own layers, since slices of channels are slow in channels-last.
        self.norm, self.left, self.right = _Norm(width), spatial(), spatial()
        self.second_norm = _Norm(width)
        self.attention, self.project, self.second_left, self.second_right, self.second_project = (
            nn.Conv2d(width, width, 1) for _ in range(5)
        )
        nn.init.ones_(self.attention.get_parameter("bias"))

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm(x)
        y = self.left(y) * self.right(y)
        x = x + self.project(y * self.attention(functional.adaptive_avg_pool2d(y, 1)))
        y = self.second_norm(x)
        return x + self.second_project(self.second_left(y) * self.second_right(y))


class Guidance(nn.Module):
    """Three stems are mixed, encoded to 1/32 by a PVT, and decoded by five blocks."""

    def __init__(
        self,
        inputs: Sequence[int],
        stems: Sequence[int],
        encoder: Sequence[int],
        depths: Sequence[int],
        expansions: Sequence[int],
        decoder: Sequence[int],
    ) -> None:
        """`inputs` are the channels of the samples and of the first estimate; see `Mspn`."""
        super().__init__()
        if (len(stems), len(encoder), len(decoder)) != (3, 4, 5):
            raise ValueError("it needs 3 stems, 4 encoder widths and 5 decoder widths")
        width = decoder[-1]
        self.image, self.image_low = _convolution(3, stems[0]), nn.Conv2d(3, stems[0], 1)
        self.samples, self.estimate = map(_convolution, inputs, stems[1:])
        self.mix = _convolution(sum(stems), width)
        self.stages = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(before, after, 2 * stride - 1, stride, stride - 1),
                _Norm(after),
                *(_Transformer(after, reduction, expansion) for _ in range(depth)),
            )
            for before, after, stride, reduction, depth, expansion in zip(
                [width, *encoder[:-1]], encoder, (4, 2, 2, 2), (8, 4, 2, 1), depths, expansions,
                strict=True,
            )
        )  # fmt: skip
        self.ups = nn.ModuleList(
            nn.Sequential(nn.ConvTranspose2d(before, after, 3, 2, 1, 1), _Norm(after), nn.ReLU())
            for before, after in zip([encoder[-1], *decoder[:-1]], decoder, strict=True)
        )
        self.skips = nn.ModuleList(
            [
                *(nn.Conv2d(encoder[2 - k], decoder[k], 1) for k in range(3)),
                nn.Conv2d(width, decoder[3], 2, 2),
                nn.Identity(),
            ]
        )
        self.blocks = nn.ModuleList(_Naf(each) for each in decoder)
        self.out = _convolution(width, width)
        self.shortcut = nn.Conv2d(3 + sum(inputs), width, 1)

    def forward(self, image: Tensor, samples: Tensor, estimate: Tensor) -> Tensor:
        """The guidance, at the size of the inputs. All are B x C x H x W."""
        stems = (
            self.image(image) - self.image_low(image),
            self.samples(samples),
            self.estimate(estimate),
        )
        x = self.mix(torch.cat(stems, 1).relu_())
        levels = [x, x]
        for stage in self.stages:
            levels.append(x := stage(x))
        for up, skip, block, level in zip(
            self.ups, self.skips, self.blocks, levels[-2::-1], strict=True
        ):
            x = block(up(x) + skip(level))
        return 0.1 * self.out(x) + self.shortcut(torch.cat([image, samples, estimate], 1))
