"""Each camera model, from a raw picture of the street to the published geometry."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scene import (
    BASE_FROM_CAMERA,
    DEPTH,
    INFO,
    MS,
    RGB,
    STREET,
    T0,
    Robot,
    apply,
    cast,
    picture,
    pinhole,
    rays,
    transform,
    true_depth,
    wrong,
)
from scipy.optimize import brentq

from depth_completion_ros import Completer
from depth_completion_ros.calibration import load_calibration
from depth_completion_ros.data import DepthImage, Pose
from depth_completion_ros.geometry.backproject import coloured_cloud
from depth_completion_ros.geometry.camera import Camera

P = (230.0, 0.0, 155.0, 0.0, 0.0, 235.0, 103.0, 0.0, 0.0, 0.0, 1.0, 0.0)
RECTIFIED = replace(INFO, k=(*P[:3], *P[4:7], *P[8:11]))
LENSES = {
    "plumb_bob": (-0.2, 0.05, 0.002, -0.003, 0.01),
    "rational_polynomial": (0.3, -0.1, 0.001, 0.002, 0.01, 0.55, -0.05, 0.02),
    "equidistant": (0.05, -0.02, 0.01, -0.002),
}


def raw_depth(info):
    """The street through a lens, by inverting the model's published equations."""
    seen = rays(info)[..., :2]
    if info.distortion_model == "equidistant":
        angle = np.linspace(0, 1.3, 5000)
        bent = angle * np.polyval([*info.d[::-1], 1], angle**2)
        radius = np.linalg.norm(seen, axis=-1, keepdims=True)
        ideal = seen * np.tan(np.interp(radius, bent, angle)) / radius
    else:
        k1, k2, p1, p2, k3, k4, k5, k6 = (*info.d, 0, 0, 0, 0)[:8]
        ideal = seen
        for _ in range(30):
            x, y = ideal[..., 0], ideal[..., 1]
            r2 = x * x + y * y
            radial = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
            skew = np.dstack(
                [2 * p1 * x * y + p2 * (r2 + 2 * x * x), p1 * (r2 + 2 * y * y) + 2 * p2 * x * y]
            )
            ideal = (seen - skew) / radial[..., None]
    directions = np.dstack([ideal, np.ones(ideal.shape[:2])]) @ BASE_FROM_CAMERA[:3, :3].T
    return cast(BASE_FROM_CAMERA[:3, 3], directions, STREET)


def assert_matches(frame, info, world_from_camera=BASE_FROM_CAMERA):
    depth = true_depth(info, world_from_camera)
    np.testing.assert_allclose(frame.camera.k, info.k)
    assert (frame.camera.width, frame.camera.height) == (info.width, info.height)
    assert not any(frame.camera.d)
    assert np.count_nonzero(frame.sparse_m) > 1000
    assert wrong(frame.sparse_m, depth).sum() < 0.01 * np.count_nonzero(frame.sparse_m)
    assert frame.valid.mean() > 0.2
    colour_error = np.abs(frame.rgb.astype(int) - picture(depth)).max(axis=2)[frame.valid]
    assert np.percentile(colour_error, 97) <= 2


@pytest.mark.parametrize("model", LENSES)
@pytest.mark.parametrize("p", [P, INFO.p], ids=["P", "zero P"])
def test_a_raw_image_is_rectified_to_the_published_camera(model, p):
    info = replace(INFO, distortion_model=model, d=LENSES[model], p=p)
    robot = Robot(info)
    robot.pair(0, rgb=picture(raw_depth(info)))
    assert_matches(robot.frames[0], RECTIFIED if any(p) else INFO)
    assert robot.says("as raw")


@pytest.mark.parametrize("model", LENSES)
def test_a_sparse_depth_image_in_raw_pixels_stands_for_a_cloud(model):
    info = replace(INFO, distortion_model=model, d=LENSES[model], p=P)
    depth = raw_depth(info).astype(np.float32)
    sparse = np.where(np.random.default_rng(0).random(depth.shape) < 0.05, depth, np.nan)
    robot = Robot(replace(info, width=0, height=0), mounted=False)  # as OpenVINS sends it
    robot.pipeline.add_points(DepthImage(T0, "camera", sparse), 0)
    robot.image(0, rgb=picture(depth))
    assert_matches(robot.frames[0], RECTIFIED)


def test_a_holed_depth_image_keeps_its_pixels_and_must_be_registered():
    holed = DEPTH.astype(np.float32)
    holed[50:90, 100:200] = 0
    robot = Robot(mounted=False)
    for ms, frame, depth in [
        (0, "ir", holed),
        (100, "camera", holed[:100]),
        (200, "camera", holed),
    ]:
        robot.pipeline.add_points(DepthImage(T0 + ms * MS, frame, depth), ms * MS)
        robot.image(ms)
    assert robot.stamps == [200]
    assert robot.says("set camera_frame: ir")
    assert "320x100" in robot.pipeline.monitor.problems["bad_points"]
    np.testing.assert_allclose(robot.sparse, holed, rtol=1e-6)


@pytest.mark.parametrize(
    ("topic", "rectified", "expected"),
    [
        ("/cam/image_rect_color", "auto", True),
        ("/cam/rectified/image", "auto", True),
        ("/direction/image_unrectified", "auto", False),
        ("/cam/image_raw", "true", True),
        ("/cam/image_rect", "false", False),
    ],
)
def test_rectified_images_are_left_alone_and_take_p(topic, rectified, expected):
    robot = Robot(replace(INFO, d=LENSES["plumb_bob"], p=P), rectified=rectified)
    rgb = picture(true_depth(RECTIFIED))
    robot.pair(0, rgb=rgb, topic=topic)
    assert np.array_equal(robot.frames[0].rgb, rgb) == expected
    if expected:
        assert_matches(robot.frames[0], RECTIFIED)


