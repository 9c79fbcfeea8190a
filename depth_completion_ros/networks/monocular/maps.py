"""Precomputed monocular maps: a folder of NAME.npy, one for each frame of a data set."""

from pathlib import Path

import cv2
import numpy as np

from depth_completion_ros.errors import InputError


def write_map(folder: Path, name: str, values: np.ndarray) -> None:
    """An interrupted write leaves no file of that name."""
    path = folder / f"{name}.npy"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".partial").open("wb") as file:
        np.save(file, values)
    path.with_suffix(".partial").replace(path)


def read_map(folder: Path, name: str, shape: tuple) -> np.ndarray:
    """float32 of `shape`. A map of another size is taken to cover the same view."""
    path = folder / f"{name}.npy"
    try:
        values = np.load(path).squeeze()
    except (OSError, ValueError, EOFError, AttributeError) as error:
        raise InputError(f"the monocular map {path} cannot be read: {error}") from error
    if values.ndim != 2 or values.dtype.kind != "f" or not np.isfinite(values).all():
        raise InputError(
            f"{path} must hold finite H x W floats; it holds {values.dtype} {values.shape}"
        )
    if (values.shape[0] - values.shape[1]) * (shape[0] - shape[1]) < 0:
        raise InputError(f"{path} is {values.shape}, but its image is {shape}")
    return cv2.resize(values.astype(np.float32), shape[::-1])
