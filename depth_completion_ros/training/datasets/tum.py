"""A sequence of TUM RGB-D (Sturm et al. 2012) as frames. `bags.tum` reads its files."""

from pathlib import Path

import numpy as np

from depth_completion_ros.errors import InputError
from depth_completion_ros.training.folders import Frame

_SAME_FRAME_NS = 20_000_000


class Sequence:
    """Each image that has a depth image within 20 ms, named by its stamp."""

    def __init__(self, path: Path) -> None:
        from depth_completion_ros.bags import data_sets, tum

        self.path = path
        if not (path / "depth.txt").is_file():
            raise InputError(f"{path} has rgb.txt; expected depth.txt beside it")
        recording = tum.Sequence(path)
        images, depths, cameras = (
            list(recording.messages({topic.name}))
            for topic in (data_sets.IMAGE, tum.DEPTH, data_sets.CAMERA_INFO)
        )
        self._K = np.reshape(cameras[0].load().k, (3, 3))
        self._pairs = {}
        stamps = np.array([depth.arrival_ns for depth in depths])
        for image in images:
            depth = depths[np.abs(stamps - image.arrival_ns).argmin()]
            if abs(depth.arrival_ns - image.arrival_ns) <= _SAME_FRAME_NS:
                seconds, microseconds = divmod(image.arrival_ns // 1000, 10**6)
                self._pairs[f"{seconds}.{microseconds:06d}"] = image, depth
        self.names = list(self._pairs)
        if not self.names:
            raise InputError(f"no image of {path} has a depth image within 20 ms")

    def read(self, name: str) -> Frame:
        """Load one frame."""
        from depth_completion_ros.messages.images import decode_depth, decode_image

        image, depth = self._pairs[name]
        rgb = decode_image(image.load(), image.topic.msgtype).rgb
        metres = np.nan_to_num(decode_depth(depth.load(), depth.topic.msgtype).depth_m)
        if metres.shape != rgb.shape[:2]:
            raise InputError(f"the image {name} of {self.path} and its depth differ in size")
        return Frame(rgb, self._K, metres)
