import numpy as np
import pytest

from depth_completion_ros.calibration import load_calibration, save_calibration
from depth_completion_ros.data import Calibration, CameraInfo
from depth_completion_ros.errors import InputError

K = (500, 0, 320, 0, 510, 240, 0, 0, 1)
D = (-0.25, 0.07, 1e-5, 0, 0)
# A LiDAR with x forward, 10 cm above and 20 cm behind the camera.
CAMERA_FROM_LIDAR = np.array([[0, -1, 0, 0], [0, 0, -1, -0.1], [1, 0, 0, -0.2], [0, 0, 0, 1]])

ROS = """\
image_width: 640
image_height: 480
camera_name: front
camera_matrix:
  rows: 3
  cols: 3
  data: [500., 0., 320.,
         0., 510., 240., 0., 0., 1.]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.25, 0.07, 1e-5, 0, 0]
projection_matrix:
  rows: 3
  cols: 4
  data: [450, 0, 321, -45, 0, 450, 241, 0, 0, 0, 1, 0]
"""
ECHOED = """\
header:
  frame_id: camera
height: 480
width: 640
distortion_model: plumb_bob
d: [-0.25, 0.07, 1.0e-05, 0.0, 0.0]
k: [500.0, 0.0, 320.0, 0.0, 510.0, 240.0, 0.0, 0.0, 1.0]
r: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
binning_x: 2
binning_y: 2
roi: {x_offset: 8, y_offset: 4, height: 200, width: 300, do_rectify: false}
---
"""
KALIBR = """\
cam0:
  T_cam_imu:
  - [0, -1, 0, 0]
  - [0, 0, -1, -0.1]
  - [1, 0, 0, -0.2]
  - [0, 0, 0, 1]
  camera_model: pinhole
  distortion_coeffs: [-0.25, 0.07, 1e-5, 0]
  distortion_model: radtan
  intrinsics: [500, 510, 320, 240]
  resolution: [640, 480]
"""
OWN = """\
calibration_version: 1
camera:
  width: 640
  height: 480
  k: [500, 0, 320, 0, 510, 240, 0, 0, 1]
lidar_frame: velodyne
camera_from_lidar:
  translation: [0, -0.1, -0.2]
  quaternion_xyzw: [0.5, -0.5, 0.5, 0.5]
"""
KITTI_OBJECT = """\
P0: 500 0 320 0 0 510 240 0 0 0 1 0
P2: 500 0 320 25 0 510 240 0 0 0 1 0
R0_rect: 1 0 0 0 1 0 0 0 1
Tr_velo_to_cam: 0 -1 0 0 0 0 -1 -0.1 1 0 0 -0.2
"""


@pytest.fixture
def load(tmp_path):
    def load(text, camera=""):
        path = tmp_path / "calibration.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_calibration(path, camera)

    return load


@pytest.mark.parametrize(
    "saved",
    [
        ROS,
        "\ufeff" + ROS.replace("\n", "\r\n"),
        ("# Kalibrierung für 90°\n" + ROS).encode("latin-1"),
        "%YAML:1.0\n---\n" + ROS.replace("matrix:", "matrix: !!opencv-matrix"),
        ROS.replace(" ", "\N{NO-BREAK SPACE}"),
        ROS.replace("640", '"640"').replace("480", "0480"),
        ROS.replace("plumb_bob", "Plumb_Bob") + "reprojection_error: 0.2\n",
    ],
)
def test_a_ros_camera_however_it_was_saved(load, saved):
    p = (450, 0, 321, -45, 0, 450, 241, 0, 0, 0, 1, 0)
    assert load(saved).camera == CameraInfo(640, 480, K, D, p=p)


def test_an_echoed_message(load):
    assert load(ECHOED).camera == CameraInfo(640, 480, K, D, binning=(2, 2), roi=(8, 4, 300, 200))


def test_kalibr(load):
    calibration = load(KALIBR)
    assert calibration.camera == CameraInfo(640, 480, K, D[:4])
    np.testing.assert_allclose(calibration.camera_from_body, CAMERA_FROM_LIDAR, atol=1e-12)
    inverse = load(KALIBR.replace("T_cam_imu", "T_imu_cam")).camera_from_body
    np.testing.assert_allclose(inverse @ CAMERA_FROM_LIDAR, np.eye(4), atol=1e-12)


def test_one_of_several_cameras_must_be_chosen(load):
    stereo = KALIBR + KALIBR.replace("cam0", "cam1").replace("radtan", "equidistant")
    assert load(stereo, "cam1").camera.distortion_model == "equidistant"
    for camera in ("", "cam2", "left"):
        with pytest.raises(InputError, match="set calibration_camera to one of cam0, cam1"):
            load(stereo, camera)


def test_our_own_format_of_version_1(load):
    calibration = load(OWN)
    assert (calibration.camera, calibration.lidar_frame) == (CameraInfo(640, 480, K), "velodyne")
    np.testing.assert_allclose(calibration.camera_from_lidar, CAMERA_FROM_LIDAR, atol=1e-12)
    inverse = load(OWN.replace("camera_from_lidar", "lidar_from_camera")).camera_from_lidar
    np.testing.assert_allclose(inverse @ CAMERA_FROM_LIDAR, np.eye(4), atol=1e-12)


