"""A street of boxes, ray-cast in closed form for any camera and LiDAR. x is ahead and z is up."""

import numpy as np
from scipy.spatial.transform import Rotation

from depth_completion_ros.data import CameraInfo, Cloud, Image, Pose
from depth_completion_ros.pipeline import Pipeline
from depth_completion_ros.settings import Settings

MS = 1_000_000
T0 = 1_700_000_000_000 * MS

GROUND = ((-60, -60, -1), (90, 60, 0))
WALLS = [((-60, 7, 0), (90, 8, 30)), ((-60, -8, 0), (90, -7, 30)), ((30, -60, 0), (31, 60, 30))]
VAN = ((7, 0.8, 0), (9, 2.8, 1.5))
POLE = ((6, -1.55, 0), (6.06, -1.49, 5))
EMPTY_STREET = [GROUND, *WALLS]
STREET = [*EMPTY_STREET, VAN, POLE]


def transform(xyz=(0, 0, 0), yaw=0.0, pitch=0.0, roll=0.0):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("ZYX", (yaw, pitch, roll), degrees=True).as_matrix()
    matrix[:3, 3] = xyz
    return matrix


def apply(matrix, xyz):
    return xyz @ matrix[:3, :3].T + matrix[:3, 3]


OPTICAL = transform(yaw=-90, roll=-90)
BASE_FROM_CAMERA = transform((0.2, 0.0, 1.2)) @ OPTICAL
BASE_FROM_LIDAR = transform((0.0, 0.05, 1.4))
CAMERA_FROM_LIDAR = np.linalg.inv(BASE_FROM_CAMERA) @ BASE_FROM_LIDAR


def pinhole(width=320, height=200, focal=260.0, **fields):
    k = (focal, 0.0, width / 2 - 0.3, 0.0, focal * 1.01, height / 2 + 0.4, 0.0, 0.0, 1.0)
    return CameraInfo(width, height, k, **fields)


INFO = pinhole()


def cast(origins, directions, boxes):
    """The multiple of each direction at which it first hits a box; inf for none."""
    nearest = np.full(directions.shape[:-1], np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        for low, high in boxes:
            one, other = (low - origins) / directions, (high - origins) / directions
            enter, leave = np.minimum(one, other).max(-1), np.maximum(one, other).min(-1)
            nearest = np.where((enter > 0) & (enter <= leave), np.fmin(nearest, enter), nearest)
    return nearest


def rays(info):
    v, u = np.mgrid[: info.height, : info.width]
    return np.dstack([(u - info.k[2]) / info.k[0], (v - info.k[5]) / info.k[4], np.ones(u.shape)])


def true_depth(info=INFO, world_from_camera=BASE_FROM_CAMERA, boxes=STREET):
    return cast(world_from_camera[:3, 3], rays(info) @ world_from_camera[:3, :3].T, boxes)


def picture(depth):
    shade = 255 * np.exp(-depth / 15)
    return np.dstack([shade, 0.7 * shade + 20, 120 - 0.3 * shade]).astype(np.uint8)


DEPTH = true_depth()
RGB = picture(DEPTH)


def beams(count=32, columns=400, half_fan=50):
    """Unit directions, column by column from left to right."""
    azimuth, elevation = np.radians(
        np.meshgrid(np.linspace(half_fan, -half_fan, columns), np.linspace(-18, 12, count))
    ).transpose(0, 2, 1)
    flat = np.cos(elevation)
    return np.dstack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)]).reshape(
        -1, 3
    )


def scan(world_from_lidar=BASE_FROM_LIDAR, boxes=STREET, directions=None):
    """Points in the LiDAR's frame; `world_from_lidar` is one pose, or one for each direction."""
    directions = beams() if directions is None else directions
    in_world = (world_from_lidar[..., :3, :3] @ directions[..., None])[..., 0]
    with np.errstate(invalid="ignore"):
        return directions * cast(world_from_lidar[..., :3, 3], in_world, boxes)[:, None]


SCAN = scan().astype(np.float32)


def wrong(sparse, depth, tolerance=0.03):
    """The samples that no true depth within a pixel of them explains."""
    padded = np.pad(depth, 1, mode="edge")
    around = np.lib.stride_tricks.sliding_window_view(padded, (3, 3))
    low, high = around.min(axis=(2, 3)), around.max(axis=(2, 3))
    return (sparse > 0) & ((sparse < low * (1 - tolerance)) | (sparse > high * (1 + tolerance)))


class Robot:
    """A `Pipeline` with the street's sensors. Times are milliseconds after `T0`."""

    def __init__(self, info=INFO, mounted=True, completer=None, **settings):
        self.log = []
        self.frames = []
        self.pipeline = Pipeline(
            Settings(**{"model": "nearest", **settings}),
            completer,
            lambda _, text: self.log.append(text),
        )
        self.drops = self.pipeline.monitor.drops
        if info:
            self.pipeline.add_camera_info(info)
        if mounted:
            self.mount()

    def mount(self, camera=BASE_FROM_CAMERA, lidar=BASE_FROM_LIDAR):
        self.pipeline.tf.add(Pose(0, "base_link", "camera", camera), static=True)
        self.pipeline.tf.add(Pose(0, "base_link", "lidar", lidar), static=True)

    def odometry(self, trajectory, start, end, parent="odom"):
        for ms in range(start, end + 1, 10):
            self.pipeline.tf.add(Pose(T0 + ms * MS, parent, "base_link", trajectory(ms)))

    def image(self, ms, arrival=None, rgb=RGB, frame="camera", topic="/camera/image_raw"):
        arrival = ms if arrival is None else arrival
        self.pipeline.add_image(Image(T0 + ms * MS, frame, rgb), arrival * MS, topic)
        self.wait(arrival)

    def cloud(self, ms, arrival=None, xyz=SCAN, times=None, frame="lidar", **source):
        arrival = ms if arrival is None else arrival
        self.pipeline.add_points(Cloud(T0 + ms * MS, frame, xyz, times), arrival * MS, **source)
        self.wait(arrival)

    def pair(self, ms, arrival=None, xyz=SCAN, **image):
        self.image(ms, arrival, **image)
        self.cloud(ms, arrival, xyz)

    def wait(self, until):
        self.frames += self.pipeline.frames(until * MS)

    @property
    def stamps(self):
        return [(frame.stamp_ns - T0) // MS for frame in self.frames]

    @property
    def sparse(self):
        return self.frames[-1].sparse_m

    def says(self, text):
        return any(text in line for line in self.log + self.pipeline.monitor.explain())
