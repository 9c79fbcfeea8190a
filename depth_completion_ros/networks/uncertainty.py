"""The expected error of a network that predicts none, from what its input and its output show.

The error, as a fraction of the depth, is the exponential of a weighted sum of cues. Each set of
weights carries its own coefficients, fitted on validation frames.
"""

import cv2
import numpy as np

UNFITTED = (-1.0, 0.2, 0.2, 0.2, 0.1, 0.1, 0.0, 0.0)
"""The coefficients of weights that were never validated: a rough guide."""


def cues(rgb: np.ndarray, sparse: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """8 x H x W float32. None depends on the unit of depth."""
    log_depth, count = np.log(depth), int(np.count_nonzero(sparse))
    spacing = np.sqrt(depth.size / max(count, 1))
    if count:
        gap, label = cv2.distanceTransformWithLabels(
            (sparse == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        apart = np.abs(log_depth - np.log(sparse[sparse > 0])[label - 1])
    else:
        gap, apart = np.full_like(depth, spacing), np.full_like(depth, 0.3)
    window = (2 * int(min(spacing, 200) / 2) + 3,) * 2
    square = np.ones((3, 3), np.uint8)
    step = cv2.morphologyEx(log_depth, cv2.MORPH_GRADIENT, square)
    contrast = cv2.morphologyEx(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, square)
    sizes = (
        np.full_like(depth, np.e),
        step + 0.003,
        np.abs(log_depth - cv2.blur(log_depth, (7, 7))) + 0.001,
        cv2.blur(np.abs(log_depth - cv2.blur(log_depth, window)), window) + 0.001,
        apart + 0.005,
        gap + 1,
        cv2.blur(contrast.astype(np.float32), (5, 5)) / 20 + 0.2,
        cv2.blur(gap, window) + 1,
    )
    return np.log(np.stack(sizes, dtype=np.float32))


def relative_error(cues: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The expected absolute error as a fraction of the depth, for cues along the first axis."""
    return np.exp(np.einsum("c,c...->...", coefficients, cues).clip(-9, 1))


def fit(cues: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The coefficients, from 8 x N cues and the N absolute errors as fractions of the depth.

    They maximise a Poisson likelihood, under which the predicted errors add up to the real ones.
    """
    from scipy.optimize import minimize

    x, prior = cues.astype(float), np.array(UNFITTED)
    errors = np.maximum(errors, 1e-4)

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = np.minimum(weights @ x, 20)
        # The slight pull holds a cue that these frames do not vary at its usual weight.
        pull = 1e-3 * (weights - prior) * (np.arange(len(prior)) > 0)
        value = (np.exp(logs) - errors * logs).sum() / errors.sum() + pull @ (weights - prior) / 2
        return value, x @ (np.exp(logs) - errors) / errors.sum() + pull

    return minimize(cost, prior, jac=True).x.astype(np.float32)
