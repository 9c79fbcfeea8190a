"""Camera and depth images, raw or compressed."""

import io
import struct
import sys
from typing import Any

import cv2
import numpy as np

from depth_completion_ros.data import MAX_IMAGE_PIXELS, DepthImage, Image
from depth_completion_ros.errors import InputError
from depth_completion_ros.messages import backends
from depth_completion_ros.messages.headers import header

COMPRESSED = "sensor_msgs/msg/CompressedImage"
IMAGE_TYPES = ("sensor_msgs/msg/Image", COMPRESSED)

# Channels and the conversion to RGB. OpenCV names a Bayer pattern from its second row and column.
_LAYOUTS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
# Encoding -> OpenCV type of a stored pixel, and the conversion to RGB.
_COLOUR = {
    **{
        f"{name}{bits}": (f"{bits}UC{channels}", conversion)
        for name, (channels, conversion) in _LAYOUTS.items()
        for bits in (8, 16)
    },
    **dict.fromkeys(("yuv422", "uyvy"), ("8UC2", cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("8UC2", cv2.COLOR_YUV2RGB_YUY2)),
    "nv12": ("8UC1", cv2.COLOR_YUV2RGB_NV12),
    "nv21": ("8UC1", cv2.COLOR_YUV2RGB_NV21),
    # What cv_bridge calls an OpenCV array that it was given no encoding for.
    "8UC1": ("8UC1", cv2.COLOR_GRAY2RGB),
    "8UC3": ("8UC3", cv2.COLOR_BGR2RGB),
    "8UC4": ("8UC4", cv2.COLOR_BGRA2RGB),
}
_DEPTH = {"32FC1": "32FC1", "64FC1": "64FC1", "16UC1": "16UC1", "mono16": "16UC1"}


def decode_image(msg: Any, msgtype: str) -> Image:
    """The RGB pixels of an `Image` or `CompressedImage`."""
    if msgtype not in IMAGE_TYPES:
        raise InputError(f"the image must be one of {', '.join(IMAGE_TYPES)}, not {msgtype}")
    if holds_depth(msg, msgtype):
        raise InputError(
            f"the image is a depth image ({_encoding(msg, msgtype)}); "
            "give it as the points, and the camera's picture as the image"
        )
    if msgtype == COMPRESSED:
        pixels = _decompress(bytes(msg.data))
        encoding = _decompressed_encoding(msg.format, pixels)
    elif (encoding := msg.encoding) in _COLOUR:
        pixels = _pixels(msg, _COLOUR[encoding][0])
    else:
        raise InputError(f"the image's encoding {encoding!r} is none of {', '.join(_COLOUR)}")

    if pixels.dtype == np.uint16:
        pixels = _to_8_bits(pixels)
    if (conversion := _COLOUR[encoding][1]) is not None:
        try:
            pixels = cv2.cvtColor(pixels, conversion)
        except cv2.error:
            raise InputError(f"a {encoding} image must have an even width and height") from None
    return Image(*header(msg), pixels)


def decode_depth(msg: Any, msgtype: str) -> DepthImage:
    """Metres from a depth image: floats are metres, integers are millimetres (REP 118)."""
    encoding = _encoding(msg, msgtype)
    if msgtype == COMPRESSED:
        depth = _decompress_depth(msg, encoding)
    elif encoding in _DEPTH:
        depth = _pixels(msg, _DEPTH[encoding])
    else:
        raise InputError(
            f"an image given as the points must hold depth ({', '.join(_DEPTH)}), not {encoding!r}"
        )
    if depth.dtype == np.uint16:
        depth = depth / np.float32(1000)
    return DepthImage(*header(msg), depth.astype(np.float32, copy=False))


def holds_depth(msg: Any, msgtype: str) -> bool:
    """Whether an image message is certainly depth; `mono16` may be a picture."""
    return _encoding(msg, msgtype) in _DEPTH.keys() - {"mono16"}


def _encoding(msg: Any, msgtype: str) -> str:
    return msg.format.partition(";")[0].strip() if msgtype == COMPRESSED else msg.encoding


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_IMAGE_PIXELS:
        raise InputError(
            f"the image is {width} x {height}; it must have 1 to {MAX_IMAGE_PIXELS:,} pixels"
        )


def _pixels(msg: Any, stored: str) -> np.ndarray:
    """The pixels of a raw image whose OpenCV type is `stored`, such as 16UC3."""
    _check_size(msg.width, msg.height)
    value_bytes = int(stored[:-3]) // 8
    row_bytes = msg.width * int(stored[-1]) * value_bytes
    data = np.frombuffer(msg.data, np.uint8)
    height, step = msg.height, msg.step
    if msg.encoding in ("nv12", "nv21"):
        if msg.width % 2 or height % 2:
            raise InputError(f"a {msg.encoding} image must have an even width and height")
        height += height // 2  # the chroma plane
        if 2 * step == 3 * row_bytes and len(data) == height * row_bytes:
            step = row_bytes  # the driver counted the chroma in the step
    if step < row_bytes:
        raise InputError(
            f"the image's step is {step} bytes, but {msg.width} {msg.encoding} pixels "
            f"need {row_bytes}"
        )
    if len(data) < height * step:
        raise InputError(f"the image is truncated: {len(data)} of {height * step} bytes")

    rows = np.ascontiguousarray(data[: height * step].reshape(height, step)[:, :row_bytes])
    pixels = backends.image_reader()(backends.packed_image(rows, msg.width, stored))
    swapped = value_bytes > 1 and bool(msg.is_bigendian) != (sys.byteorder == "big")
    return pixels.byteswap() if swapped else pixels


def _to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """The top 8 bits in use: 10, 12 and 14-bit cameras leave the highest of the 16 empty."""
    bits = max(8, int(pixels[..., :3].max() if pixels.ndim == 3 else pixels.max()).bit_length())
    return (pixels >> (bits + bits % 2 - 8)).astype(np.uint8)


def _decompress(data: bytes) -> np.ndarray:
    import PIL.Image  # OpenCV decodes faster, but cannot tell the size before it allocates it

    try:
        with PIL.Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "TIFF")) as picture:
            size, codec = picture.size, picture.format
    except PIL.Image.DecompressionBombError:
        raise InputError(f"the image has more than {MAX_IMAGE_PIXELS:,} pixels") from None
    except (OSError, ValueError):
        raise InputError("the compressed image is truncated, or no JPEG, PNG or TIFF") from None
    _check_size(*size)
    # A JPEG with no end marker after its last scan would decode, with the missing rows grey.
    whole = codec != "JPEG" or data.rfind(b"\xff\xd9") > data.rfind(b"\xff\xda")
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED) if whole else None
    if pixels is None:
        raise InputError(f"the compressed image is a truncated or damaged {codec}")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"the compressed image holds {pixels.dtype}, not 8 or 16-bit integers")
    return pixels


