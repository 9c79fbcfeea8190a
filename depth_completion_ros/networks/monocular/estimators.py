"""The monocular estimators, by the names that the setting `monocular` takes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from depth_completion_ros.errors import InputError, ModelError
from depth_completion_ros.networks.checkpoint import read_checkpoint
from depth_completion_ros.networks.monocular import hub
from depth_completion_ros.networks.monocular.head import Monocular

SHIPPED = "monocular"
PRECOMPUTED = "precomputed"
# Whether each kind of model gives inverse depth, where its configuration does not say.
_INVERSE = {"zoedepth": False, "glpn": False, "depth_pro": False}
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Estimator:
    """Call it on H x W x 3 uint8 for an H x W float32 map."""

    run: Callable[[np.ndarray], np.ndarray]
    inverse: bool = False
    """Whether the map is inverse depth of unknown scale and offset, and not metres."""
    head: Monocular | None = None
    """The network, if it is of this package."""

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        return self.run(rgb)


def open_estimator(name: str = "", device: torch.device = _CPU) -> Estimator:
    """The shipped head, a head's checkpoint, a Hugging Face model or folder, or `precomputed`.

    The last three may follow `metric:` or `inverse:`, to say what their maps are.
    """
    kind, _, rest = name.partition(":")
    inverse = {"metric": False, "inverse": True}.get(kind)
    name = (name if inverse is None else rest.strip()) or SHIPPED
    if name == PRECOMPUTED:
        return Estimator(_no_map, bool(inverse))
    if name != SHIPPED and Path(name).suffix != ".safetensors":
        return _hugging_face(name, inverse, device)
    head = read_checkpoint(name).network()
    if not isinstance(head, Monocular) or inverse:
        raise ModelError(f"{name} is not {'inverse' if inverse else 'a monocular estimator'}")
    return Estimator(head.to(device).metres, head=head)


def _no_map(_rgb: np.ndarray) -> np.ndarray:
    raise InputError(f"monocular is {PRECOMPUTED!r}, but this frame came with no map")


def _hugging_face(name: str, inverse: bool | None, device: torch.device) -> Estimator:
    library = hub.transformers()
    model, report = hub.load(library.AutoModelForDepthEstimation, name, output_loading_info=True)
    # The library leaves what a file lacks at random. DPT's files lack a layer that it never runs.
    if missing := [key for key in report["missing_keys"] if ".0.residual_layer1." not in key]:
        raise ModelError(f"{name} is not a whole depth model: it lacks {min(missing)}")
    processor = hub.load(library.AutoImageProcessor, name)
    model = model.float().eval().to(device)
    if inverse is None:
        stated = getattr(model.config, "depth_estimation_type", None)
        inverse = stated == "relative" if stated else _INVERSE.get(model.config.model_type)
    if inverse is None:
        raise ModelError(
            f"{name} does not say whether it gives metres or inverse depth; "
            f"name it metric:{name} or inverse:{name}"
        )
    # ZoeDepth pads its input, and needs the image's size to undo that.
    sizes = ["target_sizes"] + ["source_sizes"] * (model.config.model_type == "zoedepth")

    @torch.no_grad()
    def run(rgb: np.ndarray) -> np.ndarray:
        inputs = processor(rgb, return_tensors="pt", input_data_format="channels_last")
        (result,) = processor.post_process_depth_estimation(
            model(**inputs.to(device)), **{key: [rgb.shape[:2]] for key in sizes}
        )
        values = result["predicted_depth"].reshape(rgb.shape[:2]).cpu().numpy()
        # The library's cubic resize overshoots at edges, even below zero.
        return np.maximum(values, 0 if inverse else cv2.medianBlur(values, 5).clip(2e-3) / 2)

    return Estimator(run, inverse)
