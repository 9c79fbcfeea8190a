"""The shipped monocular estimator: small heads on a frozen DINOv2."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from depth_completion_ros.errors import ModelError
from depth_completion_ros.networks.monocular.alignment import align
from depth_completion_ros.networks.monocular.backbone import LAYERS, features
from depth_completion_ros.networks.published import PublishedNetwork

PATCH = 8
"""The side of a token in the head's output."""
FOLD = 50
"""Frames in a row that the same member leaves out. Neighbours in a data set share a scene."""


def _residual(width: int) -> nn.Module:
    block = nn.Sequential(
        nn.Conv2d(width, width, 3, padding=1), nn.GELU(), nn.Conv2d(width, width, 1)
    )
    with torch.no_grad():
        block[-1].get_parameter("weight").mul_(0.3)
    return block


class Head(nn.Module):
    """Tokens and the image in, log depth out."""

    def __init__(self, channels: int, width: int, fine: int) -> None:
        super().__init__()
        self.project, self.context = nn.Linear(channels, width), nn.Linear(channels, width)
        self.blocks = nn.ModuleList(_residual(width) for _ in range(3))
        self.expand = nn.Conv2d(width, 16 * fine, 1)
        self.image = nn.Conv2d(3, fine, 4, stride=2, padding=1)
        self.refine = nn.ModuleList(_residual(fine) for _ in range(2))
        self.coarse, self.detail = nn.Conv2d(width, 1, 1), nn.Conv2d(fine, 4, 3, padding=1)

    def forward(self, tokens: Tensor, mean: Tensor, image: Tensor) -> Tensor:
        """B x 8R x 8C, from B x R x C x channels, their mean over the frame, and bytes of RGB."""
        x = (self.project(tokens) + self.context(mean)[:, None, None]).permute(0, 3, 1, 2)
        for block in self.blocks:
            x = x + block(x)
        coarse = functional.interpolate(self.coarse(x), scale_factor=PATCH, mode="bilinear")
        x = functional.pixel_shuffle(self.expand(x), 4)
        x = x + self.image(image.permute(0, 3, 1, 2) / 64 - 2)
        for block in self.refine:
            x = x + block(x)
        return (1 + 0.3 * coarse + 0.1 * functional.pixel_shuffle(self.detail(x), 2))[:, 0].float()


class Monocular(PublishedNetwork):
    """The mean of several heads, each of which left a different part of the frames out.

    So for each training frame, one head makes the errors that new frames will show. A refiner
    that learnt from the others' maps would trust them too much.
    """

    uses_monocular = True

    def __init__(
        self,
        backbone: str = "facebook/dinov2-small",
        channels: int = 384,
        tokens: int = 432,
        width: int = 64,
        fine: int = 16,
        members: int = 3,
    ) -> None:
        """`channels` is the backbone's width, and `tokens` the patches that it cuts an image to."""
        super().__init__()
        self.architecture = {"backbone": backbone, "channels": channels, "tokens": tokens}
        self.architecture |= {"width": width, "fine": fine, "members": members}
        self.members = nn.ModuleList(Head(LAYERS * channels, width, fine) for _ in range(members))

    def unseen_by(self, index: int) -> int:
        """The member that does not train on the frame at this place in its data set."""
        return index // FOLD % len(self.members)

    def inputs(self, rgb: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """The arguments of a head for one whole frame, unbatched."""
        name, count, channels = (
            self.architecture[key] for key in ("backbone", "tokens", "channels")
        )
        tokens = features(name, count, rgb, self.device)
        rows, columns, found = tokens.shape
        if found != LAYERS * channels:
            raise ModelError(f"{name} has {found // LAYERS} channels, not {channels}")
        image = cv2.resize(rgb, (columns * PATCH, rows * PATCH), interpolation=cv2.INTER_AREA)
        return tokens, tokens.float().mean((0, 1)), torch.from_numpy(image).to(self.device)

    @torch.no_grad()
    def metres(self, rgb: np.ndarray, member: int | None = None) -> np.ndarray:
        """H x W float32 depth, by one member or by all."""
        inputs = [each[None].float() for each in self.inputs(rgb)]
        heads = self.members if member is None else [self.members[member]]
        log_depth = torch.cat([head(*inputs) for head in heads]).mean(0).clamp(-3, 6)
        return cv2.resize(log_depth.exp().cpu().numpy(), rgb.shape[1::-1])

    def open_monocular(self, name: str) -> None:
        if name:
            raise ModelError(f"this model is itself an estimator, so it cannot use {name!r}")

    def estimate(
        self, rgb: np.ndarray, sparse: np.ndarray, K: np.ndarray, prior: np.ndarray | None
    ) -> Tensor:
        """The estimate bent to the samples, with no propagation."""
        prior = self.metres(rgb) if prior is None else prior
        return torch.from_numpy(align(rgb, prior, sparse, "local"))
