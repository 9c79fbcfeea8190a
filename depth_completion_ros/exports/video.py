"""The preview as a video."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from depth_completion_ros.data import CompletedFrame
from depth_completion_ros.errors import DepthCompletionError
from depth_completion_ros.exports.files import check_room, claim_file
from depth_completion_ros.pictures import overlay, preview

# What OpenCV's wheels can encode; they have no H.264.
CODECS = {".mp4": "mp4v", ".avi": "MJPG"}
_FRAMES_FOR_RATE = 5
_MAX_WIDTH = 1920


class Video:
    """The samples over the image, and below or beside that the dense depth."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        claim_file(path, overwrite, list(CODECS))
        self._path = path
        self._writer: Any = None
        self._size: tuple[int, int] | None = None
        self._waiting: list[tuple[int, np.ndarray]] = []

    def __call__(self, frame: CompletedFrame) -> None:
        """Append one frame."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        # The index comes last, so there must be room for it after the other outputs' next frame.
        check_room(self._path, 40 * frame.valid.size)
        panels = overlay(frame.rgb, frame.sparse_m), preview(frame.rgb, frame.depth_m, frame.valid)
        picture = np.concatenate(panels, 0 if frame.rgb.shape[1] > 1.5 * len(frame.rgb) else 1)
        if self._size is None:
            height, width = np.array(picture.shape[:2]) * min(1, _MAX_WIDTH / picture.shape[1])
            self._size = int(width) // 2 * 2, int(height) // 2 * 2
        picture = cv2.cvtColor(cv2.resize(picture, self._size), cv2.COLOR_RGB2BGR)
        self._waiting.append((frame.stamp_ns, picture))
        if self._writer or len(self._waiting) == _FRAMES_FOR_RATE:
            self._drain()

    def close(self) -> None:
        """Finish the file, after an error too."""
        if self._waiting:
            self._drain()
        if self._writer:
            self._writer.release()

    def _drain(self) -> None:
        waiting, self._waiting = self._waiting, []
        if self._writer is None:
            gaps_ns = np.diff([stamp_ns for stamp_ns, _ in waiting])
            rate = 1e9 / np.median(gaps_ns[gaps_ns > 0]) if (gaps_ns > 0).any() else 10
            codec = cv2.VideoWriter_fourcc(*CODECS[self._path.suffix.lower()])
            rate = round(float(np.clip(rate, 1, 240)), 1)
            self._writer = cv2.VideoWriter(str(self._path.resolve()), codec, rate, self._size)
            if not self._writer.isOpened():
                raise DepthCompletionError(
                    f"cannot write {self._path}: the folder is read-only, or this OpenCV lacks "
                    "the codec (.avi needs none)"
                )
        for _, picture in waiting:
            self._writer.write(picture)
