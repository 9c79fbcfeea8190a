"""Refusals that come before the work, and not after it."""

from pathlib import Path
from tempfile import TemporaryFile

import typer

from depth_completion_ros.errors import InputError


def refuse(context: typer.Context, names: set[str], why: str) -> None:
    """Raise if the user gave any of these parameters, which would have no effect."""
    for parameter in context.command.params:
        origin = context.get_parameter_source(parameter.name or "")
        if parameter.name in names and origin and origin.name == "COMMANDLINE":
            raise InputError(f"{parameter.opts[0]} {why}")


def check_output(path: Path, inputs: list[Path | None], overwrite: bool) -> None:
    """Refuse a file that cannot be written, or should not be."""
    from depth_completion_ros.exports import files

    for source in inputs:
        files.check_outputs([path], source)
    files.claim_file(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=path.parent).close()
