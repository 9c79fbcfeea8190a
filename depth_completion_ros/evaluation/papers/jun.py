"""Tables S1, S3 and S5 to S8 of the supplement to Jun et al. (2024), on MSPN."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from depth_completion_ros.evaluation.papers.claims import (
    Claim,
    Errors,
    Section,
    line,
    lower,
    standard_error,
)
from depth_completion_ros.evaluation.papers.scores import Frames, Model, Scorer

MODELS = ("mspn", "mspn-kitti", "mspn-no-mask", "mspn-conventional", "monocular")
# A count of 0 is the papers' column MDE: the monocular estimate alone.
COUNTS = (0, 1, 5, 50, 200, 500)
S1_COUNTS = (0, 5, 20, 50, 100, 200, 500, 1000)
S8_COUNTS = (0, 1, 5, 25, 100, 500, 1000)
FEW_COUNTS = (0, 5, 50, 500)
BEAMS = (0, 4, 8, 16, 32, 64)


def _published(counts: Sequence[int], *millimetres: float) -> dict[int, float]:
    return {count: value / 1000 for count, value in zip(counts, millimetres, strict=True)}


S1 = _published(S1_COUNTS, 376, 372, 269, 210, 171, 137, 97, 77)
S1_OTHERS = _published(S1_COUNTS, 500, 467, 351, 272, 209, 155, 111, 92)
S3 = _published(BEAMS, 2377.1, 2002.0, 1478.9, 1193.1, 987.2, 840.0)
ONE_LAYER = _published(COUNTS, 376, 372, 349, 222, 167, 121)
TWO_LAYERS = _published(COUNTS, 376, 372, 348, 210, 137, 97)
NO_MASK = _published(COUNTS, 376, 450, 417, 236, 144, 103)
S7 = {
    0.0: _published(FEW_COUNTS, 417, 378, 222, 100),
    0.1: _published(FEW_COUNTS, 376, 352, 204, 93),
    0.3: _published(FEW_COUNTS, 292, 293, 170, 82),
    0.5: _published(FEW_COUNTS, 209, 238, 139, 72),
}
S8 = _published(S8_COUNTS, 378, 328, 255, 175, 111, 69, 57)
S8_NLSPN = _published(S8_COUNTS, 633, 612, 537, 359, 226, 150, 131)


def table_s1(scorer: Scorer, nyu: Frames) -> Section:
    """One model at every density."""
    ours = _curve(scorer, Model("mspn"), nyu, S1_COUNTS)
    conventional = _curve(scorer, Model("mspn-conventional"), nyu, FEW_COUNTS[1:])
    return Section(
        "Table S1: the number of samples",
        f"Random samples on {nyu.about}, which Tables S5 to S7 use too. At 5 samples the "
        f"supplement gives {1000 * S1[5]:.0f} here and {1000 * TWO_LAYERS[5]:.0f} in those tables. "
        "It has no row for the conventional mode, which has no monocular estimate.",
        _heads("Samples", S1_COUNTS),
        [
            line("`mspn`", S1_COUNTS, ours),
            line("Its standard error", S1_COUNTS, {n: standard_error(ours[n]) for n in ours}),
            line("`mspn-conventional`", S1_COUNTS, conventional),
            line("Published", S1_COUNTS, S1),
            line("Published, best of the others", S1_COUNTS, S1_OTHERS),
        ],
        [
            _falls(ours),
            _beats("It beats the best of the table's other methods", ours, S1_OTHERS),
            _beats("The RMSE is at most the published one", ours, S1),
        ],
    )


def table_s3(scorer: Scorer, kitti: Frames) -> Section:
    """One model at every number of beams."""
    ours = _curve(scorer, Model("mspn-kitti"), kitti, BEAMS, "beams")
    return Section(
        "Table S3: the number of beams",
        f"{kitti.about}, in place of the benchmark's 1,000 validation frames, so the sizes do not "
        "compare. Frames of one drive are alike, so their standard errors are too small. Scans are "
        "thinned by [elevation in the image](evaluating.md#patterns).",
        _heads("Beams", BEAMS),
        [line("`mspn-kitti`", BEAMS, ours), line("Published", BEAMS, S3)],
        [_falls(ours)],
    )


def table_s5(scorer: Scorer, nyu: Frames) -> Section:
    """What each layer adds."""
    none, one, two = (_curve(scorer, Model("mspn", layers), nyu, COUNTS) for layers in range(3))
    gain = {count: two[count] / one[count] for count in (5, 500)}
    return Section(
        "Table S5: each layer",
        "Unlike the paper, `mspn` [aligns its estimate to the samples](mspn.md) before the layers. "
        "The first row is that alone, so it shows how much is left for the layers to do.",
        _heads("Samples", COUNTS),
        [
            line("No layer", COUNTS, none),
            line("One layer", COUNTS, one),
            line("Two layers", COUNTS, two),
            line("Published, one", COUNTS, ONE_LAYER),
            line("Published, two", COUNTS, TWO_LAYERS),
        ],
        [
            _beats("The first layer improves on its input", one, none),
            _beats("The second layer improves on the first", two, one),
            lower(
                "It leaves a smaller share of the error at 500 samples than at 5",
                {"": (gain[500], gain[5])},
            ),
        ],
    )


def table_s6(scorer: Scorer, nyu: Frames) -> Section:
    """The ablation of the mask."""
    masked, plain = (_curve(scorer, Model(name), nyu, COUNTS) for name in ("mspn", "mspn-no-mask"))
    gain = {count: masked[count] / plain[count] for count in (5, 500)}
    return Section(
        "Table S6: the mask",
        "Both start from the aligned estimate, and `mspn-no-mask` is a short tuning of `mspn`, not "
        "a training of its own.",
        _heads("Samples", COUNTS),
        [
            line("`mspn-no-mask`", COUNTS, plain),
            line("`mspn`", COUNTS, masked),
            line("Published, without", COUNTS, NO_MASK),
            line("Published, with", COUNTS, TWO_LAYERS),
        ],
        [
            _beats("The mask lowers the error", masked, plain),
            lower(
                "It leaves a smaller share of the error at 5 samples than at 500",
                {"": (gain[5], gain[500])},
            ),
        ],
    )


def table_s7(scorer: Scorer, nyu: Frames) -> Section:
    """Better monocular estimates."""
    ours = {c: _curve(scorer, Model("mspn", truth=c), nyu, FEW_COUNTS) for c in S7}
    pairs = {
        f"c = {better:g} with {count}": (ours[better][count], ours[worse][count])
        for worse, better in pairwise(S7)
        for count in FEW_COUNTS[1:]
    }
    return Section(
        "Table S7: other estimates",
        "The estimate is blended with the truth, c × truth + (1 − c) × estimate, with no tuning. "
        "The published rows blend that of Yuan et al. Ours is the only estimator at hand, so the "
        "supplement's five others have no counterpart.",
        _heads("Samples", FEW_COUNTS),
        [line(f"c = {c:g}", FEW_COUNTS, ours[c]) for c in S7]
        + [line(f"Published, c = {c:g}", FEW_COUNTS, S7[c]) for c in S7],
        [
            lower("Each better estimate gives better depth", pairs),
            Claim("Other estimators work as well with no tuning", "Not tested", ""),
        ],
    )


def table_s8(scorer: Scorer, sun: Frames) -> Section:
    """An unseen camera."""
    ours = _curve(scorer, Model("mspn"), sun, S8_COUNTS)
    rival, linear = (_curve(scorer, Model(name), sun, S8_COUNTS[1:]) for name in ("gnn", "linear"))
    return Section(
        "Table S8: an unseen camera",
        f"{sun.about}. The supplement uses the RealSense split, so the sizes do not compare. `gnn` "
        "stands in for NLSPN as a network with no monocular estimate.",
        _heads("Samples", S8_COUNTS),
        [
            line("`mspn`", S8_COUNTS, ours),
            line("`gnn`", S8_COUNTS, rival),
            line("`linear`", S8_COUNTS, linear),
            line("Published MSPN", S8_COUNTS, S8),
            line("Published NLSPN", S8_COUNTS, S8_NLSPN),
        ],
        [
            _falls(ours),
            _beats("`mspn` beats such a network at each count", ours, rival),
        ],
    )


def _curve(
    scorer: Scorer, model: Model, frames: Frames, counts: Sequence[int], kind: str = "random"
) -> dict[int, Errors]:
    alone = Model("monocular", truth=model.truth), frames, "random:0"
    return {n: scorer.rmse(*((model, frames, f"{kind}:{n}") if n else alone)) for n in counts}


def _heads(unit: str, counts: Sequence[int]) -> list[object]:
    return [unit, *(count or "MDE" for count in counts)]


def _falls(ours: dict[int, Errors]) -> Claim:
    pairs = {str(more): (ours[more], ours[fewer]) for fewer, more in pairwise(ours)}
    return lower("The error falls from each column to the next", pairs)


def _beats(text: str, first: dict[int, Errors], second: Mapping[int, Errors | float]) -> Claim:
    return lower(text, {str(count): (first[count], second[count]) for count in second if count})
