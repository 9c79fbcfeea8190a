"""One scene gives one depth, in whatever form the drivers send it."""

import drivers
import numpy as np
import pytest
import scene
from recordings import street

from depth_completion_ros import Completer, bags
from depth_completion_ros.pipeline import Pipeline

ROLES = {
    "/tf_static": "tf_static",
    "/front/camera_info": "camera_info",
    "/front/image_raw": "image",
    "/lidar/points": "points",
}
GREY = scene.RGB[..., 0]


@pytest.fixture(scope="module")
def complete():
    completer = Completer()  # the network, since interpolation would ignore the image

    def complete(**sensors):
        stream = [
            bags.Message(bags.Topic(topic, msg.__msgtype__), arrival, lambda msg=msg: msg)
            for topic, arrival, msg in street(**sensors)[:5]
        ]
        (frame,) = bags.completed_frames(stream, ROLES, Pipeline(completer=completer))
        return frame

    return complete


@pytest.fixture(scope="module")
def plain(complete):
    frame = complete()
    assert np.median(np.abs(frame.depth_m / scene.DEPTH - 1)[frame.valid]) < 0.02
    return frame


def assert_same(frame, expected):
    for name in ("sparse_m", "depth_m", "uncertainty_m", "valid"):
        np.testing.assert_array_equal(getattr(frame, name), getattr(expected, name), name)


@pytest.mark.parametrize("name", drivers.LAYOUTS)
def test_cloud_layouts(name, complete, plain):
    layout = drivers.LAYOUTS[name]
    seconds = np.linspace(0, 0.01, len(scene.SCAN))
    frame = complete(points=lambda t: drivers.cloud(layout, scene.SCAN, seconds, t, "lidar"))
    assert_same(frame, plain)


def test_point_lists(complete, plain):
    assert_same(complete(points=lambda t: drivers.point_list(scene.SCAN, t, "lidar")), plain)
    seconds = np.zeros(len(scene.SCAN))
    assert_same(complete(points=lambda t: drivers.livox(scene.SCAN, seconds, t, "lidar")), plain)


@pytest.mark.parametrize("name", drivers.LOSSLESS)
def test_colour_encodings(name, complete, plain):
    make = drivers.LOSSLESS[name]
    assert_same(complete(image=lambda t: make(scene.RGB, stamp_ns=t, frame="camera")), plain)


@pytest.mark.parametrize("name", drivers.LOSSLESS_GREY)
def test_grey_encodings(name, complete):
    def seen_as(make, pixels):
        return complete(image=lambda t: make(pixels, stamp_ns=t, frame="camera"))

    expected = seen_as(drivers.LOSSLESS["rgb8"], np.dstack([GREY] * 3))
    assert_same(seen_as(drivers.LOSSLESS_GREY[name], GREY), expected)


def test_depth_images(complete, plain):
    millimetres = np.rint(plain.sparse_m * 1000).astype(np.uint16)
    metres = millimetres / np.float32(1000)
    frames = [
        complete(points=lambda t, make=make: make(stamp_ns=t, frame="camera"))
        for make in (
            lambda **k: drivers.image(metres, "32FC1", **k),
            lambda **k: drivers.image(np.where(metres > 0, metres, np.nan), "32FC1", 4, True, **k),
            lambda **k: drivers.image(millimetres, "16UC1", **k),
            lambda **k: drivers.compressed_depth(metres, "16UC1", **k),
        )
    ]
    assert np.median(np.abs(frames[0].depth_m / plain.depth_m - 1)) < 0.005
    for frame in frames[1:]:
        assert_same(frame, frames[0])
