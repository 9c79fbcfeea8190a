"""Arrays to messages."""

import array
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from depth_completion_ros.data import CameraInfo, Pose

# PointField numbers its datatypes in this order, from 1.
_FIELD_TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")


class Builder:
    """Makes messages of the classes that `types` gives for names like `std_msgs/msg/Header`."""

    def __init__(self, types: Callable[[str], Any]) -> None:
        self._types = types
        self._for_rosbags = hasattr(types("std_msgs/msg/Header"), "__msgtype__")

    def header(self, stamp_ns: int, frame_id: str) -> Any:
        """A `std_msgs/Header`."""
        sec, nanosec = divmod(int(stamp_ns), 10**9)
        stamp = self._types("builtin_interfaces/msg/Time")(sec=sec, nanosec=nanosec)
        return self._types("std_msgs/msg/Header")(stamp=stamp, frame_id=frame_id)

    def image(self, stamp_ns: int, frame_id: str, pixels: np.ndarray, encoding: str) -> Any:
        """An `Image` of `pixels`, H x W or H x W x C, which are already in `encoding`."""
        return self._types("sensor_msgs/msg/Image")(
            header=self.header(stamp_ns, frame_id),
            height=pixels.shape[0],
            width=pixels.shape[1],
            encoding=encoding,
            is_bigendian=int(sys.byteorder == "big"),
            step=pixels[0].nbytes,
            data=self._bytes(pixels),
        )

    def camera_info(self, stamp_ns: int, frame_id: str, camera: CameraInfo) -> Any:
        """A `CameraInfo`."""
        x, y, width, height = camera.roi
        return self._types("sensor_msgs/msg/CameraInfo")(
            header=self.header(stamp_ns, frame_id),
            height=int(camera.height),
            width=int(camera.width),
            distortion_model=camera.distortion_model,
            d=np.array(camera.d, float) if self._for_rosbags else array.array("d", camera.d),
            k=np.array(camera.k, float),
            r=np.array(camera.r, float),
            p=np.array(camera.p, float),
            binning_x=camera.binning[0],
            binning_y=camera.binning[1],
            roi=self._types("sensor_msgs/msg/RegionOfInterest")(
                x_offset=x, y_offset=y, height=height, width=width, do_rectify=False
            ),
        )

    def cloud(self, stamp_ns: int, frame_id: str, xyz: np.ndarray, **channels: np.ndarray) -> Any:
        """A `PointCloud2` of finite N x 3 points, with a field for each array of N `channels`."""
        columns = dict(zip("xyz", xyz.astype(np.float32, copy=False).T, strict=True)) | channels
        dtype = np.dtype([(name, column.dtype) for name, column in columns.items()])
        points = np.rec.fromarrays(list(columns.values()), dtype)
        layout: Any = dtype.fields
        return self._types("sensor_msgs/msg/PointCloud2")(
            header=self.header(stamp_ns, frame_id),
            height=1,
            width=len(points),
            fields=[
                self._types("sensor_msgs/msg/PointField")(
                    name=name, offset=at, datatype=_FIELD_TYPES.index(kind.str[1:]) + 1, count=1
                )
                for name, (kind, at) in layout.items()
            ],
            is_bigendian=sys.byteorder == "big",
            point_step=points.itemsize,
            row_step=points.nbytes,
            data=self._bytes(points),
            is_dense=True,
        )

    def transforms(self, poses: Iterable[Pose]) -> Any:
        """A `TFMessage`."""
        return self._types("tf2_msgs/msg/TFMessage")(transforms=list(map(self.transform, poses)))

    def transform(self, pose: Pose) -> Any:
        """A `TransformStamped`."""
        from scipy.spatial.transform import Rotation  # slow to import, and the node sends no TF

        def vector(msgtype: str, values: np.ndarray) -> Any:
            return self._types(msgtype)(**dict(zip("xyzw", values.tolist(), strict=False)))

        matrix = np.array(pose.parent_from_child, float)
        return self._types("geometry_msgs/msg/TransformStamped")(
            header=self.header(pose.stamp_ns, pose.parent),
            child_frame_id=pose.child,
            transform=self._types("geometry_msgs/msg/Transform")(
                translation=vector("geometry_msgs/msg/Vector3", matrix[:3, 3]),
                rotation=vector(
                    "geometry_msgs/msg/Quaternion", Rotation.from_matrix(matrix[:3, :3]).as_quat()
                ),
            ),
        )

    def _bytes(self, values: np.ndarray) -> Any:
        data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        if self._for_rosbags:
            return data
        # rclpy takes this type as it is, and checks any other one byte at a time.
        copy = array.array("B")
        copy.frombytes(data.data)
        return copy
