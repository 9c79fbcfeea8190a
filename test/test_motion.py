import cv2
import numpy as np
import pytest
from scene import (
    BASE_FROM_CAMERA,
    BASE_FROM_LIDAR,
    CAMERA_FROM_LIDAR,
    INFO,
    MS,
    T0,
    Robot,
    apply,
    beams,
    scan,
    transform,
    true_depth,
    wrong,
)

from depth_completion_ros.calibration import save_calibration
from depth_completion_ros.data import Calibration, CameraInfo, Cloud, Image, Pose
from depth_completion_ros.geometry.poses import PoseBuffer, rigid


def swerve(ms):
    """15 m/s on a circle, at 60 degrees a second."""
    angle, radius = np.radians(60) * ms / 1000, 15 / np.radians(60)
    return transform((radius * np.sin(angle), radius * (1 - np.cos(angle)), 0), np.degrees(angle))


def stroll(ms):
    return transform((ms / 1000, 0, 0), yaw=ms / 100, pitch=np.sin(ms / 100))


def share_wrong(frame, trajectory):
    depth = true_depth(INFO, trajectory((frame.stamp_ns - T0) / MS) @ BASE_FROM_CAMERA)
    return wrong(frame.sparse_m, depth).sum() / np.count_nonzero(frame.sparse_m)


def pixel_errors(frame, world, trajectory):
    """How far each world point's true pixel is from a sample of its depth."""
    camera_from_world = np.linalg.inv(trajectory((frame.stamp_ns - T0) / MS) @ BASE_FROM_CAMERA)
    u, v, z = (apply(camera_from_world, world) @ np.reshape(INFO.k, (3, 3)).T).T
    rows, columns = np.nonzero(frame.sparse_m)
    apart = np.maximum(abs(columns[:, None] - u / z), abs(rows[:, None] - v / z))
    apart[abs(frame.sparse_m[rows, columns][:, None] - z) > 0.01] = np.inf
    return apart.min(axis=1)


@pytest.mark.parametrize(("stamp", "clock"), [(0, 0), (100, 0), (0, 7000)])
def test_at_speed_a_deskewed_sweep_lands_within_a_pixel(stamp, clock):
    directions = beams(8, 150)
    instants = np.repeat(np.linspace(0, 100, 150), 8)
    poses = np.array([swerve(ms) @ BASE_FROM_LIDAR for ms in instants])
    xyz = scan(poses, directions=directions)
    world = (poses[:, :3, :3] @ xyz[..., None])[..., 0] + poses[:, :3, 3]

    def errors(**settings):
        robot = Robot(sync_offset=-clock / 1000, **settings)
        robot.odometry(swerve, -10, 110)
        robot.image(90)  # 40 ms after the middle of the sweep
        robot.cloud(stamp + clock, 110, xyz, (instants - stamp) / 1000)
        assert np.count_nonzero(robot.sparse) > 500
        return pixel_errors(robot.frames[0], world, swerve)

    assert errors().max() < 0.6  # half a pixel is rounding
    assert np.median(errors(deskew=False)) > 1
    assert np.median(errors(fixed_frame="")) > 1


def test_at_speed_a_cloud_without_times_lands_within_a_pixel():
    xyz = scan(directions=beams(8, 150))
    robot = Robot()
    robot.odometry(swerve, 0, 40)
    robot.cloud(0, xyz=xyz)
    robot.image(40)
    assert pixel_errors(robot.frames[0], apply(BASE_FROM_LIDAR, xyz), swerve).max() < 0.6


def drive(robot, until, lidar_until, odometry=True):
    for ms in range(0, until, 25):
        if odometry:
            robot.odometry(stroll, ms - 20, ms)
        if ms % 100 == 0 and ms <= lidar_until:
            robot.cloud(ms, xyz=scan(stroll(ms) @ BASE_FROM_LIDAR, directions=beams(8, 200)))
        robot.image(ms)
    robot.frames += robot.pipeline.flush()


