"""Depth from one image alone, and its alignment to samples."""

from depth_completion_ros.networks.monocular.estimators import Estimator, open_estimator
from depth_completion_ros.networks.monocular.head import Monocular

__all__ = ["Estimator", "Monocular", "open_estimator"]
