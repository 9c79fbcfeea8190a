"""The camera that the arriving images belong to."""

import re
from dataclasses import replace

from depth_completion_ros.data import Calibration, CameraInfo
from depth_completion_ros.errors import InputError
from depth_completion_ros.geometry.camera import Camera, counts_offset
from depth_completion_ros.pipeline.monitor import Dropped, Monitor
from depth_completion_ros.pipeline.streams import Shot
from depth_completion_ros.settings import Settings


class Cameras:
    """Keeps the last `CameraInfo`, and makes the choices that no message makes."""

    def __init__(self, calibration: Calibration, settings: Settings, monitor: Monitor) -> None:
        self._calibration = calibration
        self._settings = settings
        self._monitor = monitor
        self._info = calibration.camera
        self._cached: tuple[tuple[CameraInfo, str, str], Camera] | None = None
        if calibration.camera:
            del monitor.silence["camera_info"]

    def add_info(self, info: CameraInfo) -> None:
        """Take a `CameraInfo`, which holds until the next; a calibration file overrides it."""
        self._info = self._calibration.camera or info

    def of(self, shot: Shot) -> Camera:
        """Return the camera of an image, or raise `Dropped`."""
        if (info := self._info) is None:
            raise Dropped("no_camera_info", self._monitor.silence["camera_info"])
        try:
            if not (info.width and info.height):
                height, width = shot.load().rgb.shape[:2]
                info = replace(info, width=width, height=height)
            key = (info, self._settings.camera_frame or shot.frame_id or info.frame_id, shot.topic)
            if self._cached is None or self._cached[0] != key:
                self._cached = (key, self._build(*key))
        except InputError as error:
            raise Dropped("bad_camera", str(error)) from error
        return self._cached[1]

    def _build(self, info: CameraInfo, frame_id: str, topic: str) -> Camera:
        rectified = self._settings.rectified == "true"
        if self._settings.rectified == "auto":
            rectified = bool(re.search(r"(?<![a-z])rect", topic.lower()))
            if any(info.d):
                self._monitor.note(
                    "rectified",
                    f"taking the images on '{topic}' as {'rectified' if rectified else 'raw'}, "
                    f"by that name; if they are not, set rectified: {str(not rectified).lower()}",
                )
        offset = self._settings.stereo_offset == "apply"
        if self._settings.stereo_offset == "auto":
            offset = counts_offset(info, frame_id) and self._calibration.camera_from_lidar is None
            if any(info.p[3:8:4]):
                self._monitor.note(
                    "stereo_offset",
                    f"taking '{frame_id}' as the frame of {'the other' if offset else 'this'} "
                    f"camera of the stereo pair; if it is not, set stereo_offset: "
                    f"{'ignore' if offset else 'apply'}",
                )
        return Camera.from_info(info, frame_id, rectified, offset)
