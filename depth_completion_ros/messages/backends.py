"""The two libraries that interpret a message's bytes: the distribution's, or those from PyPI.

They disagree about padding, byte order and colour, so they are asked only what they agree on.
"""

import sys
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

ImageReader = Callable[[Any], np.ndarray]
PointDtype = Callable[[list[Any], int], np.dtype]


def packed_image(rows: np.ndarray, width: int, encoding: str) -> Any:
    """An image message around `rows`: contiguous bytes in native order, with no padding."""
    return SimpleNamespace(
        height=len(rows),
        width=width,
        step=rows.shape[1],
        encoding=encoding,
        is_bigendian=sys.byteorder == "big",
        data=rows,
    )


@cache
def image_reader(distribution: bool = True) -> ImageReader:
    """The function from a `packed_image` to its pixels; `cv_bridge`'s where that works."""
    # apt's cv_bridge is compiled for NumPy 1, and under NumPy 2 can crash the interpreter.
    if distribution and np.__version__.startswith("1."):
        try:
            from cv_bridge import CvBridge

            read = CvBridge().imgmsg_to_cv2
            # OpenCV 5 from pip numbers its types differently from the one cv_bridge links to.
            read(packed_image(np.zeros((1, 3), np.uint8), 1, "8UC3"))
            return read
        except (ImportError, KeyError):
            pass
    from rosbags.image import image_to_cvimage

    return image_to_cvimage


@cache
def point_dtype(distribution: bool = True) -> PointDtype:
    """The function from a cloud's fields and point step to the dtype of one point."""
    if distribution:
        try:
            from sensor_msgs_py import point_cloud2

            return point_cloud2.dtype_from_fields
        except ImportError:
            pass
    import pointcloud2

    return pointcloud2.dtype_from_fields
