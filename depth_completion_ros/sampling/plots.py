"""Figure 1 of Xiong et al. (2020): the patterns, and their covering radius against the count."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from depth_completion_ros.evaluation.plots import draw_curves
from depth_completion_ros.sampling import coverage, patterns


def figure(mask: np.ndarray, kinds: Sequence[str], counts: Sequence[int], seed: int = 0) -> Figure:
    """Each pattern at the last of `counts`. A lone count gets curves from a tenth to twice it."""
    sheet = Figure((12, 4.2), constrained_layout=True)
    left, right = sheet.subfigures(1, 2, squeeze=False, width_ratios=(3, 2))[0]
    rows = 1 if len(kinds) < 3 else 2
    for place, kind in enumerate(kinds, 1):
        chosen = patterns.choose(kind, mask, counts[-1], np.random.default_rng(seed))
        axes = left.add_subplot(rows, -(-len(kinds) // rows), place, xticks=[], yticks=[])
        axes.imshow(mask, cmap="gray", vmin=-3, vmax=1)
        axes.plot(*np.nonzero(chosen)[::-1], "k.", markersize=2.5, markeredgewidth=0)
        radius = coverage.covering_radius(chosen, mask)
        axes.set_title(f"{kind}:{counts[-1]}, r_min {radius:.1f} px", fontsize=10)
    if len(counts) == 1:
        counts = sorted({max(1, counts[0] * step // 10) for step in range(1, 21)})
    curves: dict[str, dict[float, float]] = {kind: {} for kind in kinds}
    for row in coverage.survey(mask, kinds, counts, seed):
        curves[row["pattern"]][row["count"]] = row["r_min_px"]
    draw_curves(right.add_subplot(xlabel="Samples", ylabel="r_min (px)"), curves)
    return sheet
