"""Each setting once. ROS parameters, command-line flags and the reference come from here."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from depth_completion_ros.errors import InputError

_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Parameter:
    """How one field of `Settings` appears to users; `live` ones may change while running."""

    name: str
    attribute: str
    default: Any
    description: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    pattern: str = ""
    live: bool = True

    def parse(self, value: Any) -> Any:
        """Return `value`, typed or as text, in this setting's type, or raise `InputError`."""
        try:
            parsed = self._convert(value)
        except (KeyError, TypeError, ValueError, OverflowError):
            raise self._refusal(value) from None
        if (
            (self.limits and not self.limits[0] <= parsed <= self.limits[1])
            or (self.choices and parsed not in self.choices)
            or (self.pattern and not re.fullmatch(self.pattern, parsed))
        ):
            raise self._refusal(value)
        return parsed

    @property
    def accepts(self) -> str:
        """The allowed values, in words."""
        if self.choices:
            return "one of " + ", ".join(self.choices)
        if self.limits:
            kind = "a whole number" if isinstance(self.default, int) else "a number"
            return f"{kind} from {self.limits[0]} to {self.limits[1]}"
        if self.pattern:
            return "one of " + self.pattern.replace(r"\d+", "N").replace("|", ", ")
        return {bool: "true or false", tuple: "a list of names", str: "text"}[type(self.default)]

    def _convert(self, value: Any) -> Any:
        text = str(value).strip()
        if isinstance(self.default, bool):
            return _SWITCH[text.lower()]
        if isinstance(self.default, float):
            return float(text)
        if isinstance(self.default, int):
            if not float(text).is_integer():
                raise ValueError(text)
            return int(float(text))
        if isinstance(self.default, tuple):
            names = value.split(",") if isinstance(value, str) else value
            return tuple(filter(None, map(str.strip, names)))
        if value is None or isinstance(value, (list, tuple, dict)):
            raise TypeError(text)
        if self.choices or self.pattern:
            word = str(_SWITCH.get(text.lower(), text)).lower()
            return next((choice for choice in self.choices if choice.lower() == word), word)
        return text.lstrip("/") if self.name.endswith("_frame") else text  # as ROS 1 spelt them

    def _refusal(self, value: Any) -> InputError:
        return InputError(f"{self.name} must be {self.accepts}, not {value!r}")


def _setting(default: Any, description: str, **rules: Any) -> Any:
    return field(default=default, metadata={"description": description, **rules})


