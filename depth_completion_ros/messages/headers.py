"""Stamps and frame names."""

from typing import Any


def header(msg: Any) -> tuple[int, str]:
    """The stamp of `msg` in nanoseconds, and its frame."""
    stamp = msg.header.stamp
    return stamp.sec * 10**9 + stamp.nanosec, frame_name(msg.header.frame_id)


def frame_name(frame_id: str) -> str:
    """`frame_id` without the leading slash that ROS 1 allowed."""
    return frame_id.lstrip("/")
