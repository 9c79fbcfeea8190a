"""A short drive between coloured boxes, as a bag's entries, with any fault planted."""

from dataclasses import replace
from functools import cache

import numpy as np
import scene
from recordings import BUILD
from scene import BASE_FROM_CAMERA, BASE_FROM_LIDAR, INFO, MS, T0, transform

from depth_completion_ros.data import Pose

FRAMES = 12


def _boxes():
    rng = np.random.default_rng(0)
    for ahead in np.linspace(9, 20, 9):
        low = np.array([ahead, rng.uniform(-6, 5), rng.choice([0, 0, 1.8])])
        yield low, low + rng.uniform((0.3, 0.4, 0.8), (1, 1.3, 2))


BOXES = [*scene.EMPTY_STREET, *_boxes()]


def pose(index):
    """At 5 m/s, and weaving."""
    return transform((0.5 * index, 0, 0), yaw=8 * np.sin(index / 3))


@cache
def seen(index):
    """The image, with a colour for each box and some noise, and the scan."""
    world_from_camera = pose(index) @ BASE_FROM_CAMERA
    which = np.argmin([scene.true_depth(INFO, world_from_camera, [box]) for box in BOXES], axis=0)
    colours = np.random.default_rng(1).integers(20, 235, (len(BOXES), 3))
    noise = np.random.default_rng(index).integers(-8, 9, (*which.shape, 3))
    xyz = scene.scan(pose(index) @ BASE_FROM_LIDAR, BOXES)
    return (colours[which] + noise).astype(np.uint8), xyz[np.isfinite(xyz).all(axis=1)]


def drive(
    camera=BASE_FROM_CAMERA,
    info=INFO,
    ahead_ms=0,
    late_ms=0,
    world="odom",
    moving=True,
    static=(),
    frames=FRAMES,
):
    """The clouds are stamped `ahead_ms` and arrive `late_ms` after they were measured."""
    mounts = [
        Pose(0, "base_link", "camera", camera),
        Pose(0, "base_link", "lidar", BASE_FROM_LIDAR),
        *static,
    ]
    entries = [("/tf_static", T0 - MS, BUILD.transforms(mounts))]
    for index in range(frames):
        stamp, place = T0 + index * 100 * MS, index * moving
        rgb, xyz = seen(place)
        odometry = Pose(stamp, world, "base_link", pose(place))
        entries += [
            ("/tf", stamp, BUILD.transforms([odometry])),
            ("/front/camera_info", stamp, BUILD.camera_info(stamp, "camera", info)),
            ("/front/image_raw", stamp + 1, BUILD.image(stamp, "camera", rgb, "rgb8")),
            ("/points", stamp + 2 + late_ms * MS, BUILD.cloud(stamp + ahead_ms * MS, "lidar", xyz)),
        ]
    return entries


def without(entries, *topics):
    return [entry for entry in entries if entry[0] not in topics]


def resized(width, height):
    return replace(INFO, width=width, height=height)
