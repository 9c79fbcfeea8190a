"""Every message that can carry the sparse points."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from depth_completion_ros.data import MAX_CLOUD_POINTS, Cloud, DepthImage
from depth_completion_ros.errors import InputError
from depth_completion_ros.messages import backends
from depth_completion_ros.messages.headers import header
from depth_completion_ros.messages.images import IMAGE_TYPES, decode_depth

LIVOX_TYPES = ("livox_ros_driver2/msg/CustomMsg", "livox_ros_driver/msg/CustomMsg")
# The start of one of its points, as serialised.
LIVOX_POINT = np.dtype([("offset_time", "<u4"), ("x", "<f4"), ("y", "<f4"), ("z", "<f4")])

# Velodyne; Ouster; Hesai, RoboSense and Livox; Autoware; clouds made from Livox's CustomMsg.
_TIME_FIELDS = ("time", "t", "timestamp", "time_stamp", "offset_time")
# No point is measured further than this from its cloud's stamp.
_LONGEST_SCAN_S = 5.0

_Points = tuple[np.ndarray, np.ndarray | None]


def decode_points(msg: Any, msgtype: str) -> Cloud | DepthImage:
    """The points of a cloud, scan or depth image, with those that mean "no return" left in."""
    if msgtype in IMAGE_TYPES:
        return decode_depth(msg, msgtype)
    if msgtype not in _DECODERS:
        raise InputError(f"the points must be one of {', '.join(POINT_TYPES)}, not {msgtype}")
    return Cloud(*header(msg), *_DECODERS[msgtype](msg))


def time_field(msg: Any) -> str:
    """The name of the field of a `PointCloud2` that has each point's time, or ""."""
    names = [field.name for field in getattr(msg, "fields", ())]
    return next((name for name in _TIME_FIELDS if name in names), "")


def _check_count(count: int) -> None:
    if count > MAX_CLOUD_POINTS:
        raise InputError(f"the cloud has {count:,} points; the limit is {MAX_CLOUD_POINTS:,}")


def _point_cloud2(msg: Any) -> _Points:
    if msg.width * msg.height == 0:
        return np.empty((0, 3), np.float32), None
    _check_count(msg.width * msg.height)
    fields = {field.name: field for field in msg.fields}
    if not fields.keys() >= set("xyz"):
        raise InputError(f"the cloud needs the fields x, y and z, but has {list(fields)}")
    time = [name] if (name := time_field(msg)) else []
    points = _records(msg, [fields[name] for name in (*"xyz", *time)])

    if any(points.dtype[axis].kind != "f" for axis in "xyz"):
        raise InputError("the cloud's x, y and z must be FLOAT32 or FLOAT64 metres, not integers")
    native = np.result_type(*(points.dtype[axis].type for axis in "xyz"))
    xyz = structured_to_unstructured(points[list("xyz")], dtype=native)
    return xyz, _seconds_after(header(msg)[0], points[time[0]]) if time else None


def _records(msg: Any, fields: list[Any]) -> np.ndarray:
    """One record of `fields` for each point; a view of the message unless its rows are padded."""
    for field in fields:
        if field.count != 1 or not 1 <= field.datatype <= 8:
            raise InputError(
                f"the cloud's field {field.name} must be one number, "
                f"not {field.count} of datatype {field.datatype}"
            )
    try:
        dtype = backends.point_dtype()(fields, msg.point_step)
    except ValueError:
        raise InputError(f"the cloud's fields overrun its point_step, {msg.point_step}") from None

    packed = msg.width * msg.point_step
    size = len(msg.data)
    # Filters often leave row_step at 0, or at what it was before they removed points.
    row_step = packed if msg.height == 1 or size == packed * msg.height else msg.row_step
    needed = max(row_step, packed) * (msg.height - 1) + packed
    if size < needed:
        raise InputError(f"the cloud is truncated: {size} of {needed} bytes")
    if row_step < packed:
        raise InputError(f"the cloud's row_step is {row_step}, but a row needs {packed} bytes")
    return np.ndarray(
        (msg.height, msg.width),
        dtype.newbyteorder(">" if msg.is_bigendian else "<"),
        buffer=msg.data,
        strides=(row_step, msg.point_step),
    ).reshape(-1)


def _seconds_after(stamp_ns: int, times: np.ndarray) -> np.ndarray | None:
    """Per-point times as seconds after the stamp, or None if they are unset or on another clock.

    The same field name means seconds to one driver and nanoseconds to another, counted from the
    stamp or from the epoch. Only one reading puts a typical point near the stamp.
    """
    if times.dtype.kind != "f":
        return np.multiply(times, 1e-9, dtype=np.float32)
    sample = times[:: len(times) // 61 + 1 | 1]  # an odd stride visits every ring
    sample = sample[np.isfinite(sample) & (sample != 0)]
    if len(sample) == 0:
        return None
    typical = float(np.sort(sample)[len(sample) // 2])
    stamp_s = stamp_ns / 1e9
    readings = [(stamp_s if abs(typical - stamp_s) < abs(typical) else 0.0, 1.0), (stamp_ns, 1e-9)]
    if np.ptp(sample) > 1000:  # seconds on some other clock must not pass for nanoseconds
        readings.append((0.0, 1e-9))
    for origin, unit_s in readings:
        if abs(typical_s := (typical - origin) * unit_s) <= _LONGEST_SCAN_S:
            seconds = (times - float(origin)) * unit_s
            seconds[~(np.abs(seconds) <= _LONGEST_SCAN_S)] = typical_s  # unset, in an empty return
            return seconds.astype(np.float32, copy=False)
    return None


def _point_list(msg: Any) -> _Points:
    _check_count(len(msg.points))
    return np.array([(p.x, p.y, p.z) for p in msg.points], np.float32).reshape(-1, 3), None


def _livox(msg: Any) -> _Points:
    _check_count(len(points := msg.points))
    if not isinstance(points, np.ndarray):  # our bag reader gives records
        points = np.array([(p.offset_time, p.x, p.y, p.z) for p in points], LIVOX_POINT)
    xyz = np.stack([points[axis] for axis in "xyz"], axis=1)
    return xyz, _seconds_after(0, points["offset_time"])


def _laser_scan(msg: Any) -> _Points:
    _check_count(len(msg.ranges))
    ranges = np.asarray(msg.ranges, np.float32)
    # A beam with no return is often given the longest range in place of infinity.
    ranges = np.where((ranges >= msg.range_min) & (ranges < msg.range_max), ranges, np.nan)
    index = np.arange(len(ranges))
    angles = msg.angle_min + index * msg.angle_increment
    xyz = np.stack([ranges * np.cos(angles), ranges * np.sin(angles), ranges * 0], axis=1)
    timed = 0 < abs(msg.time_increment) * len(ranges) <= _LONGEST_SCAN_S
    return xyz.astype(np.float32), (index * msg.time_increment).astype("f4") if timed else None


_DECODERS: dict[str, Callable[[Any], _Points]] = {
    "sensor_msgs/msg/PointCloud2": _point_cloud2,
    "sensor_msgs/msg/PointCloud": _point_list,
    "sensor_msgs/msg/LaserScan": _laser_scan,
    **dict.fromkeys(LIVOX_TYPES, _livox),
}
POINT_TYPES = (*_DECODERS, *IMAGE_TYPES)
