"""`depth-completion evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from depth_completion_ros.cli import options
from depth_completion_ros.cli.tables import show

_MILLIMETRES = ("rmse", "mae", "uncertainty", "rmse_surest", "rmse_valid")


def evaluate(
    folder: Annotated[Path, typer.Argument(help="A frame folder with truth.")],
    model: Annotated[
        list[str] | None, typer.Option(help="A name or a checkpoint's path; may be repeated.")
    ] = None,
    pattern: Annotated[
        list[str] | None, typer.Option(help="random:N, golden:N or beams:N; may be repeated.")
    ] = None,
    device: options.Device = "auto",
    as_json: options.AsJson = False,
) -> None:
    """Score models against a folder's truth: errors in mm, averaged over frames."""
    from depth_completion_ros.completer import Completer
    from depth_completion_ros.evaluation.protocol import default_pattern, score
    from depth_completion_ros.training.folders import FrameFolder

    frames, rows = FrameFolder(folder), []
    for name in model or ["realtime"]:
        completer = Completer(name, device)
        for samples in pattern or [default_pattern(frames)]:
            options.note(f"{name} at {samples}: {len(frames.names)} frames, {completer.runtime}")
            figures = score(completer, ((n, frames.read(n)) for n in frames.names), samples)
            figures = {f"{key}_mm": 1000 * figures.pop(key) for key in _MILLIMETRES} | figures
            rows.append({"model": name, "pattern": samples, **figures})
    show(rows, as_json, ["model", "pattern", "rmse_mm", "mae_mm", "uncertainty_mm", "rel", "valid"])
