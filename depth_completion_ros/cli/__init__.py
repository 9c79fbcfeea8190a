"""The `depth-completion` command. Each subcommand imports its libraries only when it runs."""

import sys
from importlib import import_module

import typer

from depth_completion_ros.errors import DepthCompletionError

# Each is a function in the module of the same name.
COMMANDS: list[str] = [
    "demo",
    "run",
    "doctor",
    "play",
    "convert",
    "evaluate",
    "train",
    "export",
    "sample",
    "monocular",
    "benchmark",
]

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _root() -> None:
    """Dense depth from a camera and a LiDAR, SLAM points or a sparse depth image."""


for _name in COMMANDS:
    app.command(_name)(getattr(import_module(f"{__name__}.{_name}"), _name))


def main() -> None:
    """Run the command line. What the user can put right is one line, with no traceback."""
    try:
        app(prog_name="depth-completion")
    except (DepthCompletionError, OSError) as error:
        sys.exit(f"error: {error}")
