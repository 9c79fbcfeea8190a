"""Print rows of figures."""

import json
import math
from collections.abc import Sequence
from typing import Any


def show(rows: Sequence[dict[str, Any]], as_json: bool, columns: Sequence[str]) -> None:
    """Print every figure as JSON, or a table of `columns`."""
    if as_json:
        print(json.dumps([{key: _known(value) for key, value in row.items()} for row in rows]))
        return
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in columns), box=None)
    for row in rows:
        table.add_row(*(_cell(_known(row.get(name))) for name in columns))
    Console(markup=False, emoji=False, highlight=False).print(table)


def _known(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if value < 1 else f"{value:.1f}"
    return "" if value is None else str(value)
