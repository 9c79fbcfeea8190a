import re
from pathlib import Path

import pytest
import yaml

from depth_completion_ros.errors import InputError
from depth_completion_ros.parameter_file import load_settings
from depth_completion_ros.resources import config_dir
from depth_completion_ros.settings import PARAMETERS, Settings

HEAD = "depth_completion:\n  ros__parameters:\n"


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("sync.slop", "1e-1", 0.1),
        ("max_range", 50, 50.0),
        ("accumulate", 3.0, 3),
        ("rectified", True, "true"),
        ("rectified", "No", "false"),
        ("camera_rotation", 90, "90"),
        ("deskew", "False", False),
        ("depth_encoding", "16uc1", "16UC1"),
        ("device", "CUDA:1", "cuda:1"),
        ("extra_points", "/a, /b", ("/a", "/b")),
        ("extra_points", [""], ()),
        ("fixed_frame", "/odom", "odom"),
    ],
)
def test_values_are_taken_as_people_type_them(name, given, value):
    parsed = getattr(Settings().updated({name: given}), PARAMETERS[name].attribute)
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("sync.slop", -1),
        ("sync.slop", "0,1"),
        ("sync.slop", float("nan")),
        ("max_range", True),
        ("accumulate", 2.5),
        ("accumulate", "inf"),
        ("trigger", "lidar"),
        ("device", "gpu"),
        ("model", None),
        ("extra_points", [1]),
        ("min_range", 100.1),
        ("max_samples", 2),
        ("max_range", 0.2),
    ],
)
def test_a_bad_value_is_refused_by_name(name, given):
    with pytest.raises(InputError, match=name):
        Settings().updated({name: given})


def test_a_file_may_nest_names_and_hold_other_nodes(tmp_path):
    path = tmp_path / "robot.yaml"
    text = (
        "\ufeffrobot:\n  depth_completion:\n    ros__parameters:\n      sync: {slop: 2e-2}\n"
        "      calibration_camera: 02\n      extra_points: [/rear]\n      use_sim_time: true\n"
        "/**:\n  ros__parameters:\n    sync.slop: 1.0\n    max_range: 40\n    wheel_base: 0.4\n"
        "planner:\n  ros__parameters:\n    max_range: 3\n    footprint:\n"
    )
    path.write_bytes(text.replace("\n", "\r\n").encode())
    assert load_settings(path) == Settings(
        sync_slop=0.02, max_range=40, calibration_camera="02", extra_points=("/rear",)
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD + "    max_rnage: 3\n", "did you mean max_range"),
        (HEAD + "    wheel_base: 3\n", "no parameter 'wheel_base'"),
        ("/**:\n  ros__parameters:\n    sync_slop: 3\n", "did you mean sync.slop"),
        (HEAD + "    max_range: 3\n    max_range: 4\n", "given twice"),
        (HEAD + "    mask_file:\n", "no value"),
        (HEAD + "  max_range: 3\n", "not under 'ros__parameters'"),
        (HEAD + "\tmax_range: 3\n", "line 3"),
        ("max_range: 3\n", "not under 'ros__parameters'"),
        (HEAD.replace("depth_", "") + "    max_range: 3\n", "no parameters for the node"),
        ("", "no parameters for the node"),
        ("#" * 1_000_001, "at most"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, text, cause):
    path = tmp_path / "robot.yaml"
    path.write_text(text)
    with pytest.raises(InputError, match=cause):
        load_settings(path)


def test_the_profiles_load():
    assert load_settings(config_dir() / "lidar.yaml") == Settings()
    assert load_settings(config_dir() / "slam.yaml").points_kind == "landmarks"


def test_the_reference_lists_every_parameter_as_it_is():
    reference = (Path(__file__).parents[1] / "docs" / "parameters.md").read_text()
    rows = re.findall(
        r"^\| `([a-z_.]+)` \| `(.*)` \| (.*) \| (yes|no) \| (.*) \|$", reference, re.M
    )
    assert [row[0] for row in rows] == list(PARAMETERS)
    for name, default, accepts, live, description in rows:
        parameter = PARAMETERS[name]
        assert parameter.parse(yaml.safe_load(default)) == parameter.default
        assert (accepts, live == "yes") == (parameter.accepts, parameter.live)
        assert description == parameter.description
