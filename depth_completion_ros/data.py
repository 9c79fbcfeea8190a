"""The values that enter and leave the pipeline. Stamps are integer nanoseconds."""

from dataclasses import dataclass, field

import numpy as np

from depth_completion_ros.settings import Settings

MAX_IMAGE_PIXELS = 40_000_000
MAX_CLOUD_POINTS = 20_000_000


@dataclass(frozen=True, eq=False)
class Image:
    """A camera image; `rgb` is H x W x 3 uint8, C-contiguous."""

    stamp_ns: int
    frame_id: str
    rgb: np.ndarray


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points in the frame `frame_id`.

    `xyz` is N x 3 metres, float32 (or float64, for far-off origins), with any strides; it may
    hold NaN, inf and (0, 0, 0), which are ignored. `times_s` is N float32 seconds after
    `stamp_ns` (negative before it), or None where the driver gives none.
    """

    stamp_ns: int
    frame_id: str
    xyz: np.ndarray
    times_s: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class DepthImage:
    """Depth registered to the camera's image: H x W float32 metres; 0, NaN or inf is no sample."""

    stamp_ns: int
    frame_id: str
    depth_m: np.ndarray


@dataclass(frozen=True)
class CameraInfo:
    """The fields of `sensor_msgs/CameraInfo` as sent; matrices are flat, row by row.

    `roi` is (x_offset, y_offset, width, height). A width and height of 0 are unknown.
    """

    width: int
    height: int
    k: tuple[float, ...]
    d: tuple[float, ...] = ()
    distortion_model: str = "plumb_bob"
    r: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
    p: tuple[float, ...] = (0.0,) * 12
    binning: tuple[int, int] = (0, 0)
    roi: tuple[int, int, int, int] = (0, 0, 0, 0)
    frame_id: str = ""


@dataclass(frozen=True, eq=False)
class Pose:
    """`parent_from_child` is 4 x 4 float64. `child` is "" where the message names none."""

    stamp_ns: int
    parent: str
    child: str
    parent_from_child: np.ndarray


@dataclass(frozen=True, eq=False)
class Calibration:
    """What a calibration file holds; any part may be absent.

    The 4 x 4 transforms end in the optical frame of the image as it is published, with any
    stereo baseline or rectifying rotation already in them. `camera_from_body` starts in the
    frame that a pose topic describes, such as Kalibr's IMU. `lidar_frame` is the only cloud
    frame to which `camera_from_lidar` applies; "" is the frame of the first scan.
    """

    camera: CameraInfo | None = None
    camera_from_lidar: np.ndarray | None = None
    camera_from_body: np.ndarray | None = None
    lidar_frame: str = ""


@dataclass(frozen=True, eq=False)
class CompletedFrame:
    """One result. All arrays are H x W and share the rectified geometry of `camera`.

    `depth_m` and `uncertainty_m` are float32 and dense: publish them only where `valid`.
    `sparse_m` is the network's input, float32 with 0 for no sample. `arrival_ns` is when the
    later message of the pair arrived, and `stage_ms` how long each stage took.
    """

    stamp_ns: int
    frame_id: str
    camera: CameraInfo
    rgb: np.ndarray
    sparse_m: np.ndarray
    depth_m: np.ndarray
    uncertainty_m: np.ndarray
    valid: np.ndarray
    settings: Settings = field(default_factory=Settings)
    arrival_ns: int = 0
    stage_ms: dict[str, float] = field(default_factory=dict)
