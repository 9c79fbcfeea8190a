import json
import shlex

import cv2
import numpy as np
import pytest
import scene
from drive import FRAMES, drive, resized, without
from recordings import command, depths, run, write_bag
from scene import BASE_FROM_CAMERA, MS, OPTICAL, T0, transform

from depth_completion_ros.calibration import save_calibration
from depth_completion_ros.data import Calibration, Pose
from depth_completion_ros.parameter_file import load_settings, save_settings
from depth_completion_ros.settings import Settings

BODY = BASE_FROM_CAMERA @ np.linalg.inv(OPTICAL)


@pytest.fixture
def doctor(tmp_path, capsys):
    """Examine a bag of these entries, and return the report."""

    def examine(entries, *flags):
        bag = write_bag(tmp_path / "my bag", entries)
        status = command("doctor", bag, "-o", tmp_path / "out", "--model=nearest", "--json", *flags)
        report = json.loads(capsys.readouterr().out)
        assert status == (1 if report["problems"] else "")
        return report | {"kinds": [problem["kind"] for problem in report["problems"]]}

    return examine


def test_a_clean_bag_raises_no_alarm_and_is_described(doctor, tmp_path):
    report = doctor(drive())
    assert report["problems"] == [] and report["alignment"]["verdict"] == "together"
    assert report["topics"]["/points"]["rate_hz"] == pytest.approx(10)
    assert report["tf"] == ["odom => base_link -> camera", "odom => base_link -> lidar"]
    assert (report["frames"], report["poses"]) == (FRAMES, True)
    assert abs(report["clock_offset_s"]) < 1e-3 and 0.5 < report["coverage"] < 0.9
    assert cv2.imread(str(tmp_path / "out/overlay.png")).shape[1] == scene.INFO.width
    assert shlex.split(report["commands"]["launch"])[3:] == [
        "complete.launch.py",
        "image:=/front/image_raw",
        "camera_info:=/front/camera_info",
        "points:=/points",
        f"params_file:={tmp_path}/out/params.yaml",
    ]
    assert str(tmp_path / "my bag") in shlex.split(report["commands"]["evaluate"])


@pytest.mark.parametrize(
    "fault",
    [
        {"ahead_ms": 200},
        {"ahead_ms": 200, "moving": False},  # only the arrival times show it
        {"ahead_ms": 200, "late_ms": 200},  # only the edges show it
        {"ahead_ms": -1_000_000_000},
    ],
    ids=str,
)
def test_a_clock_offset_is_measured_and_the_parameter_file_mends_it(doctor, tmp_path, fault):
    report = doctor(drive(**fault))
    assert report["kinds"] == ["clock_offset"]
    params = tmp_path / "out/params.yaml"
    assert load_settings(params).sync_offset == pytest.approx(-fault["ahead_ms"] / 1e3, abs=0.002)
    assert run(tmp_path / "my bag", tmp_path / "depth", "--params-file", params) == ""
    assert len(depths(tmp_path / "depth")) == FRAMES


@pytest.mark.parametrize("case", [{"late_ms": 200}, {"moving": False}], ids=str)
def test_a_slow_sensor_or_a_rig_at_rest_is_no_fault(doctor, case):
    assert doctor(drive(**case))["problems"] == []


def test_no_static_transform(doctor, tmp_path):
    report = doctor(without(drive(), "/tf_static"))
    assert report["kinds"] == ["missing_transform"]
    text = report["problems"][0]["text"]
    assert "static transform is missing" in text and "from 'lidar' to 'camera'" in text
    assert not (tmp_path / "out/overlay.png").exists()


