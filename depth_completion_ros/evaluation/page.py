"""One self-contained HTML page of an assessment. Names from the recording stay text."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cv2
import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from depth_completion_ros import pictures
from depth_completion_ros.evaluation.assessment import Assessment, Exhibit

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito
PICTURE_WIDTH = 800
COLUMNS = {
    "rmse_mm": ("RMSE", "{:,.0f} mm", "over every point of the truth, published or not"),
    "mae_mm": ("MAE", "{:,.0f} mm", "the mean absolute error there"),
    "valid": ("Published", "{:.0%}", "the share of the truth that gets a published depth"),
    "rmse_valid_mm": ("RMSE, published", "{:,.0f} mm", "over that share"),
    "coverage": ("Coverage", "{:.0%}", "the share of the image that is published"),
    "calibration": ("Calibration", "{:.2f}", "error over stated uncertainty; 1 is right"),
    "flicker": ("Flicker", "{:.2%}", "how far tracked points stray from steady motion"),
    "latency_ms": ("Latency", "{:,.0f} ms", "the median"),
}
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Depth completion: {{ facts["Recording"] }}</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto;
  padding: 0 1rem; color: #1b1f23; background: #fff; overflow-wrap: anywhere }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .15rem 1rem }
dt { font-weight: 600 } dd, figure { margin: 0 } figcaption, small { color: #57606a }
.wide { overflow-x: auto } table { border-collapse: collapse; width: 100% }
th, td { padding: .35rem .6rem; border-bottom: 1px solid #d0d7de; text-align: right;
  white-space: nowrap; font-variant-numeric: tabular-nums }
tr > :first-child { text-align: left } img { width: 100% }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr));
  gap: 1rem } h3 { margin-bottom: .3rem; font-size: 1rem }
</style>
{% macro key(row) %}<span style="color: {{ row.colour }}">&#9632;</span> {{ row.model }}
{%- endmacro %}
<h1>Depth completion report</h1>
<dl>{% for name, text in facts.items() %}<dt>{{ name }}<dd>{{ text }}{% endfor %}</dl>
<h2>Figures</h2>
<div class="wide"><table>
<tr><th>Model{% for title, _, _ in columns.values() %}<th>{{ title }}{% endfor %}
{% for row in rows %}<tr><td>{{ key(row) }}{% for cell in row.cells %}<td>{{ cell }}{% endfor %}
{% endfor %}</table></div>
<p><small>{% for title, _, meaning in columns.values() %}<b>{{ title }}</b>: {{ meaning }}.
{% endfor %}</small>
{% if plots %}<h2>Plots</h2>
<p>{% for row in rows %}{{ key(row) }} &emsp;{% endfor %}
<div class="pair">{% for caption, source in plots %}
<figure><img alt="{{ caption }}" src="{{ source }}"><figcaption>{{ caption }}</figcaption></figure>
{% endfor %}</div>{% endif %}
{% if worst %}<h2>The worst frames of {{ rows[0].model }}</h2>
<p>First the published depth, red near and blue far. Then the error at the truth: red is too far,
blue too near, at full strength from 20% of the depth; white is right.
{% for exhibit, sources in worst %}
<h3>{{ "%.1f" % exhibit.seconds }} s into the recording: RMSE
{{ "{:,.0f}".format(1000 * exhibit.rmse_m) }} mm</h3>
<div class="pair"><img alt="Depth" src="{{ sources[0] }}"><img alt="Error" src="{{ sources[1] }}">
</div>{% endfor %}{% endif %}
</html>
"""


def render(assessment: Assessment, facts: Mapping[str, str]) -> str:
    """The page, headed by `facts`, of which one is "Recording"."""
    rows = [
        row | {"colour": COLOURS[place % len(COLOURS)], "cells": list(_cells(row))}
        for place, row in enumerate(assessment.rows)
    ]
    return jinja2.Template(_PAGE, autoescape=True).render(
        facts=facts,
        columns=COLUMNS,
        rows=rows,
        plots=list(_plots(rows)) if rows[0]["by_range"] else [],
        worst=[(exhibit, _pictures(exhibit)) for exhibit in assessment.worst],
    )


