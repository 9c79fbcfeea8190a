"""Figures against the number of samples."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

SUFFIXES = (".png", ".svg", ".pdf")
_FIGURES = {"rmse_mm": "RMSE (mm)", "mae_mm": "MAE (mm)", "rel": "REL"}


def draw_curves(axes: Axes, curves: Mapping[str, Mapping[float, float]], key: bool = True) -> None:
    """Draw named curves on logarithmic axes. The names stay text."""
    lines = [
        axes.plot(*zip(*sorted(points.items()), strict=True), marker=".os^"[place // 10 % 4])[0]
        for place, points in enumerate(curves.values())
    ]
    axes.set(xscale="log", yscale="log")
    for axis in axes.xaxis, axes.yaxis:
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 5 * low else range(1, 10)))
        axis.set_major_formatter(FormatStrFormatter("%g"))
        axis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.25)
    if key:
        axes.legend(lines, [" " + name.replace("$", r"\$") for name in curves], fontsize=8)


def sweep_figure(rows: Sequence[dict[str, Any]]) -> Figure:
    """A row of plots for beams and one for the other patterns, with a curve a model and pattern."""
    groups: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for row in rows:
        groups["Beams" if row["kind"] == "beams" else "Samples"].append(row)
    sheet = Figure((13, 4 * len(groups)), constrained_layout=True)
    grid = sheet.subplots(len(groups), len(_FIGURES), squeeze=False)
    for panels, (across, group) in zip(grid, groups.items(), strict=True):
        for axes, (name, label) in zip(panels, _FIGURES.items(), strict=True):
            curves: dict[str, dict[float, float]] = defaultdict(dict)
            for row in group:
                outliers = f", {100 * row['outliers']:g}% outliers" if row["outliers"] else ""
                count = row["samples"] if row["count"] is None else row["count"]
                if count:  # a logarithmic axis has no 0
                    curves[f"{row['model']}, {row['kind']}{outliers}"][count] = row[name]
            axes.set(xlabel=across, ylabel=label)
            draw_curves(axes, curves, key=axes is panels[0])
    return sheet
