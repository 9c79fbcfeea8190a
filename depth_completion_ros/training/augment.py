"""Cut a training crop from a frame, and vary its geometry and its colours."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from depth_completion_ros.training.folders import Frame


@dataclass(frozen=True)
class View(Frame):
    """A frame made ready for training."""

    surface: np.ndarray | None = None
    """What simulated sensors measure: the truth, with its small gaps closed."""
    outdoor: bool = False
    exact: bool = False
    """It is generated, so that its truth is sharp, whole, and in line with its image."""
    name: str = ""
    """The data set's frame that it shows, if it shows one alone."""
    warp: np.ndarray | None = None
    """Of a crop: 2 x 3, from its frame's pixels to its own."""


def crop(
    view: View, size: tuple[int, int], rng: np.random.Generator, zoom: float | None = None
) -> View:
    """A window of `size`, perhaps mirrored. It may overhang the frame.

    Without a `zoom`, it is perhaps zoomed and turned.
    """
    height, width = view.rgb.shape[:2]
    resample, zoom, angle = zoom is None, zoom or 1.0, 0.0
    # Resampling adds noise to the truth, so many crops are cut pixel for pixel.
    if resample and rng.random() < (0.25 if view.outdoor else 0.65):
        zoom = rng.uniform(0.6, 1.0) if view.outdoor else 2.3 ** (rng.random() ** 2.5 - 0.06)
        zoom = max(zoom, 0.95 * size[0] / height)
        angle = rng.normal(0, 0.01 if view.outdoor else 0.07)
    mirror = rng.choice([-1, 1])
    slack = np.array([width, height]) - np.array(size[::-1]) / zoom
    place = rng.random(2)
    if view.outdoor and rng.random() < 0.85:  # mostly the rows that a LiDAR reaches
        place[1] = 0.5 + place[1] / 2
    centre = np.array([width - 1, height - 1]) / 2 + (place - 0.5) * slack
    if rng.random() < 0.25:  # as inference pads an image at its right and bottom
        centre += rng.uniform(0, 28, 2) * [mirror, 1]
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    linear = np.array([[mirror * cos, -sin], [mirror * sin, cos]])
    warp = np.column_stack([linear, np.rint((np.array(size[::-1]) - 1) / 2 - linear @ centre)])

    def cut(depth: np.ndarray | None) -> np.ndarray | None:
        return (
            None
            if depth is None
            else cv2.warpAffine(depth, warp, size[::-1], None, cv2.INTER_NEAREST)
        )

    K = np.diag([zoom * view.K[0, 0], zoom * view.K[1, 1], 1])
    K[:2, 2] = warp @ view.K[:, 2]
    rgb = cv2.warpAffine(view.rgb, warp, size[::-1], borderMode=cv2.BORDER_REPLICATE)
    depth = cut(view.depth)
    surface = depth if view.surface is view.depth else cut(view.surface)
    return replace(
        view, rgb=rgb, K=K, depth=depth, lidar=cut(view.lidar), surface=surface, warp=warp
    )


def reshape(view: View, rng: np.random.Generator) -> View:
    """Add a plane to a dense view's inverse depth: another room, whose walls are still flat."""
    assert view.depth is not None
    height, width = view.depth.shape
    tilt = np.add.outer(
        np.linspace(-1, 1, height, dtype="f4") * np.float32(rng.normal(0, 0.08)),
        np.linspace(-1, 1, width, dtype="f4") * np.float32(rng.normal(0, 0.08)),
    )
    tilt += np.float32(rng.uniform(-0.3, 0.3))
    divisor = 1 + tilt * np.minimum(view.depth, 100) / max(np.minimum(view.depth, 100).max(), 1e-3)
    depth = view.depth / np.maximum(divisor, 0.3)
    return replace(view, depth=depth, surface=depth)


def paste(view: View, other: View, rng: np.random.Generator) -> View:
    """Put the nearest things of one dense view into another, where they hide what is behind."""
    assert view.depth is not None and other.depth is not None
    nearest = np.quantile(other.depth[::8, ::8], rng.uniform(0.1, 0.45), method="lower")
    behind = np.quantile(view.depth[::8, ::8], rng.uniform(0.05, 0.5), method="lower")
    if not (0 < nearest < np.inf and 0 < behind < np.inf):
        return view
    moved = other.depth * np.float32(behind / nearest)
    front = ((other.depth > 0) & (other.depth < nearest) & (moved < view.depth)).view(np.uint8)
    depth = cv2.copyTo(moved, front, view.depth.copy())
    return replace(
        view, rgb=cv2.copyTo(other.rgb, front, view.rgb.copy()), depth=depth, surface=depth, name=""
    )


def recolour(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another camera's picture: exposure, balance, saturation, blur, noise; or grey, or black."""
    grey, swap, blur, noise, black = rng.random(5)
    if black < 0.01:
        return np.zeros_like(rgb)
    curves = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.2))
    curves = 255 * curves * np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.06, 3))
    rgb = cv2.LUT(rgb, np.minimum(curves, 255).astype(np.uint8)[:, None])
    saturation = 0 if grey < 0.08 else rng.uniform(0.6, 1.4)
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
    rgb = cv2.transform(rgb, mix[rng.permutation(3)] if swap < 0.15 else mix)
    if blur < 0.1:
        rgb = cv2.GaussianBlur(rgb, (5, 5), rng.uniform(0.5, 1.5))
    if noise < 0.15:
        grain = np.frombuffer(rng.bytes(rgb.size), np.int8).reshape(rgb.shape)
        rgb = cv2.addWeighted(rgb, 1, grain, rng.uniform(0.02, 0.12), 0, dtype=cv2.CV_8U)
    return rgb
