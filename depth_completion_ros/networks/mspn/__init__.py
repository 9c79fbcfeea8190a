"""Masked spatial propagation (Jun et al. 2024): samples refine a monocular estimate."""

from depth_completion_ros.networks.mspn.network import Mspn

__all__ = ["Mspn"]
