"""`depth-completion benchmark`."""

from pathlib import Path
from typing import Annotated

import typer

from depth_completion_ros.cli import options
from depth_completion_ros.cli.tables import show


def benchmark(
    folder: Annotated[
        Path | None, typer.Argument(help="A frame folder; without one, generated streets.")
    ] = None,
    model: options.Model = "realtime",
    device: Annotated[
        list[str] | None, typer.Option(help="As the node's parameter; may be repeated.")
    ] = None,
    size: Annotated[
        list[str] | None, typer.Option(metavar="WxH", help="Resize the frames; may be repeated.")
    ] = None,
    pattern: Annotated[str, typer.Option(help="random:N, golden:N or beams:N.")] = "",
    threads: Annotated[int, typer.Option(min=0, help="0 uses every core.")] = 0,
    rounds: Annotated[int, typer.Option(min=1, help="Passes over the frames.")] = 5,
    as_json: options.AsJson = False,
) -> None:
    """Time Completer.complete beside SciPy's linear griddata, on the same frames."""
    from depth_completion_ros.completer import Completer
    from depth_completion_ros.evaluation import speed

    cases = speed.load_cases(folder, pattern)
    sized = [[case.resized(text) for case in cases] for text in size or ()] or [cases]
    completers = [Completer(model, name, threads) for name in device or ["auto"]]
    rows = [row for group in sized for row in speed.compare(completers, group, rounds)]
    show(rows, as_json, list(rows[0]))
