"""What an examination found."""

import textwrap
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from depth_completion_ros.settings import Settings


@dataclass(frozen=True)
class Problem:
    """`kind` is a fixed name for scripts. `fix` has the parameters that put it right, if any do."""

    kind: str
    text: str
    fix: dict[str, Any] = field(default_factory=dict)


@dataclass
class Report:
    """`settings` has every fix in it. `facts` are lines by heading, and `figures` their numbers."""

    settings: Settings
    facts: dict[str, list[str]] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    picture: np.ndarray | None = None

    def add(self, problem: Problem) -> None:
        """Record a problem, and take its fix."""
        self.problems.append(problem)
        self.settings = self.settings.updated(problem.fix)

    def has(self, *kinds: str) -> bool:
        """Whether a problem of one of these kinds is known."""
        return any(problem.kind in kinds for problem in self.problems)

    def as_dict(self) -> dict[str, Any]:
        """The figures and findings, for JSON."""
        findings = {"problems": list(map(asdict, self.problems)), "notes": self.notes}
        return self.figures | findings | {"parameters": self.settings.changed()}

    def as_text(self) -> str:
        """The report, to read."""
        problems = [
            f"[{problem.kind}] {problem.text}"
            + "".join(f" The parameter file sets {n}: {v}." for n, v in problem.fix.items())
            for problem in self.problems
        ]
        sections = self.facts | {"Notes": self.notes, "Problems": problems or ["None found."]}
        lines = []
        for heading, entries in sections.items():
            lines += [heading, *map(_wrapped, entries), ""] if entries else []
        return "\n".join(lines)


def _wrapped(text: str) -> str:
    """Names come from the recording, and must not steer the terminal. Commands stay whole."""
    prose, *commands = (
        "".join(c if c.isprintable() else "?" for c in line) for line in text.split("\n")
    )
    indents: dict[str, Any] = {"initial_indent": "  ", "subsequent_indent": "      "}
    lines = textwrap.wrap(prose, 100, break_long_words=False, break_on_hyphens=False, **indents)
    return "\n".join([*lines, *(f"      {command}" for command in commands)])
