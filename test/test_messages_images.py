import struct
import zlib
from dataclasses import replace

import drivers
import numpy as np
import pytest

from depth_completion_ros.errors import InputError
from depth_completion_ros.messages import backends, decode_image, decode_points

rng = np.random.default_rng(0)
NOISE = rng.integers(0, 256, (18, 26, 3), np.uint8)
V, U = np.mgrid[:48, :64]
# Smooth, with three unlike channels, so that only swapped colours are far off.
RAMP = np.dstack([170 + U, 80 + V, 90 - U]).astype(np.uint8)
DEPTH = np.where(rng.random((18, 26)) < 0.3, rng.integers(500, 9000, (18, 26)), 0) / 1000


def decode(msg):
    return decode_image(msg, msg.__msgtype__).rgb


@pytest.mark.parametrize("deliver", [lambda msg: msg, drivers.as_rclpy], ids=["bag", "live"])
@pytest.mark.parametrize("name", drivers.LOSSLESS)
def test_lossless_colour(name, deliver):
    msg = drivers.LOSSLESS[name](NOISE)
    rgb = decode_image(deliver(msg), msg.__msgtype__).rgb
    assert rgb.dtype == np.uint8 and rgb.flags.c_contiguous
    np.testing.assert_array_equal(rgb, NOISE)


@pytest.mark.parametrize("name", drivers.LOSSLESS_GREY)
def test_lossless_grey(name):
    rgb = decode(drivers.LOSSLESS_GREY[name](NOISE[..., 0]))
    np.testing.assert_array_equal(rgb, NOISE[..., [0, 0, 0]])


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer(pattern):
    raw = drivers.mosaic(RAMP, pattern)
    for msg in (
        drivers.image(raw, f"bayer_{pattern}8"),
        drivers.image(raw.astype(np.uint16) << 8, f"bayer_{pattern}16", padding=2),
        drivers.compressed(raw, f"bayer_{pattern}8; png compressed "),
    ):
        np.testing.assert_allclose(decode(msg), RAMP.astype(int), atol=2)


@pytest.mark.parametrize("padding", [0, 6])
@pytest.mark.parametrize("encoding", ["yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21"])
def test_yuv(encoding, padding):
    msg = drivers.image(drivers.yuv(RAMP, encoding), encoding, padding)
    np.testing.assert_allclose(decode(msg), RAMP.astype(int), atol=4)


def test_nv12_whose_step_counts_the_chroma():
    msg = drivers.image(drivers.yuv(RAMP, "nv12"), "nv12")
    np.testing.assert_array_equal(decode(replace(msg, step=96)), decode(msg))


@pytest.mark.parametrize("description", ["jpeg", "jpg", "", "rgb8; jpeg compressed bgr8", "rgb8"])
def test_jpeg(description):
    msg = drivers.compressed(RAMP[..., ::-1], description, ".jpg")
    padded = replace(msg, data=np.pad(msg.data, (0, 999)))  # as from a V4L2 buffer
    np.testing.assert_allclose(decode(padded), RAMP.astype(int), atol=5)


def test_cv_bridge_gives_the_same_arrays(monkeypatch):
    if not backends.image_reader().__module__.startswith("cv_bridge"):
        pytest.skip("needs a ROS distribution's cv_bridge, with NumPy 1")
    messages = [make(NOISE) for make in drivers.LOSSLESS.values()]
    messages += [make(NOISE[..., 0]) for make in drivers.LOSSLESS_GREY.values()]
    messages += [drivers.image(drivers.yuv(RAMP, name), name) for name in ("yuyv", "nv12")]
    theirs = [decode(msg) for msg in messages]
    from_pypi = backends.image_reader(distribution=False)
    monkeypatch.setattr(backends, "image_reader", lambda: from_pypi)
    for msg, expected in zip(messages, theirs, strict=True):
        np.testing.assert_array_equal(decode(msg), expected)


MILLIMETRES = np.rint(DEPTH * 1000).astype(np.uint16)


@pytest.mark.parametrize(
    ("msg", "tolerance"),
    [
        (drivers.image(DEPTH.astype(np.float32), "32FC1"), 1e-6),
        (drivers.image(DEPTH.astype(np.float32), "32FC1", 3, big_endian=True), 1e-6),
        (drivers.image(DEPTH, "64FC1"), 1e-6),
        (drivers.image(MILLIMETRES, "16UC1", padding=1), 1e-6),
        (drivers.image(MILLIMETRES, "mono16"), 1e-6),
        (drivers.compressed(MILLIMETRES, "16UC1; png compressed "), 1e-6),
        (drivers.compressed_depth(DEPTH, "16UC1"), 1e-6),
        (drivers.compressed_depth(DEPTH, "32FC1"), 5e-3),
    ],
)
def test_depth_images_are_metres(msg, tolerance):
    depth = decode_points(msg, msg.__msgtype__).depth_m
    assert depth.dtype == np.float32
    np.testing.assert_allclose(depth, DEPTH, atol=tolerance)


def png_claiming(side):
    msg = drivers.compressed(NOISE, "png")
    data = bytearray(msg.data)
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return replace(msg, data=np.frombuffer(data, np.uint8))


def cut(msg, fraction):
    return replace(msg, data=msg.data[: int(len(msg.data) * fraction)])


RAW = drivers.image(NOISE, "rgb8")


@pytest.mark.parametrize(
    ("msg", "message"),
    [
        (cut(RAW, 0.9), "truncated: 1263 of 1404 bytes"),
        (cut(drivers.image(drivers.yuv(RAMP, "nv12"), "nv12"), 2 / 3), "truncated"),
        (cut(drivers.compressed(NOISE, "jpeg", ".jpg"), 0.9), "truncated"),
        (cut(drivers.compressed(NOISE, "png"), 0.5), "truncated"),
        (cut(drivers.compressed(NOISE, "png"), 0), "truncated"),
        (replace(RAW, step=26), "step is 26 bytes"),
        (replace(RAW, encoding="h264"), "'h264' is none of"),
        (replace(RAW, width=0), "0 x 18"),
        (replace(RAW, width=10**4, height=10**4), "40,000,000 pixels"),
        (png_claiming(7000), "40,000,000 pixels"),
        (png_claiming(30000), "40,000,000 pixels"),
        (drivers.image(MILLIMETRES, "16UC1"), "is a depth image"),
    ],
)
def test_a_bad_image_is_refused_by_cause(msg, message):
    with pytest.raises(InputError, match=message):
        decode(msg)


@pytest.mark.parametrize(
    ("msg", "message"),
    [
        (RAW, "must hold depth"),
        (drivers.compressed(NOISE, "jpeg", ".jpg"), "must hold depth"),
        (drivers.compressed(MILLIMETRES, "16UC1; compressedDepth rvl"), "format to png"),
    ],
)
def test_what_is_no_depth_is_refused_as_points(msg, message):
    with pytest.raises(InputError, match=message):
        decode_points(msg, msg.__msgtype__)