def test_accumulated_scans_add_right_samples():
    robot = Robot(accumulate=4)
    drive(robot, 425, 400)
    counts = [np.count_nonzero(frame.sparse_m) for frame in robot.frames]
    assert robot.stamps == [0, 100, 200, 300, 400]
    assert counts[3] > 2.5 * counts[0] and counts[4] < 4.2 * counts[0]
    assert max(share_wrong(frame, stroll) for frame in robot.frames) < 0.02


def test_every_image_gets_depth_until_the_lidar_stops():
    robot = Robot(trigger="image", max_age=0.2)
    drive(robot, 800, 300)
    assert robot.stamps == list(range(0, 501, 25))
    assert max(share_wrong(frame, stroll) for frame in robot.frames) < 0.02
    assert robot.drops == {"stale_points": 11} and robot.says("more than max_age")


def test_without_poses_only_a_cloud_within_the_slop_is_used():
    robot = Robot(trigger="image", accumulate=3, sync_slop=0.03)
    drive(robot, 300, 200, odometry=False)
    assert robot.stamps == [0, 25, 75, 100, 125, 175, 200, 225]
    assert np.count_nonzero(robot.sparse) < 8 * 200
    assert robot.says("publish odometry")


def test_a_late_pose_is_waited_for_and_a_lost_one_is_told():
    robot = Robot()
    robot.odometry(swerve, -20, 0)
    robot.cloud(0)
    robot.image(40)
    assert not robot.frames and robot.pipeline.waiting
    robot.odometry(swerve, 10, 40)
    robot.wait(100)
    assert share_wrong(robot.frames[0], swerve) < 0.02
    robot.cloud(200)
    robot.image(210)
    robot.wait(410)
    assert robot.stamps == [40, 210] and robot.says("no pose in 'odom' came within pose_timeout")


def test_a_calibration_file_joins_the_camera_to_the_lidars_odometry(tmp_path):
    save_calibration(tmp_path / "rig.yaml", Calibration(INFO, CAMERA_FROM_LIDAR))
    robot = Robot(None, mounted=False, calibration_file=str(tmp_path / "rig.yaml"))
    robot.pipeline.tf.add(Pose(0, "base_link", "lidar", BASE_FROM_LIDAR), static=True)
    robot.odometry(swerve, 0, 40)
    robot.cloud(0)
    robot.image(40)
    assert share_wrong(robot.frames[0], swerve) < 0.02


LANDMARKS = apply(BASE_FROM_LIDAR, scan(directions=beams(10, 40, 30)))


@pytest.mark.parametrize("poses", ["tf", "odometry", "camera pose", "late tf and a topic"])
@pytest.mark.parametrize("stamp", ["image", "now", "wall clock", "zero"])
def test_landmarks_are_posed_at_the_images_stamp(stamp, poses):
    robot = Robot(pose_frame="base_link" if "late" in poses else "")
    shift = transform((500_000, 4_000_000, 0))  # a map in UTM
    for ms in (0, 100, 200):
        robot.image(ms)
        at, pose = T0 + ms * MS, shift @ swerve(ms)
        if "tf" in poses:
            robot.pipeline.tf.add(
                Pose(at + 30 * MS * ("late" in poses), "world", "base_link", pose)
            )
        if poses == "camera pose":
            robot.pipeline.add_pose(Pose(at, "world", "", pose @ BASE_FROM_CAMERA))
        elif poses != "tf":
            robot.pipeline.add_pose(Pose(at, "world", "base_link" * (poses == "odometry"), pose))
        stamp_ns = {"image": at, "now": at + 30 * MS, "wall clock": at + 10**17, "zero": 0}[stamp]
        robot.pipeline.add_points(Cloud(stamp_ns, "world", apply(shift, LANDMARKS)), (ms + 30) * MS)
        robot.wait(ms + 30)
    assert robot.stamps == [0, 100, 200]
    for frame in robot.frames:
        assert np.count_nonzero(frame.sparse_m) > 200
        assert pixel_errors(frame, LANDMARKS, swerve).max() < 0.6


