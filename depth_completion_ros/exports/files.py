"""Where exports go, and files that are either whole or absent."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

from depth_completion_ros.bags.writer import check_apart
from depth_completion_ros.data import CompletedFrame
from depth_completion_ros.errors import DepthCompletionError, InputError

CAMERA_FILE = "camera.yaml"
_FRAME_FILE = re.compile(r"\d{6,}_-?\d+\.(png|ply|pcd)|camera\.yaml")
_SPARE_BYTES = 4 * 2**20


def check_outputs(outputs: Sequence[Path], source: Path | None) -> None:
    """Refuse outputs that would change the input or each other."""
    for path in outputs:
        check_apart(path, source)
    for one, other in combinations([path.resolve() for path in outputs], 2):
        if one.is_relative_to(other) or other.is_relative_to(one):
            raise InputError(f"the outputs {one} and {other} must not hold one another")


def claim_file(path: Path, overwrite: bool, suffixes: Sequence[str] = ()) -> None:
    """Check that the file `path` may be written."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}")
    if path.is_dir():
        raise InputError(f"{path} is a folder; choose another output")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; choose another output, or pass --overwrite")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a path to write, which replaces `path` only if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".partial.{path.name}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        raise DepthCompletionError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)


def check_room(path: Path, needed: int) -> None:
    """Stop before the disk is full, for libraries that would not tell."""
    if shutil.disk_usage(path.parent).free < needed + _SPARE_BYTES:
        raise DepthCompletionError(f"cannot write {path}: the disk is full")


class FrameFolder:
    """A file for each frame, named by its number and stamp.

    The frames of an earlier run go when the first new one comes, so that two runs never mix.
    """

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path = path
        self.count = 0
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; choose a folder")
        files = [file for file in path.glob("*") if not file.name.startswith(".")]
        if not all(_FRAME_FILE.fullmatch(file.name) for file in files):
            raise InputError(f"{path} holds other files than frames; choose another folder")
        if files and not overwrite:
            raise InputError(f"{path} exists; choose another output, or pass --overwrite")
        self._old = files

    def add(self, frame: CompletedFrame, suffix: str, content: bytes) -> None:
        """Write the next frame's file."""
        while self._old:
            self._old.pop().unlink()
        with whole_file(self.path / f"{self.count:06d}_{frame.stamp_ns}.{suffix}") as draft:
            draft.write_bytes(content)
        self.count += 1
