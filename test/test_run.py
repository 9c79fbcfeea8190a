import json
import sqlite3
from contextlib import closing

import drivers
import numpy as np
import pytest
import scene
import yaml
from recordings import (
    BUILD,
    DEPTH,
    STAMPS,
    contents,
    depths,
    read_bag,
    run,
    street,
    to_ros_1,
    write_bag,
)

from depth_completion_ros import bags, messages
from depth_completion_ros.calibration import save_calibration
from depth_completion_ros.data import Calibration, Pose


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("input") / "street", street())


@pytest.fixture(scope="module")
def completed(bag):
    assert run(bag, bag.with_name("completed")) == ""
    return bag.with_name("completed")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def assert_same_depth(path, completed):
    np.testing.assert_equal(depths(path), depths(completed))


def test_the_output_has_the_nodes_topics_and_the_true_depth(completed):
    found = read_bag(completed)
    for name in messages.OUTPUTS:
        headers = [messages.header(msg) for msg in found[f"/depth_completion/{name}"]]
        assert headers == [(stamp, "camera") for stamp in STAMPS]
    for depth in depths(completed).values():
        assert np.isfinite(depth).mean() > 0.3
        assert np.nanmedian(np.abs(depth / scene.DEPTH - 1)) < 0.01
    assert {t.child_frame_id for t in found["/tf_static"][-1].transforms} == {"camera", "lidar"}