def _decompressed_encoding(description: str, pixels: np.ndarray) -> str:
    """Read a format like `rgb8; jpeg compressed bgr8`: the original, then the stored order."""
    words = description.replace(";", " ").split() or [""]
    if pixels.ndim == 2:
        return words[0] if words[0].startswith("bayer_") and words[0] in _COLOUR else "mono8"
    order = "rgb" if len(words) > 1 and words[-1].startswith("rgb") else "bgr"
    return order + ("a8" if pixels.shape[2] == 4 else "8")


def _decompress_depth(msg: Any, encoding: str) -> np.ndarray:
    if "rvl" in msg.format:
        raise InputError("RVL depth is not supported; set the publisher's format to png")
    data = bytes(msg.data)
    # compressedDepth starts with a codec number and the two constants of its inverse depth.
    start = 12 if "compressedDepth" in msg.format else 0
    values = _decompress(data[start:])
    if values.dtype != np.uint16 or values.ndim != 2:
        raise InputError(f"an image given as the points must hold depth, not {msg.format!r}")
    if start and encoding == "32FC1":
        a, b = struct.unpack_from("<ff", data, 4)
        depth = np.zeros(values.shape, np.float32)
        return np.divide(a, values.astype(np.float32) - b, out=depth, where=values > 0)
    return values
