"""Which files make up a bag, whatever its metadata says, and readable forms of them."""

import re
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import yaml
import zstandard

from depth_completion_ros.errors import InputError

_STORAGE = re.compile(r"(.*?)(?:_(\d+))?\.(mcap|db3|bag)(\.zstd|\.active)?")


def storage_of(file: Path) -> str:
    """Return "mcap", "db3" or "bag" by a file's name, or "" if it is none of them."""
    return match[3] if (match := _STORAGE.fullmatch(file.name)) else ""


def list_files(path: Path, damage: list[str]) -> tuple[list[Path], int]:
    """Return a bag's files in order, and how many messages they should hold (0: not known).

    What is missing is added to `damage`.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.name == "metadata.yaml":
        path = path.parent
    if path.is_file() and storage_of(path):
        return [path], 0
    present = [file for file in sorted(path.glob("[!.]*")) if file.is_file() and storage_of(file)]
    if not present:
        if inside := sorted({file.parent for file in path.glob("*/*") if storage_of(file)}):
            raise InputError(f"{path} is no bag, but holds some; give one of {_listed(inside)}")
        raise InputError(
            f"{path} is no recording: give a .mcap, .db3 or .bag file, a folder of them, "
            "a KITTI raw drive (…_sync) or a TUM sequence"
        )
    try:
        about = yaml.safe_load((path / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"]
        listed = [path / Path(name).name for name in about["relative_file_paths"]]
        count = int(about["message_count"])
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        listed = []
    if not set(listed) & set(present):
        files = _splits(path, present, damage)
        if storage_of(files[0]) != "bag":
            damage.append(f"metadata.yaml is missing or unusable; found {_names(files)} without it")
        return files, 0
    if lost := [file for file in listed if file not in present]:
        damage.append(f"metadata.yaml lists files that are missing: {_names(lost)}")
    if others := [file for file in present if not {file, Path(f"{file}.zstd")} & set(listed)]:
        damage.append(f"not read, since metadata.yaml does not list them: {_names(others)}")
    return [file for file in listed if file in present], count


def _splits(folder: Path, files: list[Path], damage: list[str]) -> list[Path]:
    """The files of one recording, `name_0.mcap`, `name_1.mcap` and so on, by number."""
    names, numbered = set(), {}
    for file in reversed(files):  # a file that was being compressed is there twice; plain wins
        if match := _STORAGE.fullmatch(file.name):
            names.add((match[1], match[3], match[2] is None))
            numbered[int(match[2] or 0)] = file
    if len(names) > 1:
        raise InputError(f"{folder} holds more than one recording; give one of {_listed(files)}")
    numbers = sorted(numbered)
    for one, other in zip(numbers, numbers[1:], strict=False):
        if other > one + 1:
            damage.append(f"the files between {numbered[one].name} and the next are missing")
    return [numbered[number] for number in numbers]


def readable(file: Path, scratch: Path, damage: list[str]) -> Path:
    """Return `file`, or a copy in `scratch` if it cannot be read where it is without a change."""
    if file.suffix == ".zstd":
        with file.open("rb") as packed, (scratch / file.stem).open("wb") as plain:
            try:
                zstandard.ZstdDecompressor().copy_stream(packed, plain)
            except zstandard.ZstdError as error:
                damage.append(f"{file.name} cannot be decompressed to its end ({error})")
        return scratch / file.stem
    # SQLite replays the journal of a killed writer into the database.
    journals = [Path(f"{file}-{kind}") for kind in ("wal", "journal")]
    if journals := [
        journal for journal in journals if journal.is_file() and journal.stat().st_size
    ]:
        damage.append(f"{file.name} was not closed; reading a copy, with {_names(journals)}")
        for each in (file, *journals):
            shutil.copyfile(each, scratch / each.name)
        with suppress(sqlite3.Error), closing(sqlite3.connect(scratch / file.name)) as database:
            database.execute("PRAGMA journal_mode = DELETE")
        return scratch / file.name
    return file


def _names(files: list[Path]) -> str:
    return ", ".join(file.name for file in files)


def _listed(paths: list[Path]) -> str:
    return ", ".join(map(str, paths))
