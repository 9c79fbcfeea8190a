"""Stamped images, clouds and poses in, completed frames out; without ROS."""

from depth_completion_ros.pipeline.core import Job, Pipeline
from depth_completion_ros.pipeline.router import Router

__all__ = ["Job", "Pipeline", "Router"]
