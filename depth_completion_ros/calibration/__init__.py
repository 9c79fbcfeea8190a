"""Calibration files: ROS camera YAML, Kalibr, KITTI and our own, told apart by their content."""

from pathlib import Path

from depth_completion_ros.calibration import kitti, own
from depth_completion_ros.calibration.cameras import is_kalibr, kalibr, ros_camera
from depth_completion_ros.calibration.own import save_calibration
from depth_completion_ros.calibration.values import parse_yaml, read_text
from depth_completion_ros.data import Calibration
from depth_completion_ros.errors import InputError

__all__ = ["load_calibration", "save_calibration"]


def load_calibration(path: str | Path, camera: str = "") -> Calibration:
    """Read a calibration file, or KITTI's folder of them. `camera` picks one of several."""
    path = Path(path).expanduser()
    try:
        if path.is_dir() or kitti.is_kitti(text := read_text(path)):
            return kitti.load(path, camera)
        document = parse_yaml(text)
        if document.keys() & own.KEYS:
            return own.load(document)
        if is_kalibr(document):
            return kalibr(document, camera)
        return Calibration(camera=ros_camera(document))
    except InputError as error:
        raise InputError(f"calibration file {path}: {error}") from None