def test_the_output_is_in_the_form_that_humble_and_jazzy_play(completed):
    info = yaml.safe_load((completed / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (info["version"], info["storage_identifier"]) == (8, "sqlite3")
    topics = [entry["topic_metadata"] for entry in info["topics_with_message_count"]]
    offers = {topic["name"]: yaml.safe_load(topic["offered_qos_profiles"])[0] for topic in topics}
    # In rmw's numbering, 1 is reliable and transient local, and 2 is volatile.
    assert (offers["/tf_static"]["reliability"], offers["/tf_static"]["durability"]) == (1, 1)
    assert (offers[DEPTH]["reliability"], offers[DEPTH]["durability"]) == (1, 2)


def test_mcap_as_a_folder_and_as_a_file(tmp_path, completed):
    folder = write_bag(tmp_path / "in", street(), "MCAP")
    for index, source in enumerate([folder, folder / "in.mcap"]):
        assert run(source, tmp_path / f"out{index}") == ""
        assert_same_depth(tmp_path / f"out{index}", completed)


def test_a_ros_1_bag(bag, out, completed):
    assert run(to_ros_1(bag), out) == ""
    assert_same_depth(out, completed)


def test_livox_messages_in_a_bag_without_definitions(tmp_path, out, completed):
    times = np.zeros(len(scene.SCAN))
    entries = street(points=lambda stamp: drivers.livox(scene.SCAN, times, stamp, "lidar"))
    source = write_bag(tmp_path / "in", entries)
    with closing(sqlite3.connect(source / "in.db3")) as database, database:
        database.execute("DELETE FROM message_definitions")
    assert run(source, out) == ""
    assert_same_depth(out, completed)


@pytest.mark.parametrize("name", ["in", "in.bag"])
def test_livox_points_are_found_after_a_frame_name_of_any_length(tmp_path, name):
    xyz, seconds = np.float32([[1, 2, 3], [4, 5, 6], [7, 8, 9]]), np.array([0, 0.01, 0.02])
    scans = [drivers.livox(xyz[: n % 4], seconds[: n % 4], n, "f" * n) for n in range(12)]
    source = write_bag(tmp_path / "in", [("/livox", n, scan) for n, scan in enumerate(scans)])
    with bags.open_recording(to_ros_1(source) if name == "in.bag" else source) as recording:
        read = [message.load() for message in recording.messages(["/livox"])]
    assert len(read) == len(scans)
    for n, msg in enumerate(read):
        cloud = messages.decode_points(msg, scans[0].__msgtype__)
        assert (cloud.stamp_ns, cloud.frame_id) == (n, "f" * n)
        np.testing.assert_array_equal(cloud.xyz, xyz[: n % 4])
        np.testing.assert_allclose(cloud.times_s, seconds[: n % 4], atol=1e-7)


def test_a_definition_that_cannot_be_parsed_does_no_harm(tmp_path, out, completed):
    source = write_bag(tmp_path / "in", street())
    with closing(sqlite3.connect(source / "in.db3")) as database, database:
        database.execute("UPDATE message_definitions SET encoded_message_definition = '?!'")
    assert run(source, out) == ""
    assert_same_depth(out, completed)


def test_a_calibration_file_stands_in_for_camera_info_and_tf(tmp_path, out, completed):
    entries = [entry for entry in street() if entry[0] in ("/front/image_raw", "/lidar/points")]
    source = write_bag(tmp_path / "in", entries)
    assert "pass --camera-info, or --calibration" in run(source, out)
    save_calibration(tmp_path / "rig.yaml", Calibration(scene.INFO, scene.CAMERA_FROM_LIDAR))
    assert run(source, out, "--calibration", tmp_path / "rig.yaml") == ""
    assert_same_depth(out, completed)


def test_flags_override_the_parameter_file(tmp_path, bag, out, capsys):
    params = tmp_path / "params.yaml"
    params.write_text("/**:\n  ros__parameters: {model: gone, depth_encoding: 16UC1, max_range: 5}")
    flags = "--params-file", params, "-p", "max_range:=10", "--only", "depth/image", "--json"
    assert run(bag, out, *flags) == ""
    assert json.loads(capsys.readouterr().out)["frames"] == 3
    found = read_bag(out)
    assert found.keys() == {DEPTH, "/tf_static"} and found[DEPTH][0].encoding == "16UC1"
    assert 9 < depths(out)[STAMPS[0]].max() <= 10


def test_a_damaged_message_costs_one_frame(tmp_path, out, capsys):
    def cut(topic, arrival, data):
        return data[:200] if arrival == STAMPS[1] + 2 else data

    assert run(write_bag(tmp_path / "in", street(), damage=cut), out) == ""
    assert list(depths(out)) == [STAMPS[0], STAMPS[2]]
    assert "truncated or damaged message on /lidar/points" in capsys.readouterr().out


def test_doubtful_topics_are_listed_not_guessed(tmp_path, out, completed):
    black = np.zeros_like(scene.RGB)
    others = [
        ("/rear/image_raw", STAMPS[0], BUILD.image(STAMPS[0], "rear", black, "rgb8")),
        ("/rear/camera_info", STAMPS[0], BUILD.camera_info(0, "rear", scene.pinhole(focal=99.0))),
        ("/front/image_raw/compressed", STAMPS[0], drivers.compressed(black, "png")),
        ("/rear/depth", STAMPS[0], drivers.image(np.float32(scene.DEPTH), "32FC1")),
        (
            "/other/tf_static",
            STAMPS[0],
            BUILD.transforms([Pose(0, "base_link", "lidar", np.eye(4))]),
        ),
    ]
    source = write_bag(tmp_path / "in", street() + others)
    assert run(source, out).endswith("--image with one of /front/image_raw, /rear/image_raw")
    image = "--image", "front/image_raw"
    assert run(source, out, *image).endswith("--points with one of /lidar/points, /rear/depth")
    assert "/lidar has no message" in run(source, out, *image, "--points", "/lidar")
    assert run(source, out, *image, "--points", "/lidar/points") == ""
    assert_same_depth(out, completed)


def test_no_frame_is_an_error_that_says_why_and_leaves_no_bag(tmp_path, out):
    error = run(write_bag(tmp_path / "in", street()[1:]), out)
    assert "no frame was completed" in error and "'lidar'" in error and "'camera'" in error
    assert not out.exists()


def test_nothing_is_overwritten_unasked_or_by_a_failed_run(tmp_path, bag, out):
    assert run(bag, out, "--only", "points") == ""
    unusable = write_bag(tmp_path / "in", street()[1:])
    before = contents(tmp_path)
    assert "pass --overwrite" in run(bag, out)
    assert "no frame was completed" in run(unusable, out, "--overwrite")
    assert contents(tmp_path) == before
    assert run(bag, out, "--overwrite") == ""
    assert len(depths(out)) == 3 and sorted(tmp_path.iterdir()) == [unusable, out]


def test_only_a_bag_is_overwritten_and_never_the_input(tmp_path):
    source = write_bag(tmp_path / "in", street())
    (tmp_path / "link").symlink_to(source)
    (write_bag(tmp_path / "annotated", street()) / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    for given, output, message in [
        (source, source, "must not hold one another"),
        (source, tmp_path, "must not hold one another"),
        (source, tmp_path / "link", "must not hold one another"),
        (source / "in.db3", source, "must not hold one another"),
        (source, tmp_path / "annotated", "not just a bag"),
        (source, tmp_path / "annotated/notes.txt", "is a file"),
        (source, tmp_path / "run#2", "cannot hold"),
    ]:
        assert message in run(given, output, "--overwrite")
    assert contents(tmp_path) == before


def test_an_interrupted_run_keeps_its_finished_frames(out):
    with pytest.raises(KeyboardInterrupt), bags.create_bag(out) as bag:
        depth = BUILD.image(STAMPS[0], "camera", np.ones((2, 2), np.float32), "32FC1")
        bag.write(bags.Topic(DEPTH, drivers.IMAGE), STAMPS[0], depth)
        raise KeyboardInterrupt
    assert list(depths(out)) == STAMPS[:1]


@pytest.mark.parametrize("name", ["a.bag", "a.mcap", "a.db3", "a/metadata.yaml", "a.txt"])
def test_a_file_that_is_no_bag_is_named(tmp_path, out, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("not a bag\n")
    source = tmp_path / name.partition("/")[0]
    assert str(source) in run(source, out) and not out.exists()


def test_real_ros_1_images(data):
    def images(name):
        with bags.open_recording(data / "ros_messages" / name) as recording:
            for message in recording.messages(recording.topics):
                msg, topic = message.load(), message.topic
                if messages.holds_depth(msg, topic.msgtype):
                    yield topic.name, messages.decode_points(msg, topic.msgtype).depth_m
                else:
                    yield topic.name, messages.decode_image(msg, topic.msgtype).rgb

    raw, compressed = dict(images("image_raw.bag")), dict(images("image_compressed.bag"))
    assert len(raw) == 4
    for name, pixels in raw.items():
        copy = compressed[f"{name}/compressed"]
        if "depth" in name:
            np.testing.assert_array_equal(copy, pixels)
        else:  # JPEG loses detail, but keeps each channel's picture and mean
            assert np.corrcoef(copy.ravel(), pixels.ravel())[0, 1] > 0.95
            np.testing.assert_allclose(copy.mean((0, 1)), pixels.mean((0, 1)), atol=1)


def test_a_real_ouster_recording_in_ros_1_mcap(data):
    with bags.open_recording(data / "ros_messages/ouster_ros1.mcap") as recording:
        tf, *scans = recording.messages(["/tf_static", "/os1_cloud_node/points"])
        poses = messages.decode_poses(tf.load(), tf.topic.msgtype)
        clouds = [messages.decode_points(scan.load(), scan.topic.msgtype) for scan in scans]
    assert len(clouds) == 2
    for cloud in clouds:
        assert cloud.frame_id in [pose.child for pose in poses]
        assert len(cloud.xyz) == 64 * 2048
        assert 0 <= cloud.times_s.min() < cloud.times_s.max() == pytest.approx(0.1, abs=0.005)
