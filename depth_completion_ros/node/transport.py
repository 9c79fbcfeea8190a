"""Room for images in Fast DDS, whose default loses most of them for a best-effort subscriber."""

import os
import shutil
from pathlib import Path

from depth_completion_ros.isolation import PROFILE_VARIABLES
from depth_completion_ros.resources import config_dir

_PROFILES = "fastdds2_node.xml", "fastdds_large_messages.xml"
_SHARED_MEMORY = Path("/dev/shm")
_LEAST_FREE_BYTES = 256 * 2**20  # a container has 64 MB in all, of which the profile takes half


def allow_large_messages() -> None:
    """Use our own profile, unless the user has set Fast DDS up. Call before `init`."""
    chosen = any(map(os.environ.get, (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")))
    if chosen or any(Path().glob("DEFAULT_FAST*_PROFILES.xml")) or not _SHARED_MEMORY.is_dir():
        return
    if shutil.disk_usage(_SHARED_MEMORY).free >= _LEAST_FREE_BYTES:
        for variable, name in zip(PROFILE_VARIABLES, _PROFILES, strict=True):
            os.environ[variable] = str(config_dir() / name)
