"""The papers' networks, which predict depth alone, behind the contract of `Completer`."""

import threading
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from depth_completion_ros import validity
from depth_completion_ros.errors import InputError, ModelError
from depth_completion_ros.networks import rescale, uncertainty
from depth_completion_ros.networks.checkpoint import Checkpoint
from depth_completion_ros.networks.neighbours import CELL, find_neighbours
from depth_completion_ros.runtimes.pytorch import cuda_device


class PublishedNetwork(nn.Module):
    """What `Completer` needs of a network other than `realtime`."""

    architecture: dict[str, Any]
    """The constructor's keywords."""
    calibration: Tensor
    """The coefficients of `uncertainty`, which the trainer fits at each validation."""
    uses_monocular = False
    working_pixels = rescale.WORKING_PIXELS
    """Larger images are completed smaller."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("calibration", torch.tensor(uncertainty.UNFITTED))

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.calibration.device

    def open_monocular(self, name: str) -> None:
        """Choose the monocular estimator, if `uses_monocular`; "" is the network's own."""

    def estimate(
        self, rgb: np.ndarray, sparse: np.ndarray, K: np.ndarray, prior: np.ndarray | None
    ) -> Tensor:
        """H x W metres for one frame of any size. `sparse` is float32, with 0 for no sample."""
        raise NotImplementedError


def torch_device(device: str) -> torch.device:
    """Where PyTorch works, for a value of the setting `device`."""
    if device.startswith("cuda") or (device == "auto" and torch.cuda.is_available()):
        return cuda_device("cuda" if device == "auto" else device)
    return torch.device("cpu")


class PublishedFrames:
    """One frame at a time through eager PyTorch."""

    def __init__(self, checkpoint: Checkpoint, device: str, threads: int, monocular: str) -> None:
        if device.startswith(("openvino", "onnxruntime")):
            raise ModelError(
                f"the network {checkpoint.name} runs on PyTorch alone, not on {device}; "
                "set the device to auto, cpu or cuda"
            )
        if threads:
            torch.set_num_threads(threads)
        where = torch_device(device)
        place = f"CUDA ({torch.cuda.get_device_name(where)})" if where.type == "cuda" else "the CPU"
        self.name = f"PyTorch f32 on {place}"
        self.network: PublishedNetwork = checkpoint.network().to(where)
        self.network.open_monocular(monocular)
        self._coefficients = self.network.calibration.cpu().numpy()
        self._path, self._lock = checkpoint.path, threading.Lock()

    def __call__(
        self,
        rgb: np.ndarray,
        samples: tuple[np.ndarray, ...],
        K: np.ndarray,
        limit: float,
        prior: np.ndarray | None,
    ) -> tuple[np.ndarray, ...]:
        """Depth, uncertainty and validity. `limit` is the largest valid relative uncertainty."""
        (u, v, depth_m), shape = samples, rgb.shape[:2]
        if prior is not None:
            prior = np.array(prior, np.float32)
            if prior.shape != shape or not np.isfinite(prior).all():
                raise InputError(f"prior must be {shape} and finite; it is {prior.shape}")
        factor = int(np.ceil(np.sqrt(shape[0] * shape[1] / self.network.working_pixels)))
        if factor == 1:
            sparse = np.zeros(shape, np.float32)
            sparse[v, u] = depth_m
            return self._complete(rgb, sparse, K, limit, prior)
        small_rgb, sparse, K = rescale.shrink(rgb, samples, K, factor)
        if prior is not None:
            prior = cv2.resize(prior, sparse.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        maps = self._complete(small_rgb, sparse, K, limit, prior)
        return rescale.enlarge(maps, small_rgb, rgb, factor)

    def _complete(
        self,
        rgb: np.ndarray,
        sparse: np.ndarray,
        K: np.ndarray,
        limit: float,
        prior: np.ndarray | None,
    ) -> tuple[np.ndarray, ...]:
        with self._lock, torch.inference_mode():
            depth = self.network.estimate(rgb, sparse, K, prior).float().cpu().numpy()
        if not np.isfinite(depth).all():
            raise ModelError(f"the model {self._path} gave depth that is not finite")
        v, u = np.nonzero(sparse)
        floor_m = sparse[v, u].min() / 100 if len(u) else np.float32(0.01)
        raised = depth < floor_m
        depth = np.ascontiguousarray(np.maximum(depth, floor_m))
        cues = uncertainty.cues(rgb, sparse, depth)
        spread = depth * uncertainty.relative_error(cues, self._coefficients)

        focal_px = float(np.sqrt(K[0, 0] * K[1, 1]))
        rows, columns = (-(-side // CELL) for side in depth.shape)
        cells = np.ones((rows, columns), bool)
        if len(u):
            neighbours = find_neighbours(u, v, sparse[v, u], (rows * CELL, columns * CELL))
            cells = validity.supported(neighbours, focal_px)
        valid = np.empty(depth.shape, bool)
        validity.mark_valid(depth, spread, cells, focal_px, limit, valid)
        return depth, spread, valid & ~raised
