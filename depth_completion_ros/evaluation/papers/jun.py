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
COUNTS = (0, 1, 2, 5, 10, 25, 50, 100, 200, 500, 1000)
S1_COUNTS = (0, 5, 20, 50, 100, 200, 300, 400, 500, 600, 700, 800, 900, 1000)
FEW_COUNTS = (0, 5, 50, 500)
BEAMS = (0, 4, 8, 12, 16, 24, 32, 48, 64)


def _published(counts: Sequence[int], *millimetres: float) -> dict[int, float]:
    return {count: value / 1000 for count, value in zip(counts, millimetres, strict=True)}


S1 = _published(S1_COUNTS, 376, 372, 269, 210, 171, 137, 118, 106, 97, 92, 87, 83, 80, 77)
S1_OTHERS = _published(
    (*S1_COUNTS[1:11], 1000), 467, 351, 272, 209, 155, 149, 123, 111, 106, 101, 92
)
S3 = _published(BEAMS, 2377.1, 2002.0, 1478.9, 1374.9, 1193.1, 1123.2, 987.2, 944.7, 840.0)
ONE_LAYER = _published(COUNTS, 376, 372, 368, 349, 319, 261, 222, 190, 167, 121, 98)
TWO_LAYERS = _published(COUNTS, 376, 372, 367, 348, 317, 255, 210, 171, 137, 97, 77)
NO_MASK = _published(COUNTS, 376, 450, 439, 417, 385, 302, 236, 182, 144, 103, 81)
S7 = {
    0.0: _published(FEW_COUNTS, 417, 378, 222, 100),
    0.1: _published(FEW_COUNTS, 376, 352, 204, 93),
    0.3: _published(FEW_COUNTS, 292, 293, 170, 82),
    0.5: _published(FEW_COUNTS, 209, 238, 139, 72),
}
S8 = _published(COUNTS, 378, 328, 300, 255, 224, 175, 136, 111, 93, 69, 57)
S8_NLSPN = _published(COUNTS, 633, 612, 591, 537, 470, 359, 289, 226, 184, 150, 131)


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
            line("Best other method", S1_COUNTS, S1_OTHERS),
        ],
        [
            _falls(ours, (0, 5, 20, 50, 100, 200, 500, 1000)),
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
        [_falls(ours, (0, 4, 8, 16, 32, 64))],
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
        "Both models start from the aligned estimate. [MSPN](mspn.md) says how each was trained.",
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
    ours = _curve(scorer, Model("mspn"), sun, COUNTS)
    rival, linear = (_curve(scorer, Model(name), sun, COUNTS[1:]) for name in ("gnn", "linear"))
    return Section(
        "Table S8: an unseen camera",
        f"{sun.about}. The supplement uses the RealSense split, so the sizes do not compare. `gnn` "
        "stands in for NLSPN as a network with no monocular estimate.",
        _heads("Samples", COUNTS),
        [
            line("`mspn`", COUNTS, ours),
            line("`gnn`", COUNTS, rival),
            line("`linear`", COUNTS, linear),
            line("Published MSPN", COUNTS, S8),
            line("Published NLSPN", COUNTS, S8_NLSPN),
        ],
        [
            _falls(ours, (0, 5, 25, 100, 500, 1000)),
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


def _falls(ours: dict[int, Errors], counts: Sequence[int]) -> Claim:
    steps = ", ".join(str(count or "MDE") for count in counts)
    pairs = {str(more): (ours[more], ours[fewer]) for fewer, more in pairwise(counts)}
    return lower(f"The error falls at each step of {steps}", pairs)


def _beats(text: str, first: dict[int, Errors], second: Mapping[int, Errors | float]) -> Claim:
    return lower(text, {str(count): (first[count], second[count]) for count in second if count})