@dataclass(frozen=True)
class Settings:
    """All settings, checked on construction. Lengths are metres and times are seconds."""

    model: str = _setting(
        "realtime",
        "realtime, gnn, gnn-baseline, mspn, nearest, linear, or the path of a checkpoint.",
        live=False,
    )
    device: str = _setting(
        "auto",
        "Where the network runs. auto takes CUDA, else the fastest CPU runtime.",
        pattern=r"auto|cpu|cuda|cuda:\d+|openvino|openvino:f32|openvino:int8|onnxruntime|onnxruntime:cuda|onnxruntime:tensorrt|torch",
        live=False,
    )
    threads: int = _setting(0, "CPU threads to use; 0 is automatic.", limits=(0, 256), live=False)
    monocular: str = _setting(
        "",
        "The monocular estimator of mspn: a Hugging Face depth model's name or folder, or a "
        "head's checkpoint. Empty is the shipped head.",
        live=False,
    )

    calibration_file: str = _setting(
        "",
        "A file with the camera's intrinsics, the LiDAR's pose, or both. "
        "What it holds is used in place of camera_info and TF.",
        live=False,
    )
    calibration_camera: str = _setting(
        "", "Which camera to take from a calibration file that holds several.", live=False
    )
    rectified: str = _setting(
        "auto",
        "Whether the image is already rectified. auto looks for 'rect' in the topic's name.",
        choices=("auto", "true", "false"),
        live=False,
    )
    camera_frame: str = _setting(
        "", "The camera's optical frame, if the image's header names another.", live=False
    )
    camera_rotation: str = _setting(
        "auto",
        "Degrees clockwise that turn the image upright for the network. "
        "The output keeps the input's orientation.",
        choices=("auto", "0", "90", "180", "270"),
    )
    stereo_offset: str = _setting(
        "auto",
        "Whether to apply the baseline in P. Ignore it if TF already gives this camera's pose.",
        choices=("auto", "apply", "ignore"),
        live=False,
    )
    mask_file: str = _setting(
        "",
        "An image of the camera's size, black where the robot sees itself. "
        "No sample is used and no depth is published there.",
        live=False,
    )

    points_kind: str = _setting(
        "auto",
        "scan: from a sensor on the robot. landmarks: in a world frame, renewed as the robot "
        "moves. map: in a world frame, valid until replaced.",
        choices=("auto", "scan", "landmarks", "map"),
        live=False,
    )
    extra_points: tuple[str, ...] = _setting((), "Topics of further LiDARs.", live=False)
    min_range: float = _setting(
        0.3, "Points nearer than this to their sensor are ignored, in metres.", limits=(0, 100)
    )
    max_range: float = _setting(
        200.0, "No deeper point is used or published, in metres.", limits=(0.1, 10000)
    )
    remove_hidden: bool = _setting(True, "Drop points that the camera cannot see.")
    remove_speckle: bool = _setting(True, "Drop lone returns in mid-air, such as rain and dust.")
    min_samples: int = _setting(
        5,
        "With fewer samples in the image, no depth is published. "
        "At 0, mspn gives its monocular estimate when there are none.",
        limits=(0, 1000000),
    )
    max_samples: int = _setting(
        0, "Thin denser input to this many samples; 0 keeps all.", limits=(0, 10000000)
    )

    trigger: str = _setting(
        "cloud",
        "Give one depth frame for each cloud, or for each image.",
        choices=("cloud", "image"),
        live=False,
    )
    sync_policy: str = _setting(
        "nearest",
        "How clouds are paired with images. approximate and exact compare header stamps.",
        name="sync.policy",
        choices=("nearest", "approximate", "exact"),
        live=False,
    )
    sync_slop: float = _setting(
        0.06,
        "The longest time between an image and the points paired with it, in seconds.",
        name="sync.slop",
        limits=(0, 10),
    )
    sync_offset: float = _setting(
        0.0,
        "Seconds added to the stamps of clouds to put them on the camera's clock.",
        name="sync.offset",
        limits=(-10000000000, 10000000000),
    )
    sync_estimate_offset: bool = _setting(
        False,
        "Estimate each cloud topic's clock offset from arrival times; sync.offset is added to it.",
        name="sync.estimate_offset",
    )

    fixed_frame: str = _setting(
        "odom",
        "The frame through which points are moved to the image's instant. "
        "Empty turns motion compensation off.",
        live=False,
    )
    pose_topic: str = _setting(
        "",
        "A pose or odometry topic to use where TF is late or absent. "
        "Its frame then serves as the fixed frame.",
        live=False,
    )
    pose_frame: str = _setting(
        "",
        "The frame whose pose the pose topic gives. "
        "Empty takes the message's child frame, else the camera.",
        live=False,
    )
    pose_timeout: float = _setting(
        0.2, "How long a frame waits for a late pose, in seconds.", limits=(0, 10)
    )
    deskew: bool = _setting(True, "Move each point by its own time, where the cloud has times.")
    accumulate: int = _setting(
        1, "Scans of each LiDAR to use for one frame; more than 1 needs poses.", limits=(1, 50)
    )
    max_age: float = _setting(
        0.5, "Older points are never used, in seconds. A map has no age.", limits=(0.001, 3600)
    )

    max_uncertainty: float = _setting(
        0.08,
        "The largest expected error of a published pixel, as a fraction of its depth.",
        limits=(0.001, 100),
    )
    depth_encoding: str = _setting(
        "32FC1",
        "32FC1 is metres, NaN where unknown. 16UC1 is millimetres, 0 where unknown or too far.",
        choices=("32FC1", "16UC1"),
    )
    max_cloud_points: int = _setting(
        20000,
        "The output cloud is thinned to at most this many points; 0 keeps all.",
        limits=(0, 40000000),
    )

    def __post_init__(self) -> None:
        for parameter in PARAMETERS.values():
            value = parameter.parse(getattr(self, parameter.attribute))
            object.__setattr__(self, parameter.attribute, value)
        if self.min_range >= self.max_range:
            raise InputError(
                f"min_range ({self.min_range}) must be less than max_range ({self.max_range})"
            )
        if 0 < self.max_samples < self.min_samples:
            raise InputError(
                f"max_samples ({self.max_samples}) must be 0, "
                f"or at least min_samples ({self.min_samples})"
            )

    def changed(self) -> dict[str, Any]:
        """Return the values that differ from their defaults, by parameter name."""
        values = {name: getattr(self, each.attribute) for name, each in PARAMETERS.items()}
        return {name: value for name, value in values.items() if value != PARAMETERS[name].default}

    def updated(self, values: Mapping[str, Any]) -> "Settings":
        """Return a copy with `values`, which are keyed by parameter name and may be text."""
        for name in values.keys() - PARAMETERS.keys():
            hint = f"; did you mean {meant}?" if (meant := similar_name(name)) else ""
            raise InputError(f"there is no parameter {name!r}{hint}")
        return replace(self, **{PARAMETERS[name].attribute: values[name] for name in values})


PARAMETERS: dict[str, Parameter] = {
    (name := entry.metadata.get("name", entry.name)): Parameter(
        attribute=entry.name, default=entry.default, **{**entry.metadata, "name": name}
    )
    for entry in fields(Settings)
}


def similar_name(name: str) -> str | None:
    """Return the parameter of which `name` looks like a misspelling."""
    close = difflib.get_close_matches(name.lower(), PARAMETERS, n=1, cutoff=0.8)
    return close[0] if close else None
