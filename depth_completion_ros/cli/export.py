"""`depth-completion export`."""

from pathlib import Path
from typing import Annotated

import typer

from depth_completion_ros.cli import options
from depth_completion_ros.errors import InputError


def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="The ONNX file to write.")],
    model: options.Model = "realtime",
    overwrite: options.Overwrite = False,
) -> None:
    """Write a network as an ONNX graph of standard operators, for any image size."""
    from depth_completion_ros.networks.checkpoint import read_checkpoint
    from depth_completion_ros.runtimes.export import cached_onnx

    if output.exists() and not overwrite:
        raise InputError(f"{output} exists; choose another output, or pass --overwrite")
    output.write_bytes(cached_onnx(read_checkpoint(model)))
