"""Options that may be repeated, or given as one list with commas."""

import re

from depth_completion_ros.errors import InputError


def words(values: list[str] | None) -> list[str]:
    """Every item once, in order and in lower case."""
    items = (item.strip().lower() for value in values or () for item in value.split(","))
    return list(dict.fromkeys(filter(None, items)))


def numbers(values: list[str] | None, option: str, least: int = 0) -> list[int]:
    """`words` that are whole numbers. The 000 of 1,000 is refused, not taken for a count."""
    for word in (found := words(values)):
        if not re.fullmatch(r"0|[1-9]\d{0,8}", word) or int(word) < least:
            raise InputError(
                f"{option} takes whole numbers from {least}, as 5,50,1000; not {word!r}"
            )
    return list(map(int, found))