@pytest.mark.parametrize(
    ("image_frame", "info_frame", "own_frame"),
    [("left", "left", False), ("infra2", "infra1", True), ("right_optical", "right_optical", True)],
)
def test_a_right_cameras_baseline_counts_once(image_frame, info_frame, own_frame):
    base_from_right = BASE_FROM_CAMERA @ transform((0.3, 0, 0))
    base_from_frame = base_from_right if own_frame else BASE_FROM_CAMERA
    robot = Robot(replace(INFO, p=(*P[:3], -0.3 * P[0], *P[4:]), frame_id=info_frame))
    robot.pipeline.tf.add(Pose(0, "base_link", image_frame, base_from_frame), static=True)
    rgb = picture(true_depth(RECTIFIED, base_from_right))
    robot.pair(0, rgb=rgb, frame=image_frame, topic="/right/image_rect")
    (frame,) = robot.frames
    assert_matches(frame, RECTIFIED, base_from_right)
    assert frame.camera.p[3] == pytest.approx(0 if own_frame else -0.3 * P[0])
    points = apply(base_from_frame, coloured_cloud(frame)[0])
    wall = points[(points[:, 1] < -6) & (points[:, 2] > 1) & (points[:, 0] < 25)]
    assert np.median(wall[:, 1]) == pytest.approx(-7, abs=0.03)


def test_binning_and_a_region_of_interest():
    robot = Robot(pinhole(800, 600, 520.0, binning=(2, 2), roi=(100, 60, 640, 400)))
    seen = replace(INFO, k=(260.0, 0, 149.85, 0, 262.6, 120.2, 0, 0, 1))
    robot.pair(0, rgb=picture(true_depth(seen)))
    assert_matches(robot.frames[0], seen)


def test_nothing_is_published_where_the_lens_model_folds_back():
    info = replace(INFO, d=(-0.5, 0, 0, 0, 0), p=(100.0, 0, 160, 0, 0, 100.0, 100, 0, 0, 0, 1, 0))
    robot = Robot(info)
    robot.pair(0)
    (frame,) = robot.frames
    fold = brentq(lambda r: 1 - 1.5 * r * r, 0, 2)
    beyond = np.linalg.norm(rays(frame.camera)[..., :2], axis=2) > fold + 0.01
    assert frame.valid.any()
    assert not (
        frame.valid[beyond].any() or frame.sparse_m[beyond].any() or frame.rgb[beyond].any()
    )


@pytest.mark.parametrize(
    ("info", "cause"),
    [
        (pinhole(640, 400), "is 320x200 but the camera's calibration is for 640x400"),
        (replace(INFO, k=(0.0,) * 9), "not calibrated"),
        (replace(INFO, k=(np.nan,) * 9), "NaN"),
        (replace(INFO, d=(0.1,) * 4, distortion_model="omni"), "'omni'"),
        (replace(INFO, d=(0.1,) * 3), "has 3"),
        (pinhole(100_000, 100_000), "the limit"),
    ],
)
def test_an_unusable_camera_is_named_and_a_good_one_recovers(info, cause):
    robot = Robot(info)
    robot.pair(0)
    assert robot.says(cause) and not robot.frames
    robot.pipeline.add_camera_info(INFO)
    robot.pair(100)
    assert robot.stamps[-1] == 100


@pytest.mark.parametrize("roll", [90, 180, 270])
def test_a_turned_camera_reaches_the_network_upright(roll):
    class Spy(Completer):
        def complete(self, rgb, sparse, K, settings):
            self.given = rgb, sparse, K
            return super().complete(rgb, sparse, K, settings=settings)

    base_from_camera = BASE_FROM_CAMERA @ transform(yaw=roll)
    robot = Robot(completer=(spy := Spy("nearest")))
    robot.mount(camera=base_from_camera)
    robot.pair(0, rgb=picture(true_depth(INFO, base_from_camera)))
    assert_matches(robot.frames[0], INFO, base_from_camera)
    rgb, sparse, matrix = spy.given
    upright = true_depth(replace(INFO, width=rgb.shape[1], height=rgb.shape[0], k=matrix.ravel()))
    assert np.abs(rgb.astype(int) - picture(upright)).max() <= 1
    assert wrong(sparse, upright).sum() < 0.01 * np.count_nonzero(sparse)


def test_the_mask_hides_the_robot(tmp_path):
    mask = np.full(DEPTH.shape, 255, np.uint8)
    mask[150:] = 0
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    robot = Robot(mask_file=str(tmp_path / "mask.png"))
    robot.pair(0, rgb=np.zeros_like(RGB))
    (frame,) = robot.frames
    assert frame.valid[:150].any()
    assert not (frame.valid[150:].any() or frame.sparse_m[150:].any())


def test_real_calibrations_rectify_as_opencv_does(data):
    for path in (data / "ros_messages" / "camera_info").glob("depthai*"):
        info = load_calibration(path).camera
        camera = Camera.from_info(info, "camera", rectified=False)
        image = cv2.resize(RGB, (info.width, info.height))
        expected = cv2.undistort(
            image, np.reshape(info.k, (3, 3)), np.array(info.d), None, camera.matrix
        )
        assert camera.seen.mean() > 0.5
        assert np.abs(camera.rectify(image).astype(int) - expected)[camera.seen].mean() < 0.1
