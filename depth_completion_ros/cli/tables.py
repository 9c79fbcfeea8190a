"""Print and write rows of figures."""

import csv
import json
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

SUFFIXES = (".csv", ".md")


def show(
    rows: Sequence[dict[str, Any]], as_json: bool, columns: Sequence[str], fold: bool = True
) -> None:
    """Print every figure as JSON, or a table of `columns` whose cells `fold` to fit the screen."""
    if as_json:
        show_json(list(rows))
        return
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in columns), box=None)
    for row in rows:
        table.add_row(*(_cell(row.get(name)) for name in columns))
    Console(markup=False, emoji=False, highlight=False, width=None if fold else 10_000).print(table)


def write(file: Path, rows: Sequence[dict[str, Any]], columns: Sequence[str]) -> None:
    """Write every figure as CSV, or `columns` as Markdown, by the file's suffix."""
    if file.suffix.lower() == ".md":
        cells = ([_escaped(_cell(row.get(name))) for name in columns] for row in rows)
        file.write_text(markdown(columns, cells) + "\n", "utf-8", "replace")
        return
    with file.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        for row in _known(list(rows)):
            writer.writerow({name: _no_formula(value) for name, value in row.items()})


def markdown(heads: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """A table of cells that are Markdown already."""
    return "\n".join(f"| {' | '.join(line)} |" for line in (heads, ["---"] * len(heads), *lines))


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.splitlines()))


def _no_formula(value: Any) -> Any:
    """A spreadsheet would run text that starts so."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def show_assessment(rows: Sequence[dict[str, Any]]) -> None:
    """Print a recording's figures with a column for each model, then the errors by range."""
    models = [row["model"] for row in rows]
    names = ("rmse_mm", "mae_mm", "valid", "rmse_valid_mm", "coverage", "calibration", "flicker")
    lines = [
        {"": name} | {row["model"]: row.get(name) for row in rows}
        for name in (*names, "latency_ms")
    ]
    error = "rmse_mm" if "rmse_mm" in rows[0] else "rmse_valid_mm"
    for entries in zip(*(row["by_range"] for row in rows), strict=True):
        label = f"{error}, {entries[0]['from_m']:g} to {entries[0]['to_m']:g} m"
        lines.append({"": label} | {m: e[error] for m, e in zip(models, entries, strict=True)})
    show(lines, False, ["", *models])


def show_json(value: Any) -> None:
    """Print one line of JSON, with null for NaN."""
    print(json.dumps(_known(value)))


def _known(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _known(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_known, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _cell(value: Any) -> str:
    if isinstance(value := _known(value), float):
        return f"{value:.3f}" if value < 1 else f"{value:.1f}"
    return "" if value is None else str(value)
