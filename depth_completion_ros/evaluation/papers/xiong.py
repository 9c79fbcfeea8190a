"""Figure 1 and Tables 1, 5 and 6 of Xiong et al. (2020)."""

from dataclasses import replace
from statistics import fmean

import numpy as np

from depth_completion_ros.evaluation.papers.claims import Claim, Section, line, lower
from depth_completion_ros.evaluation.papers.scores import NYU_SHAPE, Frames, Model, Scorer
from depth_completion_ros.sampling import coverage, patterns

QUASI = ("r2", "plastic", "golden", "halton")
KINDS = ("random", *QUASI)
MODELS = ("gnn-baseline", "gnn")
# For each of KINDS: RMSE in metres, REL, and δ1 in percent.
TABLE_1 = {
    "gnn-baseline": {
        "rmse": (0.112, 0.101, 0.095, 0.094, 0.098),
        "rel": (0.020, 0.017, 0.016, 0.016, 0.017),
        "delta1": (99.4, 99.5, 99.5, 99.6, 99.5),
    },
    "gnn": {
        "rmse": (0.106, 0.092, 0.091, 0.087, 0.093),
        "rel": (0.016, 0.015, 0.014, 0.013, 0.015),
        "delta1": (99.5, 99.6, 99.6, 99.6, 99.5),
    },
}
TABLE_5 = {
    "gnn-baseline": dict(zip(KINDS, (0.365, 0.261, 0.262, 0.256, 0.294), strict=True)),
    "gnn": dict(zip(KINDS, (0.310, 0.238, 0.238, 0.240, 0.254), strict=True)),
}
TABLE_6 = {
    "R2R": dict(zip(KINDS, (1.831, 1.855, 1.859, 1.913, 1.895), strict=True)),
    "Q2Q": dict(zip(KINDS, (0.501, 0.487, 0.483, 0.489, 0.460), strict=True)),
}
KITTI_SAMPLES = 3000
DRAWS = 10


def figure_1(picture: str) -> Section:
    """The covering radii. `picture` is the name of their plot."""
    counts, shown = range(50, 1001, 25), (100, 200, 350, 500, 750, 1000)

    def radius(kind: str, count: int, shape: tuple) -> float:
        draws = map(np.random.default_rng, range(1 if kind in QUASI else DRAWS))
        chosen = (patterns.choose(kind, np.ones(shape, bool), count, rng) for rng in draws)
        return float(np.mean([coverage.covering_radius(one) for one in chosen]))

    ours = {kind: {n: radius(kind, n, NYU_SHAPE) for n in counts} for kind in KINDS}
    ours["poisson"] = {n: radius("poisson", n, NYU_SHAPE) for n in shown}
    swapped = {kind: {n: radius(kind, n, NYU_SHAPE[::-1]) for n in counts} for kind in QUASI}
    pairs = {f"{kind}:{n}": (ours[kind][n], ours["random"][n]) for kind in QUASI for n in counts}
    claims = [lower("Each sequence has a smaller r_min than random samples", pairs)]
    for best, first, last in ("r2", 50, 350), ("golden", 350, 750):
        for radii, how in (ours, ""), (swapped, ", with the axes swapped"):
            mean = {k: fmean(radii[k][n] for n in counts if first <= n <= last) for k in QUASI}
            text = (
                f"`{best}` has the smallest r_min of the four from {first} to {last} samples{how}"
            )
            claims.append(lower(text, {k: (mean[best], mean[k]) for k in QUASI if k != best}))
    return Section(
        "Figure 1: the covering radius",
        f"![The six patterns at 500 samples, and r_min against the count]({picture})\n\n"
        f"r_min in pixels of a 304 × 228 image. `random` and `poisson` are means of {DRAWS} draws "
        "in the table, and one draw in the picture. The paper gives curves and no numbers, and "
        "does not say which axis takes which coordinate, so its rankings are tried both ways, on "
        f"the mean over counts in steps of {counts.step}.",
        ["Samples", *shown],
        [[f"`{kind}`", *(f"{ours[kind][n]:.1f}" for n in shown)] for kind in ours],
        claims,
    )


