"""Models from Hugging Face or a folder. Nothing is sent, and a download is announced first."""

import logging
import os
from pathlib import Path
from types import ModuleType
from typing import Any

from depth_completion_ros.errors import ModelError

_LOG = logging.getLogger("depth_completion_ros")


def transformers() -> ModuleType:
    """The library, with its telemetry off."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        import huggingface_hub.constants
        import transformers
    except ImportError as error:
        raise ModelError(
            f"a monocular estimator needs transformers and its dependencies ({error}): "
            "pip install '.[monocular]' in a clone of this package"
        ) from error
    # The host program may have imported it before the variable was set.
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    return transformers


def load(kind: Any, name: str, **options: Any) -> Any:
    """`kind.from_pretrained`, which runs none of the model's own code and uses no network."""
    try:
        return kind.from_pretrained(
            folder(name), local_files_only=True, trust_remote_code=False, **options
        )
    except ModelError:
        raise
    except Exception as error:  # the library has no error class of its own
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"the monocular model {name} does not load: {cause}") from error


def folder(name: str) -> Path:
    """The folder of that path, or the cached copy of OWNER/MODEL, downloaded if there is none."""
    from huggingface_hub import snapshot_download

    if (path := Path(name).expanduser()).is_dir():
        return path
    if name.count("/") != 1 or name.startswith(("/", ".", "~")) or path.parent.is_dir():
        raise ModelError(f"the monocular model {name!r} is neither a folder nor an OWNER/MODEL")
    for offline in True, False:
        if not offline:
            _LOG.warning(
                "Downloading %s from Hugging Face, once, for the monocular estimate. It serves "
                "very sparse input where time allows (a GPU, or offline); for SLAM at the "
                "camera's rate, keep the model realtime. HF_HUB_OFFLINE=1 forbids downloads.",
                name,
            )
        for weights in "*.safetensors", "pytorch_model*.bin":
            try:
                path = Path(
                    snapshot_download(
                        name, allow_patterns=["*.json", weights], local_files_only=offline
                    )
                )
            except Exception as error:  # each release raises those of another HTTP client
                if offline:
                    continue
                cause = str(error).strip().partition("\n")[0]
                raise ModelError(f"{name} could not be downloaded: {cause}") from error
            if any(path.glob(weights)) and (path / "config.json").is_file():
                return path
    raise ModelError(f"there are no PyTorch weights of {name}, here or to download")