def test_a_calibration_file_stands_in_and_is_passed_on(doctor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_calibration("rig.yaml", Calibration(scene.INFO, scene.CAMERA_FROM_LIDAR))
    report = doctor(without(drive(), "/tf_static", "/front/camera_info"), "--calibration=rig.yaml")
    assert report["problems"] == []
    assert report["parameters"]["calibration_file"] == str(tmp_path / "rig.yaml")


def test_a_body_frame_gets_the_transform_that_mends_it(doctor):
    report = doctor(drive(camera=BODY))
    assert report["kinds"] == ["body_frame"]
    words = report["problems"][0]["text"].split()
    quaternion = [float(words[words.index(f"--q{axis}") + 1]) for axis in "xyzw"]
    np.testing.assert_allclose(
        scene.Rotation.from_quat(quaternion).as_matrix(), OPTICAL[:3, :3], atol=1e-9
    )


def test_a_body_frame_is_replaced_where_tf_has_the_optical_one(doctor):
    report = doctor(drive(BODY, static=[Pose(0, "camera", "lens", OPTICAL)], world="world"))
    assert report["kinds"] == ["body_frame"] and report["alignment"]["verdict"] == "together"
    assert report["parameters"] == {
        "model": "nearest",
        "camera_frame": "lens",
        "fixed_frame": "world",
    }


@pytest.mark.parametrize(
    ("angle", "turn", "words"),
    [("roll", (3, 0, 0), "up"), ("pitch", (0, 3, 0), "right"), ("yaw", (0, 0, 3), "clockwise")],
)
def test_three_degrees_about_each_axis(doctor, angle, turn, words):
    report = doctor(drive(camera=BASE_FROM_CAMERA @ transform(**{angle: 3})))
    assert report["kinds"] == ["extrinsic"] and f"° {words}" in report["problems"][0]["text"]
    np.testing.assert_allclose(report["alignment"]["turn_deg"], turn, atol=1.01)


@pytest.mark.parametrize("info", [resized(640, 400), scene.pinhole(640, 400, 520.0)])
def test_a_camera_info_of_the_wrong_size(doctor, info):
    report = doctor(drive(info=info))
    assert report["kinds"] == ["camera_size"]
    assert "640x400 images, and they are 320x200" in report["problems"][0]["text"]


def test_slow_sensors_out_of_step_get_a_longer_slop(doctor):
    def kept(topic, arrival):
        return topic.startswith("/tf") or (arrival - T0) // (100 * MS) % 2 == (topic == "/points")

    report = doctor([entry for entry in drive(moving=False) if kept(*entry[:2])])
    assert report["kinds"] == ["pairing"] and report["parameters"]["sync.slop"] == 0.11
    assert report["frames"] >= FRAMES // 2 - 1


def test_static_transforms_dated_long_before_do_not_use_up_the_minute(doctor):
    (topic, _, mounts), *rest = drive(frames=3)
    assert doctor([(topic, 0, mounts), *rest])["frames"] == 3


def test_several_faults_at_once(doctor):
    entries = without(drive(info=resized(640, 400), ahead_ms=200), "/tf_static")
    assert set(doctor(entries)["kinds"]) == {"camera_size", "clock_offset", "missing_transform"}


def test_the_text_keeps_names_as_text_and_nothing_is_overwritten(tmp_path, capsys):
    name = "[red]\x1b[2J/odom"
    bag = write_bag(tmp_path / "in", drive(world=name, frames=2))
    flags = "--model=nearest", "-o"
    assert command("doctor", bag, *flags, tmp_path / "out") == ""
    text = capsys.readouterr().out
    assert "[red]?[2J/odom => base_link" in text and "None found." in text
    assert load_settings(tmp_path / "out/params.yaml").fixed_frame == name
    assert "pass --overwrite" in command("doctor", bag, *flags, tmp_path / "out")
    assert "must not hold one another" in command("doctor", bag, *flags, bag)
    assert "either a recording or --live" in command("doctor")


def test_settings_survive_their_file(tmp_path):
    settings = Settings(
        camera_frame="02",
        fixed_frame="",
        extra_points=("/a", "/b"),
        sync_offset=-1e-5,
        deskew=False,
    )
    for each in (settings, Settings()):
        save_settings(tmp_path / "params.yaml", each)
        assert load_settings(tmp_path / "params.yaml") == each
