"""`Completer.complete`, from arrays to arrays, beside `griddata` and eager PyTorch."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.interpolate import griddata
from scipy.spatial import QhullError

from depth_completion_ros.benchmark.cases import Case
from depth_completion_ros.benchmark.timing import Calls, Row, Subject, take_turns
from depth_completion_ros.errors import InputError
from depth_completion_ros.evaluation.metrics import metrics


def compare(subjects: Sequence[Subject], cases: Sequence[Case], rounds: int) -> list[Row]:
    """A row for `griddata` and for each subject."""
    grids = {case.sparse.shape: tuple(np.indices(case.sparse.shape)) for case in cases}
    baseline = [partial(_griddata, case.sparse, grids[case.sparse.shape]) for case in cases]
    contenders: list[Callable[[], Calls]] = [baseline.copy]
    contenders += [partial(subject.calls, cases) for subject in subjects]
    slow, *ours = take_turns(contenders, rounds)
    rows: list[Row] = [{"model": "", "method": "griddata, linear"} | slow]
    rows += [
        subject.label | times | _error(subject, cases)
        for subject, times in zip(subjects, ours, strict=True)
    ]
    eager = {s.model: row for s, row in zip(subjects, rows[1:], strict=True) if s.device == "torch"}
    samples = int(np.mean([np.count_nonzero(case.sparse) for case in cases]))
    for row in rows:
        row["speedup"] = slow["median_ms"] / row["median_ms"]
        if reference := eager.get(row["model"]):
            row["vs_torch"] = reference["median_ms"] / row["median_ms"]
            if reference.get("rmse_mm"):
                row["rmse_change_percent"] = 100 * (row["rmse_mm"] / reference["rmse_mm"] - 1)
    return [{"size": cases[0].size, "samples": samples} | row for row in rows]


def _error(subject: Subject, cases: Sequence[Case]) -> Row:
    errors = [
        metrics(call().depth, case.truth)["rmse"]
        for call, case in zip(subject.calls(cases), cases, strict=True)
        if case.truth is not None and case.truth.any()
    ]
    return {"rmse_mm": 1000 * float(np.mean(errors))} if errors else {}


def _griddata(sparse: np.ndarray, grid: tuple) -> np.ndarray:
    v, u = np.divmod(np.flatnonzero(sparse > 0), sparse.shape[1])
    try:
        return griddata((v, u), sparse[v, u], grid, method="linear")
    except (QhullError, ValueError):
        raise InputError("griddata needs three samples that are not on one line") from None
