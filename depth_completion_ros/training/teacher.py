"""DINOv2's view of the training frames, which `realtime` learns to mimic at its 1/16 level."""

import cv2
import numpy as np
import torch
from scipy.ndimage import map_coordinates

from depth_completion_ros.errors import InputError
from depth_completion_ros.networks.monocular.backbone import LAYERS, features
from depth_completion_ros.training.augment import View
from depth_completion_ros.training.recipe import Recipe

BACKBONE, TOKENS = "facebook/dinov2-small", 432
STRIDE_PX = 16
FITTED_FRAMES = 200


class Teacher:
    """Holds the principal components of the later layers' features, for every frame."""

    def __init__(self, recipe: Recipe, taught: list[str], components: int) -> None:
        """`taught` names sources of the recipe that are data sets."""
        sources = [source for source in recipe.sources if source.name in taught]
        if missing := set(taught) - {source.name for source in sources}:
            raise InputError(f"teacher names {', '.join(sorted(missing))}, which is not a source")
        sets = {source.name: recipe.open(source) for source in sources}
        keys = [(s.name, name) for s in sources for name in s.split(sets[s.name].names)[0]]
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

        def look(source: str, name: str) -> tuple[np.ndarray, tuple]:
            rgb = sets[source].read(name).rgb
            tokens = features(BACKBONE, TOKENS, rgb, device).float().cpu().numpy()
            return tokens[..., -2 * tokens.shape[2] // LAYERS :], rgb.shape[:2]

        some = [look(*key)[0][::2, ::3] for key in keys[:: 1 + len(keys) // FITTED_FRAMES]]
        rows = np.concatenate([tokens.reshape(-1, tokens.shape[2]) for tokens in some])
        variances, axes = np.linalg.eigh(np.cov(rows.T))
        variances, axes = variances[-components:], axes[:, -components:]
        # Half whitened, and each with a sign that does not depend on the machine.
        axes *= np.sign(axes[0]) / (variances * variances.mean()) ** 0.25
        self._components, self._maps, mean = components, {}, rows.mean(0)
        for key in keys:
            tokens, shape = look(*key)
            self._maps[key] = ((tokens - mean) @ axes.astype("f4")).transpose(2, 0, 1), shape

    def targets(self, source: str, view: View) -> np.ndarray:
        """Components x rows x columns for a crop; all 0 if it is not of one taught frame."""
        cells = np.array(view.rgb.shape[:2]) // STRIDE_PX
        if (source, view.name) not in self._maps or view.warp is None:
            return np.zeros((self._components, *cells), np.float32)
        planes, shape = self._maps[source, view.name]
        y, x = np.indices(cells) * STRIDE_PX + (STRIDE_PX - 1) / 2
        u, v = np.tensordot(cv2.invertAffineTransform(view.warp), [x, y, np.ones_like(x)], 1)
        at = [(p + 0.5) * planes.shape[1 + k] / shape[k] - 0.5 for k, p in enumerate((v, u))]
        return np.stack([map_coordinates(plane, at, order=1, mode="nearest") for plane in planes])