def test_what_is_saved_is_loaded(tmp_path):
    camera = CameraInfo(640, 480, K, D[:4], "equidistant", binning=(2, 2), roi=(8, 4, 300, 200))
    save_calibration(tmp_path / "c", Calibration(camera, None, CAMERA_FROM_LIDAR, "os_sensor"))
    loaded = load_calibration(tmp_path / "c")
    assert (loaded.camera, loaded.camera_from_lidar, loaded.lidar_frame) == (
        camera,
        None,
        "os_sensor",
    )
    np.testing.assert_allclose(loaded.camera_from_body, CAMERA_FROM_LIDAR, atol=1e-12)


def test_kittis_baseline_is_counted_once(load):
    calibration = load(KITTI_OBJECT, "2")
    assert calibration.camera.k == K and calibration.camera.p[3] == 0
    np.testing.assert_allclose(calibration.camera_from_lidar[:3, 3], [0.05, -0.1, -0.2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "exactly one set"),
        (ROS + "---\n" + ROS, "exactly one set"),
        (ROS.encode("utf-16"), "save it as UTF-8"),
        (ROS.replace("  rows", "\trows"), "not valid YAML"),
        (ROS + "image_width: 320\n", "line 18 gives image_width a second time"),
        (ROS.replace("-0.25, 0.07", "-0,25, 0,07"), "decimal points"),
        (ROS.replace("510.", ".nan"), "'.nan', which is not a number"),
        (ROS.replace("500.", "0."), "uncalibrated"),
        (ROS.replace("640", "640.5"), "whole numbers"),
        (ROS.replace("plumb_bob", "omni"), "'omni'; it must be one of"),
        (ROS.replace("projection_matrix", "projection_matrx"), "did you mean projection_matrix"),
        (ROS[: ROS.index("distortion_coefficients")], "distortion_coefficients is missing"),
        (OWN.replace("500, 0, 320, 0, 510, 240, 0, 0", "500, 0, 0, 0, 510, 0, 320, 240"), "transp"),
        (OWN.replace("  width", "  d: [0.1, 0, 0, 0]\n  width"), "plumb_bob or equidistant"),
        (OWN.replace("version: 1", "version: 2"), "of version 2"),
        (OWN.partition("\n")[2], "must have the line `calibration_version: 1`"),
        (OWN.replace("camera_from_lidar", "camera_to_lidar"), "unknown key camera_to_lidar"),
        (OWN.replace("xyzw", "wxyz"), "unknown key quaternion_wxyz"),
        (OWN.replace("0.5, 0.5]", "0.5, 5]"), "length 5.07"),
        (KALIBR.replace("[1, 0, 0,", "[-1, 0, 0,"), "mirrors"),
        (KALIBR.replace("pinhole", "ds"), "only pinhole"),
        ("speed: 3\n", "no camera_matrix"),
        pytest.param("#" * 300_000, "larger than", id="large"),
    ],
)
def test_a_doubtful_file_is_refused_by_cause(load, text, message):
    with pytest.raises(InputError, match=f"calibration.yaml: .*{message}"):
        load(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="absent.yaml: No such file"):
        load_calibration(tmp_path / "absent.yaml")


@pytest.mark.parametrize(
    ("name", "width", "fx", "model"),
    [
        ("acfr_camera_info", 1920, 959.554, "equidistant"),
        ("acfr_camera_info_", 1920, 1832.0268444259223, "plumb_bob"),
        ("depthai_left", 1280, 800.40414, "plumb_bob"),
        ("depthai_rgb", 1280, 1007.03765, "plumb_bob"),
        ("image_common_test_calibration", 640, 1168.68, "plumb_bob"),
    ],
)
def test_real_camera_files(data, name, width, fx, model):
    camera = load_calibration(data / f"ros_messages/camera_info/{name}.yaml").camera
    assert (camera.width, camera.k[0], camera.distortion_model) == (width, fx, model)


@pytest.mark.parametrize("given", ["", "calib_cam_to_cam.txt", "calib_velo_to_cam.txt"])
@pytest.mark.parametrize("camera", ["02", "03"])
def test_kitti_raw_projects_as_the_papers_equation(data, given, camera):
    day = data / "kitti_raw/2011_09_26"
    text = (day / "calib_cam_to_cam.txt").read_text() + (day / "calib_velo_to_cam.txt").read_text()
    lines = dict(line.split(": ") for line in text.splitlines())
    p, rectify, r, t = (
        np.array(lines[key].split(), float).reshape(3, -1)
        for key in (f"P_rect_{camera}", "R_rect_00", "R", "T")
    )
    point = np.array([12.0, 3.0, -1.0, 1.0])
    expected = p @ np.append(rectify @ np.hstack([r, t]) @ point, 1)

    calibration = load_calibration(day / given, camera)
    found = np.reshape(calibration.camera.p, (3, 4)) @ calibration.camera_from_lidar @ point
    np.testing.assert_allclose(found, expected, rtol=1e-6)