@pytest.mark.parametrize("child", ["", "imu", "world", "base_link"])
def test_a_files_imu_serves_the_pose_topic_unless_tf_knows_its_frame(tmp_path, child):
    base_from_imu = transform((0.1, 0.3, 0.5), roll=180)
    camera_from_imu = np.linalg.inv(BASE_FROM_CAMERA) @ base_from_imu
    save_calibration(tmp_path / "rig.yaml", Calibration(INFO, camera_from_body=camera_from_imu))
    robot = Robot(calibration_file=str(tmp_path / "rig.yaml"))
    pose = swerve(100) @ (np.eye(4) if child == "base_link" else base_from_imu)
    robot.pipeline.add_pose(Pose(T0 + 100 * MS, "world", child, pose))
    robot.image(100)
    robot.cloud(100, xyz=LANDMARKS, frame="world")
    assert pixel_errors(robot.frames[0], LANDMARKS, swerve).max() < 0.6


def test_landmarks_between_the_images_of_a_slow_camera():
    robot = Robot()
    robot.odometry(stroll, 0, 600, parent="vio_world")
    for ms in (0, 300, 600):
        robot.image(ms)
        robot.cloud(ms + 100, xyz=LANDMARKS, frame="vio_world")
    assert robot.stamps == [0, 300] and share_wrong(robot.frames[1], stroll) < 0.03


def test_a_latched_map_of_a_million_points_serves_every_image():
    rng = np.random.default_rng(0)
    walls = [rng.uniform((x, -8, -4), (x, 8, 6), (500_000, 3)) for x in (5, 9)]
    robot = Robot()
    robot.cloud(-60_000, 0, np.vstack(walls).astype(np.float32), frame="map", latched=True)
    for ms in (0, 100, 2000, 0):
        robot.odometry(lambda ms: transform((ms / 1000, 0, 0)), ms, ms, parent="map")
        robot.image(ms)
        samples = robot.sparse[robot.sparse > 0]
        assert len(samples) > 10_000
        np.testing.assert_allclose(samples, 4.8 - ms / 1000, rtol=1e-5)
    assert robot.stamps == [0, 100, 2000, 0]


def test_tum_runs_as_a_slam_source(data):
    """Corners of the frames before, put in the world by the measured poses, complete the next."""
    folder = data / "tum_fr1_rpy"
    info = CameraInfo(640, 480, (517.3, 0, 318.6, 0, 516.5, 255.3, 0, 0, 1))
    robot, track = Robot(info, mounted=False, points_kind="landmarks"), PoseBuffer()
    images, depths = (sorted((folder / name).iterdir()) for name in ("rgb", "depth"))
    for stamp, *values in np.loadtxt(folder / "groundtruth.txt"):
        if abs(stamp - float(images[0].stem)) < 2:
            pose = Pose(round(stamp * 1e9), "vio", "camera", rigid(values[:3], values[3:]))
            track.add(pose)
            robot.pipeline.add_pose(pose)
    world = np.empty((0, 3))
    for image_path, depth_path in zip(images, depths, strict=True):
        stamp_ns, bgr = round(float(image_path.stem) * 1e9), cv2.imread(str(image_path))
        depth = cv2.imread(str(depth_path), cv2.IMREAD_UNCHANGED) / 5000
        robot.pipeline.add_image(Image(stamp_ns, "camera", bgr[..., ::-1].copy()), stamp_ns)
        robot.pipeline.add_points(Cloud(0, "vio", world), stamp_ns)
        for frame in robot.pipeline.frames(stamp_ns):
            robot.frames.append(frame)
            scored = frame.valid & (depth > 0)
            assert scored.mean() > 0.1
            assert np.median(abs(frame.depth_m - depth)[scored] / depth[scored]) < 0.05
        corners = cv2.goodFeaturesToTrack(
            bgr[..., 1].copy(), 300, 0.005, 10, mask=np.uint8(depth > 0)
        )
        u, v = corners[:, 0].astype(int).T
        xyz = np.column_stack([(u - 318.6) / 517.3, (v - 255.3) / 516.5, np.ones(len(u))])
        world = np.vstack(
            [world, apply(track.lookup("vio", "camera", stamp_ns), xyz * depth[v, u, None])]
        )
    assert len(robot.frames) == 5
