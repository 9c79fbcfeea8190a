"""Dense depth from a camera image and sparse depth samples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from depth_completion_ros.errors import DepthCompletionError

if TYPE_CHECKING:
    from depth_completion_ros.completer import Completer, Completion

__all__ = ["Completer", "Completion", "DepthCompletionError"]


def __getattr__(name: str) -> Any:
    # On demand, so that `--help` and launch files load no numerical library.
    if name in __all__:
        return getattr(import_module("depth_completion_ros.completer"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
