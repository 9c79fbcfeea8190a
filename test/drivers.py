"""Messages byte for byte as drivers send them, made without the package's encoders."""

import struct
from dataclasses import dataclass

import cv2
import numpy as np
import pytest

pytest.importorskip("rosbags")

from depth_completion_ros.bags.recording import message_class, standard_types

STAMP_NS = 1_714_506_077_250_967_979
CLOUD, IMAGE = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/Image"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
DATATYPES = {"u1": 2, "i2": 3, "u2": 4, "u4": 6, "f4": 7, "f8": 8}


def make(msgtype, **fields):
    return message_class(msgtype)(**fields)


def header(stamp_ns=STAMP_NS, frame="sensor"):
    stamp = make("builtin_interfaces/msg/Time", sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)
    return make("std_msgs/msg/Header", stamp=stamp, frame_id=frame)


def as_rclpy(msg):
    """The same message as a subscription would deliver it."""
    serialization = pytest.importorskip("rclpy.serialization")
    package, _, name = msg.__msgtype__.split("/")
    cls = getattr(pytest.importorskip(f"{package}.msg"), name)
    data = bytes(standard_types().serialize_cdr(msg, msg.__msgtype__))
    return serialization.deserialize_message(data, cls)


@dataclass
class Layout:
    """`fields` is name:type@offset; `clock` gives the last field from seconds and the stamp."""

    step: int
    fields: str = ""
    clock: object = None
    no_return: float | None = None
    rows: int = 1
    padding: int = 0
    order: str = "<"
    xyz: str = "x:f4@0 y:f4@4 z:f4@8"


def relative_s(seconds, stamp_ns):
    return seconds


def relative_ns(seconds, stamp_ns):
    return np.rint(seconds * 1e9)


def absolute_s(seconds, stamp_ns):
    return stamp_ns / 1e9 + seconds


def absolute_ns(seconds, stamp_ns):
    return stamp_ns + seconds * 1e9


XYZIRT = "intensity:f4@12 ring:u2@16 timestamp:f8@18"
LAYOUTS = {
    "velodyne": Layout(22, "intensity:f4@12 ring:u2@16 time:f4@18", relative_s, np.nan, 4),
    "ouster": Layout(48, "intensity:f4@16 ring:u2@26 range:u4@32 t:u4@20", relative_ns, np.nan, 4),
    "livox": Layout(26, "intensity:f4@12 tag:u1@16 line:u1@17 timestamp:f8@18", absolute_ns, 0),
    "hesai": Layout(26, XYZIRT, absolute_s, 0),
    "robosense": Layout(16, "intensity:f4@12", None, np.nan, 4),
    "robosense_xyzirt": Layout(26, XYZIRT, absolute_s, np.nan, 4),
    "autoware": Layout(32, "intensity:u1@12 channel:u2@14 time_stamp:u4@28", relative_ns),
    "gazebo_8": Layout(32, "intensity:f4@16 ring:u2@24", None, np.inf, 4),
    "gazebo_9": Layout(18, "intensity:f4@12 ring:u2@16", None, -np.inf, 4),
    "realsense": Layout(20, "rgb:f4@16"),
    "orb_slam": Layout(12),
    "padded_rows": Layout(22, "time:f4@18", relative_s, np.nan, 4, padding=7),
    "float64": Layout(24, xyz="x:f8@0 y:f8@8 z:f8@16"),
    "big_endian": Layout(26, XYZIRT, absolute_s, np.nan, 4, order=">"),
    "shuffled": Layout(24, "intensity:f4@0", xyz="z:f4@4 x:f8@8 y:f4@20"),
}