def table_1(scorer: Scorer, nyu: Frames) -> Section:
    """The graph and the patterns on NYU."""
    figures = {
        (model, kind): scorer.figures(Model(model), nyu, f"{kind}:500")
        for model in MODELS
        for kind in (*KINDS, "poisson")
    }
    rmse = {key: value["rmse"] for key, value in figures.items()}
    lines = []
    for (model, kind), ours in figures.items():
        lines.append([f"`{model}`", f"`{kind}`"])
        for name, unit, form in ("rmse", 1000, ".0f"), ("rel", 1, ".3f"), ("delta1", 100, ".1f"):
            theirs = dict(zip(KINDS, TABLE_1[model][name], strict=True)).get(kind)
            lines[-1].append(format(unit * ours[name].mean(), form))
            lines[-1].append(
                format(theirs * (1 if name == "delta1" else unit), form) if theirs else ""
            )
    golden = {
        f"`{model}` {kind}": (rmse[model, "golden"], rmse[model, kind])
        for model in MODELS
        for kind in QUASI
        if kind != "golden"
    }
    level = {k: (rmse["gnn", k], x) for k, x in zip(KINDS, TABLE_1["gnn"]["rmse"], strict=True)}
    return Section(
        "Table 1: the graph and the patterns",
        f"500 samples on {nyu.about}. Each model has one set of weights, trained mostly on "
        "`random` and partly on `golden` samples. The paper pads its frames to 320 × 256, and "
        "has no row for `poisson`.",
        ["Model", "Pattern", "RMSE", "Published", "REL", "Published", "δ1, %", "Published"],
        lines,
        [
            *_graph_and_patterns(rmse),
            lower("`golden` is the best of the four sequences", golden),
            lower("The RMSE of `gnn` is at most the published one", level),
        ],
    )


def table_5(scorer: Scorer, kitti: Frames) -> Section:
    """From one kind of scene to the other."""
    ours = {
        model: {k: scorer.rmse(Model(model), kitti, f"{k}:{KITTI_SAMPLES}") for k in KINDS}
        for model in (*MODELS, "linear")
    }
    return Section(
        "Table 5: between indoors and outdoors",
        "The paper trains on KITTI and tests on NYU. Our weights are trained on NYU, so this goes "
        f"the other way, with no tuning: {kitti.about}, with {KITTI_SAMPLES} samples of the truth, "
        "which is NYU's number for so many pixels. Only the rankings compare, not the sizes.",
        ["RMSE", *KINDS],
        [line(f"`{model}`, NYU to KITTI", KINDS, ours[model]) for model in MODELS]
        + [line("`linear` on KITTI", KINDS, ours["linear"])]
        + [line(f"Published `{m}`, KITTI to NYU", KINDS, TABLE_5[m]) for m in MODELS],
        _graph_and_patterns({(m, kind): ours[m][kind] for m in MODELS for kind in KINDS}),
    )


def table_6(scorer: Scorer, sun: Frames) -> Section:
    """From NYU to another indoor camera, which has holes."""
    depths = [np.asarray(frame.depth) for frame in sun.frames.values()]
    holed = {
        name: replace(frame, sensor=depth * (other > 0))
        for (name, frame), depth, other in zip(
            sun.frames.items(), depths, np.roll(depths, -1, 0), strict=True
        )
    }
    hidden = (np.roll(depths, -1, 0) == 0)[np.array(depths) > 0].mean()
    frames = replace(sun, frames=holed)
    whole = {model: scorer.rmse(Model(model), frames, "sensor") for model in ("gnn", "linear")}
    thinned = {m: {k: scorer.rmse(Model(m), frames, f"{k}:500") for k in KINDS} for m in whole}
    ours = thinned["gnn"]
    return Section(
        "Table 6: to another indoor camera",
        f"SUN RGB-D stands in for Matterport3D: {sun.about}. It has no truth inside its holes, so "
        f"each frame also loses the next frame's holes, {hidden:.0%} of its depth, and is scored "
        "on all of its own. R2R gives the model all that remains, and Q2Q 500 samples of that. "
        "The paper's R2R columns are weights trained on each pattern; we have one set. "
        "Matterport3D's truth includes what its camera missed, so only the rankings compare.",
        ["RMSE", *KINDS],
        [line(f"R2R, `{model}`", KINDS, {"random": whole[model]}) for model in whole]
        + [line(f"Q2Q, `{model}`", KINDS, thinned[model]) for model in whole]
        + [line(f"Published {setting}", KINDS, row) for setting, row in TABLE_6.items()],
        [
            lower(
                "In Q2Q, each sequence beats `random`",
                {k: (ours[k], ours["random"]) for k in QUASI},
            ),
            lower("Q2Q has a lower error than R2R", {k: (ours[k], whole["gnn"]) for k in KINDS}),
        ],
    )


def _graph_and_patterns(rmse: dict[tuple[str, str], np.ndarray]) -> list[Claim]:
    graph = {kind: (rmse["gnn", kind], rmse["gnn-baseline", kind]) for kind in KINDS}
    even = {f"`{m}` {k}": (rmse[m, k], rmse[m, "random"]) for m in MODELS for k in QUASI}
    return [
        lower("`gnn` beats `gnn-baseline` at each pattern", graph),
        lower("Each sequence beats `random`", even),
    ]