def _cells(row: dict[str, Any]) -> Iterator[str]:
    for name, (_, form, _) in COLUMNS.items():
        yield form.format(row[name]) if np.isfinite(row.get(name, np.nan)) else "–"


def _plots(rows: Sequence[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    """Captions and pictures. The key is in the page, so no name is drawn."""
    ranges = rows[0]["by_range"]
    labels = [f"{entry['from_m']:g}+" for entry in ranges]
    error, valid = _axes("Depth (m)", "RMSE (mm)"), _axes("Depth (m)", "Published (%)")
    trust, history = _axes("Uncertainty (mm)", "Mean error (mm)"), _axes("Time (s)", "RMSE (mm)")
    for place, row in enumerate(rows):
        style = {"color": row["colour"], "marker": ".", "zorder": 9 - place / len(rows)}
        error.plot(labels, _column(row["by_range"], "rmse_mm"), **style)
        error.plot(labels, _column(row["by_range"], "rmse_valid_mm"), linestyle="--", **style)
        valid.plot(labels, 100 * _column(row["by_range"], "valid"), **style)
        bins = [entry for entry in row["by_uncertainty"] if entry["points"] >= 20]
        trust.plot(_column(bins, "uncertainty_mm"), _column(bins, "mae_mm"), **style)
        history.plot(*row["over_time"].values(), linewidth=1, markersize=2, **style)
    error.set_yscale("log")
    trust.set(xscale="log", yscale="log")
    trust.plot(*[trust.get_xlim()] * 2, color="grey", linestyle=":")
    for axis in error.yaxis, trust.xaxis, trust.yaxis:
        axis.set_major_formatter(FormatStrFormatter("%g"))
        axis.set_minor_formatter(NullFormatter())
    valid.set_ylim(0, 103)
    history.set_ylim(bottom=0)
    yield "Error by range: every point (solid), and the published ones (dashed).", _svg(error)
    yield "The share of the truth that is published, by range.", _svg(valid)
    yield "Calibration. Above the dotted line, errors are larger than stated.", _svg(trust)
    yield "Error frame by frame. A hold-out changes its points every third frame.", _svg(history)


def _column(entries: list[dict[str, float]], name: str) -> np.ndarray:
    return np.array([entry[name] for entry in entries])


def _axes(across: str, up: str) -> Axes:
    axes = Figure((6, 3.3), constrained_layout=True).add_subplot(xlabel=across, ylabel=up)
    axes.grid(alpha=0.25)
    return axes


def _svg(axes: Axes) -> str:
    drawing = io.BytesIO()
    axes.figure.savefig(drawing, format="svg")  # type: ignore[union-attr]
    return _embedded("svg+xml", drawing.getvalue())


def _pictures(exhibit: Exhibit) -> list[str]:
    rgb, estimate = exhibit.frame.rgb, exhibit.estimate
    v, u = np.nonzero((exhibit.truth_m > 0) & (estimate.valid | estimate.dense))
    excess = np.clip((estimate.depth_m[v, u] / exhibit.truth_m[v, u] - 1) / 0.2, -1, 1)
    fading = np.column_stack([np.maximum(-excess, 0), np.abs(excess), np.maximum(excess, 0)])
    errors, radius = cv2.convertScaleAbs(rgb, alpha=0.5), 1 + rgb.shape[1] // PICTURE_WIDTH
    for at in np.argsort(np.abs(excess)):  # the worst on top
        cv2.circle(errors, (int(u[at]), int(v[at])), radius, (255 - 255 * fading[at]).tolist(), -1)
    scale, sources = min(1.0, PICTURE_WIDTH / rgb.shape[1]), []
    for picture in pictures.preview(rgb, estimate.depth_m, estimate.valid), errors:
        small = cv2.resize(picture[..., ::-1], None, None, scale, scale, cv2.INTER_AREA)
        jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
        sources.append(_embedded("jpeg", jpeg.tobytes()))
    return sources


def _embedded(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
