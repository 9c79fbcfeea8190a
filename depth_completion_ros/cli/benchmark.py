"""`depth-completion benchmark`."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from depth_completion_ros.cli import options
from depth_completion_ros.cli.tables import show, show_json

_TIMES = ("median_ms", "p99_ms")
_DOOR = ("size", "points", *_TIMES, "complete_ms", "ratio")
# Each part's heading, and the columns of its table.
_PARTS = {
    "complete": (
        "Completer.complete, arrays to arrays",
        ("size", "samples", "model", "method", *_TIMES, "speedup", "over_torch", "rmse_change_%"),
    ),
    "pipeline": ("Messages to messages, with the coloured cloud", _DOOR),
    "run": ("run, a frame from bag to bag", _DOOR),
    "node": (
        "The node at 10 Hz, from publishing the cloud to receiving the outputs",
        (*_DOOR, "dropped_%", "cpu_%", "idle_cpu_%", "peak_mb"),
    ),
    "rate": (
        "The node with a 30 Hz camera, a 10 Hz LiDAR and trigger: image",
        ("size", "points", *_TIMES, "sent", "output_hz", "dropped_%", "cpu_%", "peak_mb"),
    ),
    "scaling": (
        "Messages to messages, as pixels plus points grow",
        ("size", "points", *_TIMES, "load", "growth"),
    ),
    "start": (
        "A warm start, to the first depth",
        ("door", "model", "method", "seconds", "peak_mb", "loads"),
    ),
}
Part = Enum("Part", {name: name for name in (*_PARTS, "all")}, type=str)  # type: ignore[misc]


def benchmark(
    folder: Annotated[
        Path | None, typer.Argument(help="A frame folder; without one, generated streets.")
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
    alike = measured and "method" not in columns
    print(heading + (": {model}, {method}".format(**measured[0]) if alike else ""))
    if measured:
        lines = [{k.replace("percent", "%"): v for k, v in row.items()} for row in measured]
        show(lines, False, [name for name in columns if any(name in line for line in lines)])
    for row in rows:
        if "left_out" in row:
            print(f"Left out: {row['left_out']}")
    if part != "scaling" and (staged := [row for row in measured if row.get("stages")]):
        names = [name for name in ("size", "points", "model", "method") if name in columns]
        lines = [
            {name: row[name] for name in names} | {"stage": stage} | times
            for row in staged
            for stage, times in row["stages"].items()
        ]
        print()
        show(lines, False, list(lines[0]))
    print(flush=True)
