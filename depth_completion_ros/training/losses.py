"""What the `realtime` network is trained to minimise."""

import torch
from torch import Tensor
from torch.nn import functional

from depth_completion_ros.networks.realtime import Prediction


def loss(prediction: Prediction, truth: Tensor, unit: Tensor) -> Tensor:
    """The mean over a batch.

    `truth` is as `Prediction.depth`, with 0 for unknown and infinity for sky. `unit` is the mean
    depth of each crop's whole frame, which its errors are measured against.
    """
    sky = truth.isinf()
    known = ((truth > 0) & ~sky).float()
    truth = truth.masked_fill(known == 0, 1)
    count = known.sum((1, 2, 3)).clamp(min=100)

    def mean(values: Tensor) -> Tensor:
        return (values * known).sum((1, 2, 3)) / count

    # The root keeps crops with a handful of samples, and large errors, from ruling the batch.
    error = (prediction.depth - truth).abs()
    log_truth = truth.log()
    accuracy = (mean(error * error) + 1e-8).sqrt() / unit + 0.4 * mean(error) / unit
    accuracy = accuracy + 0.3 * mean((prediction.depth.log() - log_truth).abs())
    total = (accuracy + 0.01).sqrt().mean()

    # A Laplace likelihood is least where its scale is the expected absolute error.
    ratio = (error / prediction.depth).detach() / prediction.error
    tamed = torch.where(ratio < 50, ratio, 50 + 50 * (ratio.clamp(min=50) / 50).log())
    total = total + 0.02 * mean(tamed + prediction.error.log()).mean()

    # A cell with any sky in it counts as sky.
    is_sky, seen = sky.any(1, keepdim=True).float(), known.mean(1, keepdim=True)
    labelled = torch.maximum(is_sky, seen.ceil())
    total = total + 0.1 * functional.binary_cross_entropy_with_logits(
        prediction.sky, is_sky.clamp(0.003, 0.997), labelled
    )
    return total
