"""`depth-completion evaluate` on a data set: every model at every pattern."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track

from depth_completion_ros.cli import options, tables
from depth_completion_ros.cli.guards import check_output
from depth_completion_ros.cli.lists import numbers, words
from depth_completion_ros.completer import Completer
from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation import protocol
from depth_completion_ros.evaluation.protocol import Pattern
from depth_completion_ros.evaluation.submission import submitted
from depth_completion_ros.evaluation.tally import in_millimetres
from depth_completion_ros.exports import files
from depth_completion_ros.sampling.patterns import KINDS
from depth_completion_ros.training.datasets import Dataset, Frame

_COLUMNS = [
    *("model", "pattern", "rmse_mm", "mae_mm", "rel", "irmse", "imae"),
    *("delta1", "delta2", "delta3", "uncertainty_mm", "valid"),
]


def expand(
    frames: Dataset,
    pattern: list[str] | None,
    samples: list[str] | None,
    beams: list[str] | None,
    outliers: list[str] | None,
) -> list[Pattern]:
    """The patterns that the options ask for: bare kinds at each count, all at each share."""
    counts, given = numbers(samples, "--samples"), words(pattern)
    if counts and not set(given) & set(KINDS):
        if given:
            raise InputError("--samples needs a --pattern without a count, such as golden")
        given = ["random"]
    inputs = []
    for text in given:
        bare = [Pattern(text, count) for count in counts or [500] if text in KINDS]
        inputs += bare or [Pattern.parse(text)]
    inputs += [Pattern("beams", count) for count in numbers(beams, "--beams", least=1)]
    inputs = inputs or [Pattern.parse(protocol.default_pattern(frames))]
    if shares := [_share(text) for text in words(outliers)]:
        if any(one.outliers for one in inputs):
            raise InputError("give outliers in --pattern or in --outliers, not in both")
        inputs = [replace(one, outliers=share) for share in shares for one in inputs]
    return list({str(one): one for one in inputs}.values())


def _share(text: str) -> float:
    if not re.fullmatch(r"0|\d+\.?\d* ?%", text):
        raise InputError(f"--outliers takes percentages, as 0,5%,10%; not {text!r}")
    return float(text.rstrip("%")) / 100


def open_models(
    names: list[str], device: str, monocular: str, maps: Path | None
) -> tuple[dict[str, Completer], protocol.Priors | None]:
    """The models by name, and what reads the precomputed monocular `maps`."""
    if maps and monocular and not monocular.endswith("precomputed"):
        raise InputError("with --priors, --monocular can only be inverse:precomputed")
    monocular = monocular or ("precomputed" if maps else "")
    completers = {name: Completer(name, device, monocular=monocular) for name in names}
    if monocular and not any(one.uses_monocular for one in completers.values()):
        raise InputError("--monocular and --priors are for a model with an estimator, such as mspn")
    return completers, partial(_read_prior, maps) if maps else None


def _read_prior(maps: Path, name: str, frame: Frame) -> np.ndarray:
    from depth_completion_ros.networks.monocular.maps import read_map

    return read_map(maps, name, frame.rgb.shape[:2])


@dataclass(frozen=True)
class Outputs:
    """The files to write, beside what is printed."""

    table: Path | None
    plot: Path | None
    submission: Path | None

    def claim(self, source: Path, overwrite: bool) -> None:
        """Refuse, before the work, what could not be written after it."""
        from depth_completion_ros.evaluation.plots import SUFFIXES

        endings = (self.table, tables.SUFFIXES), (self.plot, SUFFIXES), (self.submission, [".zip"])
        for path, suffixes in endings:
            if path:
                files.claim_file(path, overwrite, suffixes)
                check_output(path, [source], overwrite)


def sweep(
    frames: Dataset,
    completers: dict[str, Completer],
    priors: protocol.Priors | None,
    inputs: list[Pattern],
    every: int,
    outputs: Outputs,
    as_json: bool,
) -> list[dict[str, Any]]:
    """Score, print and write. Returns a row for each model and pattern."""
    names = frames.names[::every]
    if outputs.submission and (len(completers) * len(inputs) > 1 or every > 1):
        raise InputError("--submission takes one model, one pattern and every frame")
    scored = not outputs.submission or frames.read(names[0]).depth is not None
    if not scored and (outputs.table or outputs.plot):
        raise InputError(f"{frames.path} has no truth, so there is no --table or --plot")
    rows = []
    for model, completer in completers.items():
        options.note(f"{model}: {len(names)} frames, {completer.runtime}")
        for row in _rows(frames, names, completer, priors, inputs, outputs.submission, scored):
            rows.append({"model": model, **row})
    if scored or as_json:
        tables.show(rows, as_json, _COLUMNS, fold=False)
    if outputs.table:
        with files.whole_file(outputs.table) as draft:
            tables.write(draft, rows, _COLUMNS)
    if outputs.plot:
        from depth_completion_ros.evaluation.plots import sweep_figure

        with files.whole_file(outputs.plot) as draft:
            sweep_figure(rows).savefig(draft)
    for path in filter(None, (outputs.table, outputs.plot, outputs.submission)):
        options.note(f"Wrote {path}")
    return rows


def _rows(
    frames: Dataset,
    names: list[str],
    completer: Completer,
    priors: protocol.Priors | None,
    inputs: list[Pattern],
    submission: Path | None,
    scored: bool,
) -> Iterator[dict[str, Any]]:
    figures: dict[str, list[dict[str, float]]] = {str(one): [] for one in inputs}
    console = Console(stderr=True)
    shown = track(
        names, "Scoring", console=console, transient=True, disable=not console.is_terminal
    )
    stream = protocol.outcomes(
        completer, ((n, frames.read(n)) for n in shown), list(figures), priors
    )
    with closing(submitted(stream, submission) if submission else stream) as outcomes:
        for outcome in outcomes:
            errors = outcome.figures() if scored else {}
            figures[outcome.pattern].append(errors | {"samples": float(outcome.samples)})
    for one in inputs:
        means = in_millimetres(protocol.average(figures[str(one)]))
        yield {"pattern": str(one), **means, **vars(one), "frames": len(names)}
