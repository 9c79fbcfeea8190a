"""Text to checked numbers, for every calibration format."""

import math
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from depth_completion_ros.errors import InputError

_MAX_BYTES = 200_000
# How far a rotation may be from a true one; enough for entries rounded to two decimals.
ROTATION_TOLERANCE = 0.02


def read_text(path: Path) -> str:
    """The text of a small file."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"it is larger than {_MAX_BYTES:,} bytes, so it is no calibration")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read {path.name}: {error.strerror}") from None
    if "\0" in text:
        raise InputError("it is not UTF-8 text; save it as UTF-8")
    return text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page


class _Loader(yaml.BaseLoader):
    """Leaves every value as text: YAML 1.1 would take 1e-5 for a word and 0640 for octal."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise InputError(f"line {key.start_mark.line + 1} gives {key.value} a second time")
        return super().construct_mapping(node, deep)


def parse_yaml(text: str) -> dict[str, Any]:
    """The one mapping in `text`, with its values as text."""
    # OpenCV, and so OpenVINS, starts a file with a directive that is not YAML.
    text = re.sub(r"\A%YAML:1\.\d", "", text)
    try:
        documents = [document for document in yaml.load_all(text, _Loader) if document]
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"it is not valid YAML: {' '.join(str(error).split())}") from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise InputError("it must hold exactly one set of `key: value` lines")
    return documents[0]


def entry(section: Mapping[str, Any], *names: str) -> Any:
    """The value of a required key, which may go by any of `names`."""
    for name in names:
        if name in section:
            return section[name]
    raise InputError(f"{names[0]} is missing")


def numbers(value: Any, name: str, *counts: int) -> tuple[float, ...]:
    """A list, a list of rows, or ROS's `rows`, `cols` and `data`, flat and of a given length."""
    if isinstance(value, dict) and "data" in value:
        value = value["data"]
    rows = value if isinstance(value, list) else [value]
    rows = [row if isinstance(row, list) else [row] for row in rows]
    if (count := sum(map(len, rows))) not in counts:
        wanted = " or ".join(map(str, counts))
        raise InputError(f"{name} must have {wanted} numbers, with decimal points, but has {count}")
    return tuple(_number(text, name) for row in rows for text in row)


def _number(text: Any, name: str) -> float:
    if not isinstance(text, str):
        raise InputError(f"{name} must be a list of numbers")
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError(f"{name} holds {text!r}, which is not a number")


def image_size(value: Any, name: str) -> tuple[int, int]:
    """A width and a height."""
    width, height = numbers(value, name, 2)
    if not all(side.is_integer() and side >= 0 for side in (width, height)):
        raise InputError(f"{name} must be whole numbers of pixels, not {width:g} x {height:g}")
    return int(width), int(height)


def pinhole(value: Any, name: str, columns: int) -> tuple[float, ...]:
    """K, of 3 columns, or P, of 4."""
    flat = numbers(value, name, 3 * columns)
    m = np.reshape(flat, (3, columns))
    if not (m[0, 0] > 0 and m[1, 1] > 0 and m[1, 0] == 0 and m[2, :3].tolist() == [0, 0, 1]):
        raise InputError(
            f"{name} must have the rows (fx 0 cx), (0 fy cy) and (0 0 1) with fx and fy above 0; "
            "the camera is uncalibrated, or the matrix is transposed"
        )
    return flat


def rotation(value: Any, name: str) -> np.ndarray:
    """The 3 x 3 rotation of which `value` is a rounded copy."""
    return _nearest_rotation(np.reshape(numbers(value, name, 9), (3, 3)), name)


def transform(value: Any, name: str) -> np.ndarray:
    """A 4 x 4 rigid transform from its first three rows, or all four."""
    rows = np.reshape(numbers(value, name, 16, 12), (-1, 4))
    if rows[3:].tolist() not in ([], [[0, 0, 0, 1]]):
        raise InputError(f"the last row of {name} must be 0 0 0 1; is the matrix transposed?")
    result = np.eye(4)
    result[:3, :3], result[:3, 3] = _nearest_rotation(rows[:3, :3], name), rows[:3, 3]
    return result


def _nearest_rotation(matrix: np.ndarray, name: str) -> np.ndarray:
    u, stretch, vt = np.linalg.svd(matrix)
    if np.abs(stretch - 1).max() > ROTATION_TOLERANCE or np.linalg.det(matrix) < 0:
        raise InputError(f"{name} does not hold a rotation: it stretches or mirrors")
    return u @ vt


def choose_camera(wanted: str, names: Collection[str]) -> str:
    """The one of `names` that `wanted` means. Only the number counts: 2, 02, cam2, image_02."""
    if not wanted and len(names) == 1:
        return next(iter(names))
    for name in names:
        if list(map(int, re.findall(r"\d+", wanted))) == [int(re.sub(r"\D", "", name))]:
            return name
    fault = f"it has no camera {wanted!r}" if wanted else "it holds several cameras"
    raise InputError(f"{fault}; set calibration_camera to one of {', '.join(names)}")
