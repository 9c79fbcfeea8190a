from dataclasses import replace
from importlib import import_module

import drivers
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from depth_completion_ros import messages
from depth_completion_ros.data import CameraInfo, CompletedFrame, Pose
from depth_completion_ros.errors import InputError
from depth_completion_ros.settings import Settings

K, P = (2.0, 0, 1, 0, 2, 1, 0, 0, 1), (2.0, 0, 1, 0, 0, 2, 1, 0, 0, 0, 1, 0)
FRAME = CompletedFrame(
    stamp_ns=drivers.STAMP_NS,
    frame_id="camera",
    camera=CameraInfo(3, 2, K, (0.0,) * 5, p=P, frame_id="camera"),
    rgb=np.full((2, 3, 3), (10, 20, 30), np.uint8),
    sparse_m=np.float32([[2, 0, 0], [0, 0, 0]]),
    depth_m=np.float32([[2, 1.2346, 3], [65.535, 65.6, 150]]),
    uncertainty_m=np.full((2, 3), 0.25, np.float32),
    valid=np.array([[True, True, False], [True, True, True]]),
)


def pixels(name, dtype, frame=FRAME):
    msg = messages.encode(name, frame, drivers.message_class)
    return msg.data.view(dtype).reshape(msg.height, -1)


def test_metres_are_nan_where_unknown():
    nan = np.nan
    np.testing.assert_allclose(pixels("depth/image", "f4"), [[2, 1.2346, nan], [65.535, 65.6, 150]])
    np.testing.assert_array_equal(pixels("depth/sparse", "f4"), [[2, nan, nan], [nan] * 3])
    np.testing.assert_array_equal(pixels("depth/uncertainty", "f4")[0], [0.25, 0.25, nan])


def test_millimetres_are_zero_where_unknown_or_too_far():
    frame = replace(FRAME, settings=Settings(depth_encoding="16UC1"))
    assert pixels("depth/image", "u2", frame).tolist() == [[2000, 1235, 0], [65535, 0, 0]]


def test_the_cloud_has_the_colour_layout_that_rviz_reads():
    msg = messages.encode("points", FRAME, drivers.message_class)
    assert [(f.name, f.offset, f.datatype) for f in msg.fields][3] == ("rgb", 12, 7)
    assert len(msg.data) == msg.row_step == msg.width * msg.point_step == 5 * 16
    assert msg.data[:12].view("f4").tolist() == [-1, -1, 2]
    assert msg.data[12:16].tolist() == [30, 20, 10, 0]


@pytest.mark.parametrize("frame", [FRAME, replace(FRAME, valid=np.zeros((2, 3), bool))])
@pytest.mark.parametrize("name", messages.OUTPUTS)
def test_live_and_recorded_outputs_are_the_same_message(name, frame):
    def rclpy_class(msgtype):
        package, _, cls = msgtype.split("/")
        return getattr(import_module(f"{package}.msg"), cls)

    recorded = drivers.as_rclpy(messages.encode(name, frame, drivers.message_class))
    assert messages.encode(name, frame, rclpy_class) == recorded
    assert messages.header(recorded) == (frame.stamp_ns, "camera")


def test_camera_info_comes_back_as_it_was():
    camera = replace(FRAME.camera, d=(0.1, 0.2, 0.0, 0.0), binning=(2, 4), roi=(1, 2, 3, 4))
    msg = messages.Builder(drivers.message_class).camera_info(0, "camera", camera)
    assert messages.decode_camera_info(msg) == camera
    assert messages.decode_camera_info(drivers.as_rclpy(msg)) == camera


def test_every_pose_message_gives_the_same_pose():
    geometry = pytest.importorskip("geometry_msgs.msg")
    navigation = pytest.importorskip("nav_msgs.msg")
    rotation = Rotation.from_rotvec([0.3, -2.0, 1.0])
    expected = np.eye(4)
    expected[:3, :3], expected[:3, 3] = rotation.as_matrix(), (1, 2, 3)
    pose = geometry.Pose(
        position=geometry.Point(x=1.0, y=2.0, z=3.0),
        orientation=geometry.Quaternion(**dict(zip("xyzw", rotation.as_quat(), strict=True))),
    )
    uncertain = geometry.PoseWithCovariance(pose=pose)
    tf = messages.Builder(drivers.message_class).transforms([Pose(5, "/odom", "/base", expected)])
    for msg, msgtype, child in [
        (geometry.PoseStamped(pose=pose), "geometry_msgs/msg/PoseStamped", ""),
        (geometry.PoseWithCovarianceStamped(pose=uncertain), messages.POSE_TYPES[2], ""),
        (navigation.Odometry(pose=uncertain, child_frame_id="imu"), "nav_msgs/msg/Odometry", "imu"),
        (tf.transforms[0], "geometry_msgs/msg/TransformStamped", "base"),
        (tf, "tf2_msgs/msg/TFMessage", "base"),
    ]:
        (decoded,) = messages.decode_poses(msg, msgtype)
        np.testing.assert_allclose(decoded.parent_from_child, expected, atol=1e-12)
        assert decoded.child == child

    pose.orientation = geometry.Quaternion(w=0.0)
    with pytest.raises(InputError, match="not a pose"):
        messages.decode_poses(geometry.PoseStamped(pose=pose), "geometry_msgs/msg/PoseStamped")
