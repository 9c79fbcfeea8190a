"""Whether the clouds and the images are on one clock, and close enough to pair."""

from collections import defaultdict

import numpy as np

from depth_completion_ros.doctor.report import Problem
from depth_completion_ros.doctor.survey import Survey
from depth_completion_ros.doctor.trial import Trial, View
from depth_completion_ros.pipeline.pairing import DOUBTFUL_OFFSET_NS

_MIN_VIEWS = 4


class Lags:
    """How well the points fit the images a whole number of frames before and after their own."""

    def __init__(self, views: list[View], period_s: float) -> None:
        self._period_s = period_s or 1.0
        self._fits: dict[int, dict[View, float]] = defaultdict(dict)
        for view in views:
            for later_s, fit in view.fits.items():
                self._fits[round(later_s / self._period_s)][view] = fit

    def better(self, one_s: float, other_s: float) -> bool:
        """Whether the images `one_s` later clearly fit better than those `other_s` later."""
        one, other = (self._fits.get(round(s / self._period_s), {}) for s in (one_s, other_s))
        views = [view for view in one if view in other]
        if len(views) < _MIN_VIEWS:
            return False
        fits = np.array([one[view] for view in views])
        gains = fits - [other[view] for view in views]
        return bool(
            fits.sum() > 5 * np.sqrt(sum(len(view.pairs) for view in views))  # not by chance
            and gains.sum() > 0.25 * fits.sum()
            and gains.mean() > 3.5 * gains.std(ddof=1) / np.sqrt(len(views))
        )

    def best_s(self) -> float:
        """The lag at which the points fit, or 0 unless that is clearly another."""
        rivals = [lag for lag in self._fits if self.better(lag * self._period_s, 0)]
        best = max(rivals, key=lambda lag: np.mean(list(self._fits[lag].values())), default=0)
        return best * self._period_s


def check_clocks(survey: Survey, trial: Trial) -> Problem | None:
    """Arrival times cannot tell a wrong clock from a slow sensor; in motion, the edges can."""
    settings, period_s = trial.pipeline.settings, survey.of("image")[0].period_s
    if trial.monitor.clock_offset_ns is None:  # landmarks are posed at the image's time
        return None
    by_arrival_s = -settings.sync_offset
    by_arrival_s += 0 if settings.sync_estimate_offset else trial.monitor.clock_offset_ns / 1e9
    lags = Lags(trial.views, period_s)
    if by_edges_s := lags.best_s():
        both = abs(by_arrival_s - by_edges_s) < 0.6 * period_s
        offset_s = by_arrival_s if both else by_edges_s
        evidence = "The points fit the image of another moment better than their own" + (
            ", and arrival times agree." if both else f", to the nearest {period_s:.3f} s."
        )
    elif abs(by_arrival_s) * 1e9 > DOUBTFUL_OFFSET_NS and not lags.better(0, by_arrival_s):
        offset_s = by_arrival_s
        evidence = (
            "That goes by arrival times alone. If one sensor only takes that much longer to "
            "deliver, remove the parameter; a recording in motion shows which it is."
        )
    else:
        return None
    return Problem(
        "clock_offset",
        f"There is a clock offset: the clouds' stamps are {abs(offset_s):.3f} s "
        f"{'behind' if offset_s > 0 else 'ahead of'} the camera's. {evidence}",
        {"sync.offset": round(settings.sync_offset + offset_s, 3)},
    )


def check_pairing(survey: Survey, trial: Trial, expected: int) -> Problem | None:
    """Slow sensors that run out of step need a longer slop."""
    periods_s = [survey.of(role)[0].period_s for role in ("image", "points")]
    slop_s, drops = round(0.55 * min(periods_s), 3), trial.monitor.drops
    lost = drops["unpaired"] + drops["stale_points"]
    if trial.jobs < expected / 2 < lost and trial.pipeline.settings.sync_slop < slop_s <= 0.5:
        return Problem(
            "pairing",
            f"Only {trial.jobs} of {expected} frames have an image and points within sync.slop.",
            {"sync.slop": slop_s},
        )
    return None
