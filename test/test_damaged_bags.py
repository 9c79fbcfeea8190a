import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import yaml
import zstandard
from recordings import BUILD, STAMPS, contents, depths, run, street, to_ros_1, write_bag

from depth_completion_ros import bags, messages
from depth_completion_ros.errors import InputError

COUNT = 40
FORMS = ["SQLITE3", "MCAP"]


def pixels(index):
    return np.random.default_rng(index).integers(1, 256, (400, 400), np.uint8)


def images(indices=range(COUNT)):
    return [
        ("/image", 10**8 * (n + 1), BUILD.image(n, "camera", pixels(n), "mono8")) for n in indices
    ]


def read(path):
    """The indices of the images, each checked, and the account. The files must not change."""
    before = contents(path.parent)
    with bags.open_recording(path) as recording:
        found = [message.load() for message in recording.messages(["/image"])]
    indices = [messages.header(msg)[0] for msg in found]
    assert all((msg.data == pixels(n).ravel()).all() for n, msg in zip(indices, found, strict=True))
    assert contents(path.parent) == before
    return indices, " ".join(recording.damage)


def storage_file(folder):
    return next(file for file in folder.iterdir() if file.name != "metadata.yaml")


def split(tmp_path, storage):
    """Twelve files, so that 10 must not sort before 2."""
    folder, names = tmp_path / "bag", []
    folder.mkdir()
    for index in range(12):
        part = write_bag(tmp_path / f"bag_{index}", images([2 * index, 2 * index + 1]), storage)
        names.append(storage_file(part).name)
        storage_file(part).rename(folder / names[-1])
    about = yaml.safe_load((part / "metadata.yaml").read_text())
    about["rosbag2_bagfile_information"] |= {"relative_file_paths": names, "message_count": 24}
    (folder / "metadata.yaml").write_text(yaml.safe_dump(about))
    return folder, [folder / name for name in names]


@pytest.mark.parametrize("storage", FORMS)
def test_a_split_bag_whole_and_with_parts_gone(tmp_path, storage):
    folder, files = split(tmp_path, storage)
    assert read(folder) == (list(range(24)), "")
    files[1].unlink()
    files[-1].write_bytes(b"")
    rest = [0, 1, *range(4, 22)]
    found, account = read(folder)
    assert found == rest and "20 of the 24 messages" in account
    assert f"missing: {files[1].name}" in account and f"{files[-1].name} has no readable" in account
    (folder / "metadata.yaml").unlink()
    found, account = read(folder)
    assert found == rest and f"between {files[0].name} and the next" in account


@pytest.mark.parametrize("storage", FORMS)
@pytest.mark.parametrize("mode", ["FILE", "MESSAGE"])
def test_compressed_with_and_without_metadata(tmp_path, storage, mode):
    folder = write_bag(tmp_path / "bag", images(range(3)), storage, compression=mode)
    assert read(folder) == ([0, 1, 2], "")
    (folder / "metadata.yaml").write_text("")
    found, account = read(folder)
    assert found == [0, 1, 2] and "metadata.yaml is missing or unusable" in account


@pytest.mark.parametrize("form", [*FORMS, "zstd chunks", "zstd file", "ROS 1"])
def test_cut_anywhere_it_gives_the_whole_messages_before_the_cut(tmp_path, form):
    storage = "SQLITE3" if form == "SQLITE3" else "MCAP"
    mode = {"zstd chunks": "STORAGE", "zstd file": "FILE"}.get(form, "NONE")
    folder = write_bag(tmp_path / "whole", images(), storage, compression=mode)
    whole = to_ros_1(folder) if form == "ROS 1" else storage_file(folder)
    data, file = whole.read_bytes(), tmp_path / "cut" / whole.name
    file.parent.mkdir()
    for trial, share in enumerate(np.random.default_rng(0).uniform(0.3, 0.99, 6)):
        kept = int(share * len(data))
        file.write_bytes(data[:kept])
        found, account = read(file if trial % 2 else file.parent)
        assert found == list(range(len(found))) and "cut off" in account
        # A chunk holds seven of these images.
        assert share * COUNT - (8 if storage == "MCAP" else 2) <= len(found) <= share * COUNT + 1


@pytest.mark.parametrize("storage", FORMS)
def test_a_tail_of_zeros(tmp_path, storage):
    """A file system can record a file's length and lose its last blocks."""
    file = storage_file(write_bag(tmp_path / "bag", images(), storage))
    data = file.read_bytes()
    kept = len(data) // 8192 * 4096
    file.write_bytes(data[:kept].ljust(len(data), b"\0"))
    found, account = read(file.parent)
    assert found == list(range(len(found))) and 12 <= len(found) <= 20 and "lost" in account


def test_messages_that_are_only_in_the_write_ahead_log(tmp_path):
    file = storage_file(write_bag(tmp_path / "open", images([0])))
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        with database:
            database.execute("INSERT INTO messages SELECT 2, 1, timestamp + 1, data FROM messages")
        shutil.copytree(file.parent, tmp_path / "killed" / "bag")
    found, account = read(tmp_path / "killed" / "bag")
    assert found == [0, 0] and "was not closed" in account


def test_a_file_that_was_being_compressed_is_read_once(tmp_path):
    file = storage_file(write_bag(tmp_path / "bag", images([0, 1])))
    file.with_name(f"{file.name}.zstd").write_bytes(zstandard.compress(file.read_bytes())[:999])
    (file.parent / "metadata.yaml").unlink()
    assert read(file.parent)[0] == [0, 1]


def test_a_folder_of_several_recordings_lists_them(tmp_path):
    one, other = (write_bag(tmp_path / name, images([0])) for name in ("monday", "tuesday"))
    with pytest.raises(InputError, match=f"give one of {one}, {other}"):
        read(tmp_path)
    storage_file(other).rename(one / "tuesday.db3")
    assert "not read, since metadata.yaml does not list them: tuesday.db3" in read(one)[1]
    (one / "metadata.yaml").unlink()
    with pytest.raises(InputError, match="more than one recording.*monday.db3, .*tuesday.db3"):
        read(one)


def test_run_completes_what_is_left_and_says_what_is_not(tmp_path, capsys):
    file = storage_file(write_bag(tmp_path / "in", street()))
    file.write_bytes(file.read_bytes()[:-50_000])
    (file.parent / "metadata.yaml").unlink()
    assert run(file.parent, tmp_path / "out") == ""
    assert list(depths(tmp_path / "out")) == STAMPS[:2]
    assert "in.db3 is cut off or damaged after 10 messages" in capsys.readouterr().err
