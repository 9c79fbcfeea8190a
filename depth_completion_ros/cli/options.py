"""What several commands share: options, and the progress bar."""

import signal
import sys
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depth_completion_ros.errors import InputError
from depth_completion_ros.settings import Settings

if TYPE_CHECKING:
    from depth_completion_ros.bags import Message, Recording

RECORDINGS = "A ROS 2 bag, a ROS 1 bag, a KITTI raw drive or a TUM sequence."
Source = Annotated[Path, typer.Argument(metavar="INPUT", help=RECORDINGS)]
Image = Annotated[str, typer.Option(help="The camera's topic.")]
CameraInfo = Annotated[str, typer.Option(help="The topic of its CameraInfo.")]
Points = Annotated[
    list[str] | None, typer.Option(help="The topic of the points; repeat for several LiDARs.")
]
Pose = Annotated[str, typer.Option(help="A pose or odometry topic, where TF has none.")]
Calibration = Annotated[Path | None, typer.Option(help="A calibration file.")]
Start = Annotated[float, typer.Option(help="Begin this many seconds into the recording.")]
End = Annotated[float | None, typer.Option(help="Stop this many seconds into the recording.")]
OutputBag = Annotated[
    Path, typer.Option("--output", "-o", help="The ROS 2 bag to write: a folder.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Model = Annotated[str, typer.Option(help="A model's name, or a checkpoint's path.")]
Device = Annotated[
    str,
    typer.Option(
        help="auto, cpu, cuda, openvino, openvino:f32, openvino:int8, onnxruntime, "
        "onnxruntime:cuda, onnxruntime:tensorrt or torch."
    ),
]
ParamsFile = Annotated[Path | None, typer.Option(help="The node's parameter file.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--param", "-p", metavar="NAME:=VALUE", help="Set any parameter of the node."),
]


def settings_from(
    params_file: Path | None, assignments: list[str] | None, **flags: object
) -> Settings:
    """The settings of a parameter file, overridden by `-p`, and then by the flags given."""
    from depth_completion_ros.parameter_file import load_settings

    values: dict[str, object] = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"write a parameter as NAME:=VALUE, not {assignment!r}")
        values[name.rstrip(": ")] = value
    values |= {name: value for name, value in flags.items() if value}
    return (load_settings(params_file) if params_file else Settings()).updated(values)


def find_roles(
    recording: "Recording",
    settings: Settings,
    image: str = "",
    camera_info: str = "",
    points: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
) -> dict[str, str]:
    """The topics to use and their roles. Tells the user of them, and of what the bag has lost."""
    from depth_completion_ros.bags import find_topics

    told = len(recording.damage)
    _tell_damage(recording, 0)
    try:
        roles = find_topics(recording, image, camera_info, points or (), settings, exclude)
    finally:
        _tell_damage(recording, told)
    for name, role in roles.items():
        note(f"{role}: {name}")
    return roles


def _tell_damage(recording: "Recording", told: int) -> None:
    for text in recording.damage[told:]:
        note(f"warning: {text}")


def with_progress(
    recording: "Recording", names: Collection[str]
) -> Generator["Message", None, None]:
    """The messages of the named topics, with a progress bar on standard error."""
    from rich.console import Console
    from rich.progress import track

    total = sum(recording.topics[name].count for name in names)
    console = Console(stderr=True)
    told = len(recording.damage)
    yield from track(recording.messages(names), "Reading", total, console=console)
    _tell_damage(recording, told)


@contextmanager
def interruptible() -> Iterator[None]:
    """Take SIGTERM as Ctrl-C, so that files are closed before the process ends."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def log(level: str, text: str) -> None:
    """A pipeline's log, as notes."""
    note(f"{level}: {text}")


def note(text: str) -> None:
    """Tell the user something, apart from the results on standard output."""
    print(text, file=sys.stderr)
