"""The whole of MSPN: a first estimate, its guidance, and the layers that refine it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from depth_completion_ros.networks.monocular import Estimator, open_estimator
from depth_completion_ros.networks.monocular.alignment import ALIGNMENTS, align, refuse_inverse
from depth_completion_ros.networks.mspn import inputs
from depth_completion_ros.networks.mspn.guidance import STRIDE, Guidance
from depth_completion_ros.networks.mspn.propagation import LEAST_STEPS, Propagation, step_count
from depth_completion_ros.networks.mspn.start import FEATURES, start_as_filter
from depth_completion_ros.networks.published import PublishedNetwork


class Mspn(PublishedNetwork):
    """The defaults are the small size. docs/mspn.md explains each keyword."""

    estimator: Estimator

    def __init__(
        self,
        stems: Sequence[int] = (12, 12, 8),
        encoder: Sequence[int] = (40, 48, 32, 32),
        depths: Sequence[int] = (1, 1, 1, 1),
        expansions: Sequence[int] = (2, 2, 2, 2),
        decoder: Sequence[int] = (32, 48, 40, 24, 16),
        keys: int = 11,
        masked: bool = True,
        outliers: bool = False,
        conventional: bool = False,
        raw: bool = False,
        alignment: str = "local",
        monocular: str = "",
        working_pixels: int = 150_000,
    ) -> None:
        super().__init__()
        if alignment not in ALIGNMENTS:
            raise ValueError(f"alignment must be one of {', '.join(ALIGNMENTS)}")
        if not raw and min(keys, decoder[-1] // 2) < FEATURES:
            raise ValueError(f"keys, and half the last decoder width, must be {FEATURES} or more")
        self.architecture = {
            "stems": list(stems),
            "encoder": list(encoder),
            "depths": list(depths),
            "expansions": list(expansions),
            "decoder": list(decoder),
            "keys": keys,
            "masked": masked,
            "outliers": outliers,
            "conventional": conventional,
            "raw": raw,
            "alignment": alignment,
            "monocular": monocular,
            "working_pixels": working_pixels,
        }
        self.alignment, self.working_pixels, self._raw = alignment, working_pixels, raw
        self.uses_monocular = not conventional
        self._channels = inputs.RAW_CHANNELS if raw else inputs.CHANNELS
        self.guidance = Guidance(self._channels, stems, encoder, depths, expansions, decoder)
        self.layers = nn.ModuleList(
            Propagation(decoder[-1], keys, masked, not (outliers or conventional), not outliers)
            for _ in range(1 if conventional else 2)
        )
        if not raw:
            start_as_filter(self.guidance, self.layers)
        self.depth_of_layers = len(self.layers)
        """How many of the layers run."""
        self.head = nn.Conv2d(decoder[-1], 1, 3, padding=1) if conventional else None
        if self.head:
            nn.init.zeros_(self.head.weight)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def open_monocular(self, name: str) -> None:
        if self.uses_monocular:
            self.estimator = open_estimator(name or self.architecture["monocular"], self.device)

    def first_estimate(
        self, rgb: np.ndarray, sparse: np.ndarray, prior: np.ndarray | None
    ) -> np.ndarray:
        """D0 before the samples are written in. The conventional mode starts from a flat map."""
        if prior is None or not self.uses_monocular:
            flat = np.full_like(sparse, np.median(sparse[sparse > 0]))
            return align(rgb, flat, sparse, self.alignment)
        return align(rgb, prior, sparse, self.alignment, self.estimator.inverse)

    def prepare(
        self, rgb: np.ndarray, sparse: np.ndarray, first: np.ndarray, part: tuple = np.s_[:, :]
    ) -> tuple[np.ndarray, ...]:
        """The arguments of `forward`, unbatched, for the `part` of a frame that `rgb` shows."""
        count = int(np.count_nonzero(sparse))
        unit_m, spacing = float(np.median(first[::4, ::4])), np.sqrt(sparse.size / count)
        steps = np.array([step_count(sparse.size, count), LEAST_STEPS])
        rgb, sparse, first = map(np.ascontiguousarray, (rgb, sparse[part], first[part]))
        if self._raw:
            return rgb, inputs.raw(sparse, first), sparse, first, np.array(1, "f4"), steps
        cues = inputs.encoded(rgb, sparse, first, unit_m, spacing)
        return rgb, cues, sparse, first, np.array(unit_m, "f4"), steps

    def forward(
        self,
        rgb: Tensor,
        cues: Tensor,
        sparse: Tensor,
        first: Tensor,
        unit_m: Tensor,
        steps: Tensor,
    ) -> Tensor:
        """B x H x W metres."""
        height, width = sparse.shape[1:]
        images = [rgb / 64 - 2, *cues.split(list(self._channels), -1)]
        images = [each.contiguous().permute(0, 3, 1, 2) for each in images]
        if height % STRIDE or width % STRIDE:
            padding = 0, -width % STRIDE, 0, -height % STRIDE
            images = [functional.pad(each, padding, "replicate") for each in images]
        guidance = self.guidance(*images)[..., :height, :width]
        if self.head:
            first = first * (0.1 * self.head(guidance)[:, 0].float()).exp()

        # A step takes weighted means, so a change of unit only alters what q and k see of D.
        unit_m, centre = unit_m[:, None, None], 0 if self._raw else 1
        depths, samples = first / unit_m - centre, sparse / unit_m - centre
        depths = torch.where(sparse > 0, samples, depths)
        results = []
        with torch.autocast(sparse.device.type, enabled=False):
            # One image at a time: each has its own number of steps, and it stays in the cache.
            for guide, depth, values, known, counts in zip(
                guidance.float().permute(0, 2, 3, 1), depths, samples, sparse > 0, steps.tolist(),
                strict=True,
            ):  # fmt: skip
                for layer, count in zip(self.layers[: self.depth_of_layers], counts, strict=False):
                    depth = layer(guide, depth, values, known, count)
                results.append(depth)
        return (torch.stack(results) + centre) * unit_m

    def estimate(
        self, rgb: np.ndarray, sparse: np.ndarray, K: np.ndarray, prior: np.ndarray | None
    ) -> Tensor:
        if prior is not None and not self.estimator.inverse:
            refuse_inverse(prior, sparse)
        elif prior is None and self.uses_monocular:
            prior = self.estimator(rgb)
        first = self.first_estimate(rgb, sparse, prior)
        if not sparse.any():
            return torch.tensor(first)
        arguments = self.prepare(rgb, sparse, first)
        return self(*(torch.tensor(each, device=self.device)[None] for each in arguments))[0]
