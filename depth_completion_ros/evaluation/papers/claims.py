"""A paper's claims, judged from each frame's errors, and the sections that hold them."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from depth_completion_ros.cli.tables import markdown

_WRAPPER = textwrap.TextWrapper(100, break_long_words=False, break_on_hyphens=False)
YES, NO, OPEN = "Yes", "**No**", "Not shown"
Errors = np.ndarray
"""One figure for each frame."""


@dataclass(frozen=True)
class Claim:
    """What a paper says, whether it reproduces here, and the figures that decide that."""

    text: str
    verdict: str
    evidence: str


def standard_error(values: Errors) -> float:
    """Of the mean; 0 for a figure that is exact."""
    return float(np.std(values, ddof=1) / np.sqrt(len(values))) if np.size(values) > 1 else 0.0


def lower(text: str, pairs: Mapping[str, tuple[Errors | float, Errors | float]]) -> Claim:
    """The claim that in every named pair the first is the lower.

    A pair is clear if its mean difference, frame by frame, is more than two standard errors.
    """
    changes, held, failed = list[float](), list[str](), list[str]()
    for name, (first, second) in pairs.items():
        difference = np.subtract(first, second)
        changes.append(difference.mean() / np.mean(second))
        if abs(difference.mean()) > 2 * standard_error(difference):
            (held if difference.mean() < 0 else failed).append(name)
    evidence = " to ".join(dict.fromkeys(f"{pick(changes):+.1%}" for pick in (min, max)))
    if len(pairs) > 1:
        evidence += f"; clearly lower in {len(held)} of {len(pairs)}"
        if failed:
            evidence += "; clearly higher " + (
                f"in {len(failed)}" if len(failed) > 4 else f"at {', '.join(failed)}"
            )
    return Claim(text, NO if failed else YES if len(held) == len(pairs) else OPEN, evidence)


def line(label: str, columns: Iterable[Any], metres: Mapping[Any, Errors | float]) -> list[str]:
    """A table's row of mean errors in millimetres, blank where there is none."""
    return [label, *(f"{1000 * np.mean(metres[c]):.0f}" if c in metres else "" for c in columns)]


@dataclass(frozen=True)
class Section:
    """One figure or table of a paper. `text` says what differs in data."""

    title: str
    text: str
    heads: Sequence[object]
    lines: Sequence[Sequence[str]]
    claims: Sequence[Claim]

    def markdown(self) -> str:
        """The text, the table and the verdicts."""
        verdicts = ([claim.text, claim.verdict, claim.evidence] for claim in self.claims)
        return "\n\n".join(
            [
                f"### {self.title}",
                "\n\n".join(map(_WRAPPER.fill, self.text.split("\n\n"))),
                markdown(list(map(str, self.heads)), self.lines),
                markdown(["Claim", "Reproduces", "Difference here"], verdicts),
            ]
        )
