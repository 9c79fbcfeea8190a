"""`depth-completion monocular`."""

from pathlib import Path
from typing import Annotated

import typer

from depth_completion_ros.cli import options
from depth_completion_ros.errors import InputError
from depth_completion_ros.settings import Settings


def monocular(
    source: Annotated[Path, typer.Argument(metavar="DATA", help="A frame folder or a data set.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for NAME.npy.")],
    estimator: Annotated[
        str,
        typer.Option(
            "--monocular",
            help="A Hugging Face depth model's name or folder, or a head's checkpoint. "
            "By default the shipped head, whose backbone is downloaded once.",
        ),
    ] = "",
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Write each frame's monocular estimate, for mspn to be scored or trained on many times."""
    from rich.console import Console
    from rich.progress import track

    from depth_completion_ros.networks.monocular import open_estimator
    from depth_completion_ros.networks.monocular.maps import write_map
    from depth_completion_ros.networks.published import torch_device
    from depth_completion_ros.training.datasets import open_dataset

    frames = open_dataset(source)
    if not overwrite and any((output / f"{name}.npy").exists() for name in frames.names):
        raise InputError(f"{output} holds such maps; choose another output, or pass --overwrite")
    run = open_estimator(estimator, torch_device(Settings(device=device).device))
    for name in track(frames.names, "Estimating", console=Console(stderr=True)):
        write_map(output, name, run(frames.read(name).rgb))
    kind = "inverse depth; read them with --monocular inverse:precomputed"
    options.note(f"Wrote {len(frames.names)} maps to {output}: {kind if run.inverse else 'metres'}")
