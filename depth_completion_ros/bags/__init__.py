"""Recordings: ROS bags and data sets in, ROS 2 bags out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from depth_completion_ros.bags import kitti, tum
from depth_completion_ros.bags.excerpt import Excerpt
from depth_completion_ros.bags.reader import open_bag
from depth_completion_ros.bags.recording import Message, Recording, Topic
from depth_completion_ros.bags.replay import completed_frames, ready_jobs, write_completed
from depth_completion_ros.bags.topics import find_topics
from depth_completion_ros.bags.writer import BagWriter, check_apart, create_bag
from depth_completion_ros.errors import InputError

__all__ = [
    "BagWriter",
    "Excerpt",
    "Message",
    "Recording",
    "Topic",
    "check_apart",
    "completed_frames",
    "create_bag",
    "find_topics",
    "open_data_set",
    "open_recording",
    "ready_jobs",
    "write_completed",
]


def open_data_set(
    path: Path,
    camera: str = "",
    keypoints: int = 0,
    intrinsics: tuple[float, float, float, float] | None = None,
) -> Recording:
    """A KITTI raw drive, seen by `camera`, or a TUM RGB-D sequence, as the topics of a robot."""
    if kitti.is_drive(path):
        if keypoints or intrinsics:
            raise InputError("keypoints and intrinsics apply to TUM sequences, not KITTI drives")
        return kitti.Drive(path, camera)
    if tum.is_sequence(path):
        return tum.Sequence(path, keypoints, intrinsics)
    raise InputError(
        f"{path} is neither a KITTI raw drive (a folder with velodyne_points/) "
        "nor a TUM sequence (a folder with rgb.txt)"
    )


@contextmanager
def open_recording(path: Path, camera: str = "") -> Iterator[Recording]:
    """A ROS 2 bag, a ROS 1 bag or a data set."""
    if kitti.is_drive(path) or tum.is_sequence(path):
        yield open_data_set(path, camera)
    else:
        with open_bag(path) as bag:
            yield bag