def cloud(layout, xyz, seconds=None, stamp_ns=STAMP_NS, frame="sensor"):
    """`xyz` in `layout`, followed by empty returns where the driver keeps those."""
    specs = [spec.replace("@", ":").split(":") for spec in f"{layout.xyz} {layout.fields}".split()]
    names, kinds, offsets = zip(*((n, k, int(at)) for n, k, at in specs), strict=True)
    formats = [layout.order + kind for kind in kinds]
    dtype = np.dtype(
        {"names": names, "formats": formats, "offsets": offsets, "itemsize": layout.step}
    )
    count = len(xyz) if layout.no_return is None else (len(xyz) // layout.rows + 3) * layout.rows
    points = np.zeros(count, dtype)
    for axis, values in zip("xyz", np.transpose(xyz), strict=True):
        points[axis] = layout.no_return or 0
        points[axis][: len(xyz)] = values
    if layout.clock:
        seconds = np.zeros(len(xyz)) if seconds is None else seconds
        points[names[-1]][: len(xyz)] = layout.clock(seconds, stamp_ns)
    rows = np.pad(points.view(np.uint8).reshape(layout.rows, -1), [(0, 0), (0, layout.padding)])
    return make(
        CLOUD,
        header=header(stamp_ns, frame),
        height=layout.rows,
        width=count // layout.rows,
        fields=[
            make("sensor_msgs/msg/PointField", name=n, offset=at, datatype=DATATYPES[k], count=1)
            for n, k, at in zip(names, kinds, offsets, strict=True)
        ],
        is_bigendian=layout.order == ">",
        point_step=layout.step,
        row_step=rows.shape[1],
        data=rows.ravel(),
        is_dense=layout.no_return in (None, 0),
    )


def point_list(xyz, stamp_ns=STAMP_NS, frame="sensor"):
    points = [make("geometry_msgs/msg/Point32", x=x, y=y, z=z) for x, y, z in xyz.tolist()]
    return make(
        "sensor_msgs/msg/PointCloud", header=header(stamp_ns, frame), points=points, channels=[]
    )


def livox(xyz, seconds, stamp_ns=STAMP_NS, frame="sensor"):
    point = message_class("livox_ros_driver2/msg/CustomPoint")
    return make(
        "livox_ros_driver2/msg/CustomMsg",
        header=header(stamp_ns, frame),
        timebase=stamp_ns,
        point_num=len(xyz),
        lidar_id=0,
        rsvd=np.zeros(3, np.uint8),
        points=[point(round(t * 1e9), *p, 0, 0, 0) for p, t in zip(xyz, seconds, strict=True)],
    )


def image(pixels, encoding, padding=0, big_endian=False, stamp_ns=STAMP_NS, frame="sensor"):
    stored = np.ascontiguousarray(pixels.byteswap() if big_endian else pixels)
    rows = np.pad(stored.reshape(len(pixels), -1).view(np.uint8), [(0, 0), (0, padding)])
    return make(
        IMAGE,
        header=header(stamp_ns, frame),
        height=len(pixels) * 2 // 3 if encoding.startswith("nv") else len(pixels),
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=int(big_endian),
        step=rows.shape[1],
        data=rows.ravel(),
    )


def compressed(pixels, description, codec=".png", prefix=b"", stamp_ns=STAMP_NS, frame="sensor"):
    data = np.frombuffer(prefix + cv2.imencode(codec, pixels)[1].tobytes(), np.uint8)
    return make(COMPRESSED, header=header(stamp_ns, frame), format=description, data=data)


def compressed_depth(depth_m, encoding, **where):
    """As compressed_depth_image_transport makes it, with its default quantisation."""
    a = 100.0 * 101.0
    b = 1 - a / 10.0
    with np.errstate(divide="ignore"):
        inverse = np.where((depth_m > 0) & (depth_m < 10), a / depth_m + b, 0)
    values = np.rint(inverse if encoding == "32FC1" else depth_m * 1000).astype(np.uint16)
    prefix = struct.pack("<iff", 0, a, b)
    return compressed(values, f"{encoding}; compressedDepth png", prefix=prefix, **where)


def _wide(pixels):
    return pixels.astype(np.uint16) * 257


def _alpha(pixels):
    return np.dstack([pixels, np.full_like(pixels[..., 0], 255)])


# Name -> the message for an RGB image, which decodes to the same image.
LOSSLESS = {
    "rgb8": lambda rgb, **k: image(rgb, "rgb8", **k),
    "bgr8": lambda rgb, **k: image(rgb[..., ::-1], "bgr8", **k),
    "8UC3": lambda rgb, **k: image(rgb[..., ::-1], "8UC3", **k),
    "rgba8": lambda rgb, **k: image(_alpha(rgb), "rgba8", **k),
    "bgra8": lambda rgb, **k: image(_alpha(rgb[..., ::-1]), "bgra8", **k),
    "rgb16": lambda rgb, **k: image(_wide(rgb), "rgb16", **k),
    "bgra16": lambda rgb, **k: image(_wide(_alpha(rgb[..., ::-1])), "bgra16", **k),
    "padded": lambda rgb, **k: image(rgb, "rgb8", padding=5, **k),
    "png": lambda rgb, **k: compressed(rgb[..., ::-1], "rgb8; png compressed bgr8", **k),
    "bare png": lambda rgb, **k: compressed(rgb[..., ::-1], "png", **k),
    "png in rgb order": lambda rgb, **k: compressed(rgb, "rgb8; png compressed rgb8", **k),
    "tiff": lambda rgb, **k: compressed(rgb[..., ::-1], "bgr8; tiff compressed bgr8", ".tif", **k),
}
# The same for a grey image.
LOSSLESS_GREY = {
    "mono8": lambda grey, **k: image(grey, "mono8", **k),
    "mono16": lambda grey, **k: image(_wide(grey), "mono16", **k),
    "12 bits": lambda grey, **k: image(grey.astype(np.uint16) << 4, "mono16", **k),
    "big-endian": lambda grey, **k: image(grey.astype("u2") << 8, "mono16", 3, True, **k),
    "png": lambda grey, **k: compressed(grey, "mono8; png compressed ", **k),
    "16-bit png": lambda grey, **k: compressed(_wide(grey), "mono16; png compressed ", **k),
}


def mosaic(rgb, pattern):
    """What a sensor whose top left four pixels are `pattern` records."""
    raw = np.empty(rgb.shape[:2], rgb.dtype)
    for (row, column), colour in zip(np.ndindex(2, 2), pattern, strict=True):
        raw[row::2, column::2] = rgb[row::2, column::2, "rgb".index(colour)]
    return raw


def yuv(rgb, encoding):
    """ITU-R BT.601 in limited range, with the chroma subsampled as `encoding` has it."""
    matrix = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]
    y, u, v = np.rint(rgb / 255 @ np.transpose(matrix) + [16, 128, 128]).transpose(2, 0, 1)
    if encoding == "nv21":
        u, v = v, u
    chroma = np.dstack([u[:, ::2], v[:, ::2]]).reshape(y.shape)
    if encoding.startswith("nv"):
        return np.vstack([y, chroma[::2]]).astype(np.uint8)
    return np.dstack([chroma, y] if encoding in ("yuv422", "uyvy") else [y, chroma]).astype("u1")
