"""Where the weights and configuration files are, however the package was installed."""

from functools import cache
from pathlib import Path

from depth_completion_ros.errors import DepthCompletionError


@cache
def share_dir() -> Path:
    """The folder that holds `models/`, `config/` and `launch/`.

    A checkout, an editable install and `colcon build --symlink-install` run the source tree,
    which has them beside the Python package. pip and colcon put them in `share/` under the
    prefix that also holds the code, so they always belong to the same release as the code.
    """
    package = Path(__file__).resolve().parent
    for folder in (package.parent, *(up / "share" / package.name for up in package.parents)):
        if (folder / "package.xml").is_file():
            return folder
    raise DepthCompletionError(
        f"no folder above {package} has share/{package.name}; install the package again"
    )


def models_dir() -> Path:
    """The folder of the shipped weights."""
    return share_dir() / "models"


def config_dir() -> Path:
    """The folder of the node's profiles, the RViz configuration and the training recipes."""
    return share_dir() / "config"
