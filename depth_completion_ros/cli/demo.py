"""`depth-completion demo`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from depth_completion_ros.cli import options
from depth_completion_ros.errors import InputError


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The PNG picture to save.")] = Path(
        "demo.png"
    ),
    model: options.Model = "realtime",
    device: options.Device = "auto",
    beams: Annotated[int, typer.Option(min=1, max=128, help="Beams of the simulated LiDAR.")] = 32,
    frames: Annotated[int, typer.Option(min=1, max=10_000, help="Frames to time.")] = 20,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Play a photograph and a simulated LiDAR to the real node, and score its depth."""
    import PIL.Image

    from depth_completion_ros.demo import play

    if output.exists() and not overwrite:
        raise InputError(f"{output} exists; choose another output, or pass --overwrite")
    output.parent.mkdir(parents=True, exist_ok=True)
    options.note("Starting the node. The first start compiles it, which can take a minute.")
    outcome = play(model, device, beams, frames)
    PIL.Image.fromarray(outcome.picture()).save(output, "PNG")
    figures = outcome.figures()
    if as_json:
        print(json.dumps(figures))
        return
    print(f"From {figures['samples']} points, the node published {figures['coverage']:.0%} of the")
    print("pixels that have a true depth. On those pixels:\n")
    print(f"{'':22}{'RMSE':>9}{'MAE':>10}")
    for name, key in ((Path(model).stem, "node"), ("linear interpolation", "linear")):
        print(f"{name:22}{figures[f'{key}_rmse_mm']:6.0f} mm{figures[f'{key}_mae_mm']:7.0f} mm")
    print(f"\nLatency over DDS: {figures['latency_ms']:.0f} ms (median of {frames} frames)")
    print(f"Picture: {output}")
