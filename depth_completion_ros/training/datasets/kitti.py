"""KITTI's depth completion benchmark (Uhrig et al. 2017)."""

from pathlib import Path

import numpy as np

from depth_completion_ros.calibration import load_calibration
from depth_completion_ros.errors import InputError
from depth_completion_ros.training.folders import Frame, read_matrix, read_rgb, read_units

UNITS_PER_METRE = 256
_CALIBRATION = "calib_cam_to_cam.txt"


def drives(path: Path) -> list[Path]:
    """The drives of `train` or `val`, or the one drive at `path`."""
    return sorted(f.parent for level in ("", "*/") for f in path.glob(f"{level}proj_depth"))


class Selection:
    """`val_selection_cropped`, or `test_depth_completion_anonymous`, which has no truth."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.names = sorted(file.stem for file in path.glob("image/[!.]*.png"))
        if not self.names:
            raise InputError(f"{path} has velodyne_raw/; expected PNGs in image/ beside it")

    def read(self, name: str) -> Frame:
        """Load one frame."""
        scan, truth = (
            self.path / kind / f"{name.replace('_sync_image_', f'_sync_{kind}_')}.png"
            for kind in ("velodyne_raw", "groundtruth_depth")
        )
        K = read_matrix(self.path / "intrinsics" / f"{name}.txt")
        return _frame(self.path / "image" / f"{name}.png", K, truth, scan)


class Drives:
    """`train` or `val`, uncropped. Their images and intrinsics are those of the raw data."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.names: list[str] = []
        self._cameras: dict[str, tuple[Path, Path, np.ndarray]] = {}
        for drive in drives(path.resolve()):
            scans = sorted(drive.glob("proj_depth/velodyne_raw/image_0[23]/[!.]*.png"))
            if not scans:
                raise InputError(
                    f"expected PNGs in {drive}/proj_depth/velodyne_raw/image_02; unpack "
                    "data_depth_velodyne.zip into the same folder as data_depth_annotated.zip"
                )
            self.names += [f"{drive.name}/{scan.parent.name}/{scan.stem}" for scan in scans]
            raw = _raw_drive(drive)
            for camera in {scan.parent.name for scan in scans}:
                beside = raw if (raw / _CALIBRATION).exists() else raw.parent
                info = load_calibration(beside / _CALIBRATION, camera).camera
                assert info
                self._cameras[f"{drive.name}/{camera}"] = drive, raw, np.reshape(info.k, (3, 3))

    def read(self, name: str) -> Frame:
        """Load one frame."""
        drive_name, camera, number = name.split("/")
        drive, raw, K = self._cameras[f"{drive_name}/{camera}"]
        truth, scan = (
            drive / "proj_depth" / kind / camera / f"{number}.png"
            for kind in ("groundtruth", "velodyne_raw")
        )
        return _frame(raw / camera / "data" / f"{number}.png", K, truth, scan)


def _raw_drive(drive: Path) -> Path:
    base, tail = drive.parent.parent, f"{drive.name[:10]}/{drive.name}"
    for folder in (drive, base / tail, *(beside / tail for beside in sorted(base.iterdir()))):
        if any(folder.glob("image_0[23]/data")):
            return folder
    raise InputError(
        f"the images of {drive.name} come from KITTI's raw data: expected image_02/data in "
        f"{base / tail}, in {base}/ANY_FOLDER/{tail}, or in {drive}"
    )


def _frame(image: Path, K: np.ndarray, truth: Path, scan: Path) -> Frame:
    rgb = read_rgb(image)

    def metres(file: Path) -> np.ndarray:
        return read_units(file, rgb.shape[:2]) / np.float32(UNITS_PER_METRE)

    return Frame(rgb, K, metres(truth) if truth.parent.is_dir() else None, metres(scan))
