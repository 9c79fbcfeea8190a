"""A sample of a stream of unknown length, in bounded memory."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Spread(Generic[T]):
    """Keeps every item, then every second, fourth and so on, as far as `budget` holds them."""

    def __init__(self, budget: int, size: Callable[[T], int] = lambda _item: 1) -> None:
        self.items: list[T] = []
        self._budget, self._size = budget, size
        self._used, self._offered, self._stride = 0, 0, 1

    def wants_next(self) -> bool:
        """Count an item, and say whether to `add` it."""
        self._offered += 1
        return (self._offered - 1) % self._stride == 0

    def add(self, item: T) -> None:
        """Keep an item that was wanted."""
        self.items.append(item)
        self._used += self._size(item)
        if self._used > self._budget and len(self.items) > 1:
            del self.items[1::2]
            self._used, self._stride = sum(map(self._size, self.items)), 2 * self._stride
