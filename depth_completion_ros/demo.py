"""A real photograph with a simulated LiDAR, played to the real node over DDS."""

import statistics
import time
from dataclasses import dataclass

import cv2
import numpy as np

from depth_completion_ros import messages
from depth_completion_ros.completer import Completer
from depth_completion_ros.data import CameraInfo, DepthImage
from depth_completion_ros.errors import DepthCompletionError
from depth_completion_ros.evaluation.metrics import metrics
from depth_completion_ros.node.client import running_node
from depth_completion_ros.pictures import colourise, labelled
from depth_completion_ros.sampling.sensors import beams

# Middlebury 2014's "Motorcycle" (Scharstein et al., GCPR 2014), at scikit-image's size.
K = np.array([[994.978, 0, 311.193], [0, 994.978, 254.877], [0, 0, 1]])
_BASELINE_M, _CENTRE_OFFSET_PX = 0.193001, 31.086
_FRAME = "camera"
_PERIOD_S = 0.1
_ERROR_RANGE_M = 0.25


@dataclass(frozen=True, eq=False)
class Outcome:
    """H x W arrays in metres. `truth` and `sparse` are 0 where unknown, and `depth` is NaN."""

    rgb: np.ndarray
    truth: np.ndarray
    sparse: np.ndarray
    depth: np.ndarray
    latencies_s: list[float]

    @property
    def scored(self) -> np.ndarray:
        """The pixels that the node published and that have a true depth."""
        return np.isfinite(self.depth) & (self.truth > 0)

    def figures(self) -> dict[str, float]:
        """Errors of the node and of linear interpolation on the same pixels, and the latency."""
        linear = Completer("linear").complete(self.rgb, self.sparse, K).depth
        figures = {
            "samples": int(np.count_nonzero(self.sparse)),
            "coverage": float(self.scored.sum() / np.count_nonzero(self.truth)),
            "latency_ms": 1000 * statistics.median(self.latencies_s),
        }
        for name, depth in (("node", np.nan_to_num(self.depth, nan=1.0)), ("linear", linear)):
            errors = metrics(depth, self.truth * self.scored)
            figures |= {f"{name}_{kind}_mm": 1000 * float(errors[kind]) for kind in ("rmse", "mae")}
        return figures

    def picture(self) -> np.ndarray:
        """Image, sparse depth, dense depth and error, two by two, in RGB."""
        near, far = np.percentile(self.truth[self.truth > 0], [0, 100])
        dots = cv2.dilate(self.sparse, np.ones((3, 3), np.uint8))
        sparse = np.where(dots[..., None] > 0, colourise(dots, near, far), self.rgb // 3)
        dense = colourise(self.depth, near, far) * np.isfinite(self.depth)[..., None]
        miss = np.where(self.scored, self.depth - self.truth, 0)
        error = cv2.applyColorMap(
            cv2.convertScaleAbs(miss, alpha=255 / _ERROR_RANGE_M), cv2.COLORMAP_INFERNO
        )
        error = np.where(self.scored[..., None], error[..., ::-1], np.uint8(96))
        panels = [
            labelled(self.rgb, "Image"),
            labelled(sparse, f"Sparse: {np.count_nonzero(self.sparse)} points"),
            labelled(dense, f"Dense: {near:.1f} m red, {far:.1f} m blue, unpublished black"),
            labelled(error, f"Error: 0 black, {_ERROR_RANGE_M} m yellow, unscored grey"),
        ]
        return np.vstack([np.hstack(panels[:2]), np.hstack(panels[2:])])


def play(model: str, device: str, beam_count: int, frames: int) -> Outcome:
    """Send the scene to a node `frames` times, at a LiDAR's rate, and keep the last answer."""
    rgb, truth = _scene()
    sparse = beams(truth, K, beam_count, np.random.default_rng(0))
    v, u = np.nonzero(sparse)
    xyz = np.stack([u, v, np.ones_like(u)], axis=1) @ np.linalg.inv(K).T * sparse[v, u, None]
    camera = CameraInfo(rgb.shape[1], rgb.shape[0], tuple(K.ravel()))

    latencies_s = []
    # This LiDAR is at the camera's very centre, so the camera sees every one of its points.
    with running_node(model=model, device=device, remove_hidden=False) as client:

        def inputs(stamp_ns: int) -> dict[str, object]:
            return {
                "camera_info": client.build.camera_info(stamp_ns, _FRAME, camera),
                "image": client.build.image(stamp_ns, _FRAME, rgb, "rgb8"),
                "points": client.build.cloud(stamp_ns, _FRAME, xyz),
            }

        for _ in range(frames + 1):
            answer, seconds = client.exchange(inputs)
            latencies_s.append(seconds)
            time.sleep(max(0, _PERIOD_S - seconds))
    depth = messages.decode_points(answer, messages.OUTPUTS["depth/image"])
    assert isinstance(depth, DepthImage)
    # The first frame includes compiling the network for this image size.
    outcome = Outcome(rgb, truth, sparse, depth.depth_m, latencies_s[1:])
    if not outcome.scored.any():
        raise DepthCompletionError("the node found no pixel fit to publish; use more beams")
    return outcome


def _scene() -> tuple[np.ndarray, np.ndarray]:
    try:
        from skimage.data import stereo_motorcycle
    except ImportError:
        raise DepthCompletionError("the demo's scene needs `pip install scikit-image`") from None
    rgb, _, disparity = stereo_motorcycle()
    depth = K[0, 0] * _BASELINE_M / (disparity + _CENTRE_OFFSET_PX)
    return rgb, np.where(np.isfinite(disparity), depth, 0).astype(np.float32)
