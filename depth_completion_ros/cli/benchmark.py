"""`depth-completion benchmark`."""

from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from depth_completion_ros.cli import options
from depth_completion_ros.cli.tables import show, show_json

_TIMES = ("median", "p99")
_DOOR = ("size", "points", *_TIMES)
# Each part's heading, and the columns of its table.
_PARTS = {
    "complete": (
        "Completer.complete, arrays to arrays",
        ("size", "model", "method", *_TIMES, "speedup", "vs_torch", "rmse_%"),
    ),
    "pipeline": ("Messages to messages", (*_DOOR, "complete", "ratio")),
    "run": ("run, a frame from bag to bag", (*_DOOR, "complete", "ratio")),
    "node": (
        "The node at 10 Hz, publish to receipt",
        (*_DOOR, "ratio", "dropped_%", "cpu_%", "idle_%", "peak_mb"),
    ),
    "rate": (
        "The node at 30 Hz, trigger: image",
        (*_DOOR, "sent", "dropped_%", "cpu_%", "peak_mb"),
    ),
    "scaling": ("Messages to messages, growing", (*_DOOR, "load", "growth")),
    "start": (
        "Warm start to first depth",
        ("door", "model", "method", "seconds", "peak_mb", "loads"),
    ),
}
# So that a table fits a terminal; the JSON has the long names.
_SHORT = {
    "median_ms": "median",
    "p99_ms": "p99",
    "complete_ms": "complete",
    "rmse_change_percent": "rmse_%",
    "dropped_percent": "dropped_%",
    "cpu_percent": "cpu_%",
    "idle_cpu_percent": "idle_%",
}
Part = Enum("Part", {name: name for name in (*_PARTS, "all")}, type=str)  # type: ignore[misc]


def benchmark(
    folder: Annotated[
        Path | None, typer.Argument(help="A data set; without one, generated streets.")
    ] = None,
    part: Annotated[
        list[Part] | None, typer.Option(help="What to time; repeat. The default is complete.")
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(help="A name, a checkpoint's path, or all; repeat.")
    ] = None,
    device: Annotated[
        list[str] | None, typer.Option(help="As the node's parameter, or all; repeat.")
    ] = None,
    size: Annotated[
        list[str] | None, typer.Option(metavar="WxH", help="Resize the frames, or all; repeat.")
    ] = None,
    points: Annotated[
        list[int] | None,
        typer.Option(min=100, max=2_000_000, help="In each cloud; repeat. The default is 120000."),
    ] = None,
    pattern: Annotated[str, typer.Option(help="random:N, golden:N or beams:N.")] = "",
    threads: Annotated[int, typer.Option(min=0, help="0 uses every core.")] = 0,
    rounds: Annotated[int, typer.Option(min=1, help="Passes over the frames.")] = 5,
    seconds: Annotated[
        int, typer.Option(min=1, max=3600, help="How long the node is timed for.")
    ] = 10,
    as_json: options.AsJson = False,
) -> None:
    """Time each stage, model and runtime, `run` and the node, beside SciPy's griddata."""
    from depth_completion_ros.benchmark import plan
    from depth_completion_ros.benchmark.cases import load_cases

    cases = load_cases(folder, pattern)
    sizes = plan.spelt_out(size or (), plan.SIZES)
    for text in sizes:  # a bad one is refused before the work
        cases[0].resized(text)
    subjects = plan.load_subjects(model or ["realtime"], device or ["auto"], threads, options.note)
    work = plan.Plan(subjects, cases, sizes, points or [120_000], rounds, seconds)
    everything = []
    with options.interruptible():
        for name in plan.spelt_out([each.value for each in part or ()] or ["complete"], [*_PARTS]):
            everything += (rows := work.measure(name))
            if not as_json:
                _show(name, rows)
    if as_json:
        show_json(everything)
    elif not part:
        options.note("--part all also times the pipeline, run, the node and start-up.")


def _show(part: str, rows: list[dict[str, Any]]) -> None:
    heading, columns = _PARTS[part]
    measured = [row for row in rows if "left_out" not in row]
    if measured and "method" not in columns:
        heading += " ({model}, {method})".format(**measured[0])
    print(heading + (", in ms" if measured and "median" in columns else ""))
    _table(measured, columns)
    if "left_out" in rows[-1]:
        print(f"Left out: {rows[-1]['left_out']}")
    if part in ("complete", "pipeline"):
        stages = [
            row | {"stage": name} | times
            for row in measured
            for name, times in row["stages"].items()
        ]
        _table(stages, [*columns[: columns.index("median")], "stage", *_TIMES])


def _table(rows: list[dict[str, Any]], columns: Sequence[str]) -> None:
    lines = [
        {_SHORT.get(name, name): value for name, value in row.items()}
        | {"method": row.get("method", "").removesuffix(" on the CPU")}
        for row in rows
    ]
    if lines:
        show(lines, False, [name for name in columns if any(name in line for line in lines)])
        print(flush=True)
