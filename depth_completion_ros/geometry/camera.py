"""From a `CameraInfo` to one rectified pinhole camera."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from depth_completion_ros.data import MAX_IMAGE_PIXELS, CameraInfo
from depth_completion_ros.errors import InputError

# REP 103: a body has x forward and z up, an optical frame z forward and y down.
OPTICAL_FROM_BODY = np.array([[0.0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
_ROTATIONS = {1: cv2.ROTATE_90_CLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_COUNTERCLOCKWISE}
_FISHEYE = ("equidistant", "fisheye")
_COEFFICIENTS = {
    "plumb_bob": (4, 5, 8),
    "rational_polynomial": (8, 12, 14),
    **dict.fromkeys(_FISHEYE, (4,)),
}


@dataclass(frozen=True, eq=False)
class Lens:
    """The distortion of a raw image, whose own intrinsics are `matrix`."""

    matrix: np.ndarray
    coefficients: np.ndarray
    fisheye: bool

    def source_pixels(self, pinhole: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Return the raw (u, v) of each pixel of a pinhole camera, H x W x 2; -1 if it has none."""
        model = cv2.fisheye if self.fisheye else cv2
        u, v = model.initUndistortRectifyMap(
            self.matrix, self.coefficients, np.eye(3), pinhole, size, cv2.CV_32FC1
        )
        x = (np.arange(size[0]) - pinhole[0, 2]) / pinhole[0, 0]
        y = (np.arange(size[1]) - pinhole[1, 2]) / pinhole[1, 1]
        pixels = np.dstack([u, v])
        pixels[np.hypot(x, y[:, None]) > self._fold_radius()] = -1
        return pixels

    def undistort(self, pixels: np.ndarray, pinhole: np.ndarray) -> np.ndarray:
        """Return where raw pixels, N x 1 x 2, lie in a pinhole camera."""
        if self.fisheye:
            return cv2.fisheye.undistortPoints(pixels, self.matrix, self.coefficients, P=pinhole)
        iterate = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # merged in OpenCV 5
        until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 0.01)
        return iterate(pixels, self.matrix, self.coefficients, R=None, P=pinhole, criteria=until)

    def _fold_radius(self) -> float:
        """The radius, at z = 1, past which the polynomial folds rays back into the image."""
        radius = np.tan(np.linspace(0, 1.55, 2000))
        rays = np.stack([radius, np.zeros_like(radius), np.ones_like(radius)], axis=1)[:, None]
        model = cv2.fisheye if self.fisheye else cv2
        pixels, _ = model.projectPoints(
            rays, np.zeros(3), np.zeros(3), self.matrix, self.coefficients
        )
        folded = np.flatnonzero(np.diff(pixels[:, 0, 0]) <= 0)
        return float(radius[folded[0]]) if len(folded) else np.inf


