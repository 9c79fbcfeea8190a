"""The decorator for hot loops."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile with numba, releasing the GIL; use as `@kernel` or `@kernel(fastmath=True)`."""
    if function is None:
        return partial(kernel, **options)
    try:
        return njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:
        # Neither the package's folder nor a cache folder is writable: compile at each start.
        return njit(nogil=True, **options)(function)
