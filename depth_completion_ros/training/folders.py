"""Frame folders: `rgb/`, `depth/` and `lidar/` images of the same names, and `dataset.yaml`."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import yaml

from depth_completion_ros.errors import InputError


@dataclass(frozen=True)
class Frame:
    """One rectified view. Depth images are H x W float32 metres, with 0 where there is none."""

    rgb: np.ndarray
    K: np.ndarray
    depth: np.ndarray | None = None
    """The truth; infinity is sky."""
    lidar: np.ndarray | None = None
    """A projected scan, see-through points included."""
    sensor: np.ndarray | None = None
    """A depth camera's image with its holes, where the truth has another source."""


class FrameFolder:
    """The frames of a folder, in the order of their names."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._images = {file.stem: file for file in sorted(path.glob("rgb/[!.]*.*"))}
        self.names = list(self._images)
        description = path / "dataset.yaml"
        if not self.names or not description.is_file():
            raise InputError(
                f"{path} is not a frame folder: expected dataset.yaml, images in rgb/, and "
                "16-bit PNGs of the same names in depth/ or lidar/"
            )
        try:
            fields = yaml.safe_load(description.read_bytes())
            self._scale = float(fields["depth_scale"])
            self._matrix = None
            if "intrinsics" in fields:
                fx, fy, cx, cy = map(float, fields["intrinsics"])
                self._matrix = camera_matrix(fx, fy, cx, cy)
            if not 0 < self._scale < np.inf:
                raise ValueError(f"depth_scale is {self._scale}")
        except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{description} must give depth_scale (units a metre), and may give "
                f"intrinsics: [fx, fy, cx, cy]: {error}"
            ) from error

    def read(self, name: str) -> Frame:
        """Load one frame."""
        rgb = read_rgb(self._images[name])
        depth, lidar = (self._depth(kind, name, rgb.shape[:2]) for kind in ("depth", "lidar"))
        if depth is None and lidar is None:
            raise InputError(f"{self.path} has {name}.png in neither depth/ nor lidar/")
        return Frame(rgb, self._intrinsics(name), depth, lidar)

    def _intrinsics(self, name: str) -> np.ndarray:
        if self._matrix is not None:
            return self._matrix
        try:
            return read_matrix(self.path / "intrinsics" / f"{name}.txt")
        except InputError as error:
            raise InputError(f"dataset.yaml gives no intrinsics, so {error}") from error

    def _depth(self, kind: str, name: str, shape: tuple) -> np.ndarray | None:
        file = self.path / kind / f"{name}.png"
        return read_units(file, shape) / np.float32(self._scale) if file.exists() else None


def write_frame(path: Path, name: str, frame: Frame) -> None:
    """Add a frame to the folder at `path`, at 256 units a metre."""
    for kind in ("rgb", "depth", "lidar", "intrinsics"):
        (path / kind).mkdir(parents=True, exist_ok=True)
    (path / "dataset.yaml").write_text("depth_scale: 256\n")
    np.savetxt(path / "intrinsics" / f"{name}.txt", frame.K)
    images = {f"rgb/{name}.jpg": frame.rgb[..., ::-1]}
    for kind, metres in (("depth", frame.depth), ("lidar", frame.lidar)):
        if metres is not None:
            units = np.where(metres < 255, np.rint(metres * 256), 0)
            images[f"{kind}/{name}.png"] = units.astype(np.uint16)
    for file, image in images.items():
        (path / file).write_bytes(cv2.imencode(Path(file).suffix, image)[1])


def camera_matrix(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    """K, 3 x 3."""
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


def read_rgb(file: Path) -> np.ndarray:
    """H x W x 3 uint8."""
    return cv2.cvtColor(_image(file, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)


def read_units(file: Path, shape: tuple | None) -> np.ndarray:
    """A 16-bit depth image as it is stored; a `shape` of None takes any size."""
    units = _image(file, cv2.IMREAD_UNCHANGED)
    shape = shape or units.shape[:2]
    if units.dtype != np.uint16 or units.shape != shape:
        raise InputError(f"{file} must be uint16 {shape}, not {units.dtype} {units.shape}")
    return units


def read_matrix(file: Path) -> np.ndarray:
    """K from nine numbers, row by row."""
    try:
        return np.loadtxt(file, encoding="utf-8-sig").reshape(3, 3)
    except (OSError, ValueError) as error:
        raise InputError(f"{file} must hold a 3 x 3 matrix: {error}") from error


def _image(file: Path, mode: int) -> np.ndarray:
    if not file.is_file():
        raise InputError(f"{file} is missing")
    image = cv2.imread(str(file), mode)
    if image is None:
        raise InputError(f"{file} is damaged, or not an image")
    return image
