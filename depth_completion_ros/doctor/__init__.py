"""What is wrong with a rig, from a recording of it, and the parameters that suit it."""

from depth_completion_ros.doctor.examination import examine
from depth_completion_ros.doctor.report import Report

__all__ = ["Report", "examine"]
