"""What several commands share: options, and the progress bar."""

import sys
from collections.abc import Collection, Generator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depth_completion_ros.errors import InputError
from depth_completion_ros.settings import Settings

if TYPE_CHECKING:
    from depth_completion_ros.bags import Message, Recording

OutputBag = Annotated[
    Path, typer.Option("--output", "-o", help="The ROS 2 bag to write: a folder.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Model = Annotated[str, typer.Option(help="A model's name, or a checkpoint's path.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, openvino, onnxruntime or torch.")]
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


def with_progress(
    recording: "Recording", names: Collection[str]
) -> Generator["Message", None, None]:
    """The messages of the named topics, with a progress bar on standard error."""
    from rich.console import Console
    from rich.progress import track

    total = sum(recording.topics[name].count for name in names)
    console = Console(stderr=True)
    yield from track(recording.messages(names), "Reading", total, console=console)


def note(text: str) -> None:
    """Tell the user something, apart from the results on standard output."""
    print(text, file=sys.stderr)