@dataclass(frozen=True, eq=False)
class Camera:
    """The rectified geometry of the output, and the way to it from the images that arrive.

    The axes are those of the arriving image, so `R` is never applied: a rectified image has it
    already, and a raw one is only undistorted. `offset_m`, added to a point in `frame_id`,
    gives that point in this camera; it is zero but for the second camera of a stereo pair.
    """

    width: int
    height: int
    matrix: np.ndarray
    offset_m: np.ndarray
    lens: Lens | None
    frame_id: str

    @classmethod
    def from_info(
        cls, info: CameraInfo, frame_id: str, rectified: bool, apply_offset: bool = False
    ) -> "Camera":
        """Interpret `info` for raw or rectified images, or raise `InputError`."""
        if (len(info.k), len(info.p)) != (9, 12):
            raise InputError("camera_info needs 9 values in K and 12 in P")
        if not np.isfinite([*info.k, *info.p, *info.d]).all():
            raise InputError("camera_info holds NaN or infinity; calibrate the camera")
        x_offset, y_offset, width, height = info.roi
        bin_x, bin_y = (max(factor, 1) for factor in info.binning)
        width, height = (width or info.width) // bin_x, (height or info.height) // bin_y
        if not 0 < width * height <= MAX_IMAGE_PIXELS:
            raise InputError(
                f"camera_info is for {width}x{height} images; "
                f"the limit is 1 to {MAX_IMAGE_PIXELS:,} pixels"
            )
        crop = np.diag([1 / bin_x, 1 / bin_y, 1]) @ [
            [1, 0, -x_offset],
            [0, 1, -y_offset],
            [0, 0, 1],
        ]
        k, p = crop @ np.reshape(info.k, (3, 3)), crop @ np.reshape(info.p, (3, 4))
        has_k, has_p = (min(m[0, 0], m[1, 1]) > 0 for m in (k, p))
        if not (has_k or (rectified and has_p)):
            raise InputError(
                "the camera is not calibrated (the focal length in camera_info is not positive); "
                "calibrate it, or set calibration_file"
            )
        lens = None if rectified else _lens(info, k)
        matrix = p[:, :3] if has_p and (rectified or lens) else k
        matrix = np.array([[matrix[0, 0], 0, matrix[0, 2]], [0, *matrix[1, 1:]], [0, 0, 1]])
        offset = np.zeros(3)
        if apply_offset and has_p:
            offset[:2] = p[0, 3] / p[0, 0], p[1, 3] / p[1, 1]
        return cls(width, height, matrix, offset, lens, frame_id)

    @cached_property
    def info(self) -> CameraInfo:
        """The `CameraInfo` of the output."""
        p = np.column_stack([self.matrix, self.matrix @ self.offset_m])
        return CameraInfo(
            self.width,
            self.height,
            k=tuple(self.matrix.ravel().tolist()),
            d=(0.0,) * 5,
            p=tuple(p.ravel().tolist()),
            frame_id=self.frame_id,
        )

    @cached_property
    def seen(self) -> np.ndarray:
        """H x W bool: the rectified pixels that the arriving image covers."""
        return self.rectify(np.full((self.height, self.width), 255, np.uint8)) == 255

    def rectify(self, image: np.ndarray, name: str = "the image") -> np.ndarray:
        """Return an image of the arriving size in the rectified geometry."""
        height, width = image.shape[:2]
        if (width, height) != (self.width, self.height):
            raise InputError(
                f"{name} is {width}x{height} but the camera's calibration is for "
                f"{self.width}x{self.height}; the two must be of the same size"
            )
        return image if self.lens is None else cv2.remap(image, *self._maps, cv2.INTER_LINEAR)

    def lift(self, depth_m: np.ndarray) -> np.ndarray:
        """Return the samples of a depth image as N x 3 points in `frame_id`.

        The depth image has the geometry of the arriving images, at any scale.
        """
        height, width = depth_m.shape
        if not depth_m.size or abs(height * self.width / width - self.height) > 1:
            raise InputError(
                f"the depth image is {width}x{height}, not the shape of the camera's "
                f"{self.width}x{self.height}; register it to the camera, or send a cloud"
            )
        rows, columns = np.nonzero(np.isfinite(depth_m) & (depth_m > 0))
        pixels = (np.column_stack([columns, rows]) + 0.5) * (self.width / width) - 0.5
        if self.lens is not None and len(pixels):
            pixels = self._undistorted(self.lens, pixels)
        rays = (pixels - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        z = depth_m[rows, columns][:, None]
        return (np.hstack([rays * z, z]) - self.offset_m).astype(np.float32)

    def _undistorted(self, lens: Lens, raw: np.ndarray) -> np.ndarray:
        pixels = lens.undistort(raw[:, None], self.matrix)[:, 0]
        # The iteration returns something even for pixels that no ray reaches: check the way back.
        columns, rows = (
            np.clip(np.nan_to_num(pixels).round(), 0, (self.width - 1, self.height - 1))
            .astype(int)
            .T
        )
        reach = 2 + lens.matrix[0, 0] / self.matrix[0, 0]
        pixels[np.abs(self._maps[0][rows, columns] - raw).max(axis=1) > reach] = np.nan
        return pixels

    @cached_property
    def _maps(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.lens is not None
        pixels = self.lens.source_pixels(self.matrix, (self.width, self.height))
        whole, fraction = cv2.convertMaps(pixels[..., 0], pixels[..., 1], cv2.CV_16SC2)
        return whole, fraction


def _lens(info: CameraInfo, matrix: np.ndarray) -> Lens | None:
    model, fisheye = info.distortion_model, info.distortion_model in _FISHEYE
    if not (any(info.d) or (fisheye and info.d)):  # a fisheye with zeros is still no pinhole
        return None
    if model not in _COEFFICIENTS:
        raise InputError(
            f"the distortion model {model!r} is not plumb_bob, rational_polynomial or "
            "equidistant; rectify the images first and set rectified: true"
        )
    coefficients = info.d[:4] if fisheye and not any(info.d[4:]) else info.d
    if len(coefficients) not in _COEFFICIENTS[model]:
        counts = " or ".join(map(str, _COEFFICIENTS[model]))
        raise InputError(f"{model} takes {counts} coefficients; camera_info has {len(info.d)}")
    return Lens(matrix, np.array(coefficients, float), fisheye)


def counts_offset(info: CameraInfo, frame_id: str) -> bool:
    """Whether images in `frame_id` still need the baseline in P.

    P takes points in the first camera's frame. Drivers that give the second camera a frame of
    its own show it by another frame in the image than in the info, or by the frame's name.
    """
    if len(info.p) != 12 or info.frame_id not in ("", frame_id):
        return False
    return ("right" if info.p[3] < 0 else "left") not in frame_id.lower()


def turn(image: np.ndarray, turns: int) -> np.ndarray:
    """Return `image` after `turns` clockwise quarter turns."""
    return cv2.rotate(image, _ROTATIONS[turns % 4]) if turns % 4 else image


def turn_matrix(matrix: np.ndarray, width: int, height: int, turns: int) -> np.ndarray:
    """Return the intrinsics of a `width` x `height` image after `turns` clockwise quarter turns."""
    for _ in range(turns):
        (fx, _, cx), (_, fy, cy) = matrix[:2]
        matrix = np.array([[fy, 0, height - 1 - cy], [0, fx, cx], [0, 0, 1]])
        width, height = height, width
    return matrix
