"""The frozen DINOv2 whose features the monocular head reads."""

import hashlib
import os
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from depth_completion_ros.networks.monocular import hub

LAYERS = 4
"""Features come from so many evenly spaced layers."""
CACHE_VARIABLE = "DEPTH_COMPLETION_FEATURES"


def features(name: str, tokens: int, rgb: np.ndarray, device: torch.device) -> Tensor:
    """Rows x columns x channels in half precision, for `rgb` resized to about `tokens` patches.

    They are kept in the folder that `CACHE_VARIABLE` names, if it is set.
    """
    if not (folder := os.environ.get(CACHE_VARIABLE)):
        return _compute(name, tokens, rgb, device)
    digest = hashlib.sha256(f"{name} {tokens} {rgb.shape}".encode() + rgb.tobytes())
    path = Path(folder).expanduser() / f"{digest.hexdigest()}.npy"
    if path.is_file():
        return torch.from_numpy(np.load(path)).to(device)
    result = _compute(name, tokens, rgb, device)
    path.parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=path.parent, delete=False) as partial:
        np.save(partial, result.cpu().numpy())
    os.replace(partial.name, path)
    return result


@cache
@torch.inference_mode(False)
def _model(name: str, device: torch.device) -> Any:
    return hub.load(hub.transformers().AutoModel, name).eval().to(device)


@torch.no_grad()
def _compute(name: str, tokens: int, rgb: np.ndarray, device: torch.device) -> Tensor:
    model = _model(name, device)
    patch, (height, width) = model.config.patch_size, rgb.shape[:2]
    scale = (tokens / (height * width)) ** 0.5
    rows, columns = (min(max(round(side * scale), 1), tokens) for side in (height, width))
    method = cv2.INTER_AREA if rows * patch < height else cv2.INTER_CUBIC
    image = cv2.resize(rgb, (columns * patch, rows * patch), interpolation=method) / np.float32(255)
    image = (image - np.array([0.485, 0.456, 0.406], "f4")) / np.array([0.229, 0.224, 0.225], "f4")
    pixels = torch.from_numpy(image).permute(2, 0, 1)[None].to(device)
    states = model(pixels, output_hidden_states=True).hidden_states
    layers = [(len(states) - 1) * (layer + 1) // LAYERS for layer in range(LAYERS)]
    patches = torch.stack([states[layer][0, -rows * columns :] for layer in layers], 1)
    return functional.layer_norm(patches, patches.shape[-1:]).view(rows, columns, -1).half()
