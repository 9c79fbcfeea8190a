import numpy as np
import pytest
from scene import MS, T0, transform
from scipy.spatial.transform import Rotation, Slerp

from depth_completion_ros.data import Pose
from depth_completion_ros.errors import InputError
from depth_completion_ros.geometry.poses import MissingPose, PoseBuffer, interpolate, rigid
from depth_completion_ros.messages import Builder


def random_pose(rng):
    return rigid(tuple(rng.normal(size=3)), tuple(rng.normal(size=4)))


def test_rotations_and_their_blends_are_scipys():
    rng = np.random.default_rng(0)
    for _ in range(100):
        quaternions, fraction = rng.normal(size=(2, 4)), rng.random()
        start, end = (rigid((x, 0, 0), tuple(q)) for x, q in zip((1, 3), quaternions, strict=True))
        blend = interpolate(start, end, fraction)
        expected = Slerp([0, 1], Rotation.from_quat(quaternions))(fraction).as_matrix()
        np.testing.assert_allclose(blend[:3, :3], expected, atol=1e-6)
        np.testing.assert_allclose(blend[:, 3], [1 + 2 * fraction, 0, 0, 1])


@pytest.mark.parametrize("values", [((0, 0, 0), (0, 0, 0, 0)), ((np.nan, 0, 0), (0, 0, 0, 1))])
def test_a_pose_that_is_none_is_refused(values):
    with pytest.raises(InputError, match="not a pose"):
        rigid(*values)


def test_the_buffer_agrees_with_tf2_on_a_random_tree():
    tf2_ros = pytest.importorskip("tf2_ros", reason="needs a ROS installation with tf2_ros")
    from rclpy.time import Time

    from depth_completion_ros.messages import decode_poses
    from depth_completion_ros.node.message_types import message_type

    rng = np.random.default_rng(1)
    ours, theirs = PoseBuffer(), tf2_ros.Buffer()
    for child in range(1, 8):
        parent, static = rng.integers(child), child % 3 == 0
        for ms in [0] if static else rng.permutation([0, 130, 200, 500]):
            pose = Pose(T0 + int(ms) * MS, f"f{parent}", f"f{child}", random_pose(rng))
            ours.add(pose, static)
            (message,) = Builder(message_type).transforms([pose]).transforms
            (theirs.set_transform_static if static else theirs.set_transform)(message, "test")
    for _ in range(50):
        target, source = (f"f{n}" for n in rng.integers(8, size=2))
        stamp = T0 + int(rng.integers(500 * MS))
        found = theirs.lookup_transform(target, source, Time(nanoseconds=stamp))
        (expected,) = decode_poses(found, "geometry_msgs/msg/TransformStamped")
        np.testing.assert_allclose(
            ours.lookup(target, source, stamp), expected.parent_from_child, atol=1e-5
        )


def test_the_buffer_never_extrapolates_and_starts_afresh_after_a_rewind():
    buffer = PoseBuffer()
    for ms in range(0, 30_000, 100):
        buffer.add(Pose(ms * MS, "/odom", "base", transform((ms / 1000, 0, 0))))
    assert buffer.lookup("base", "odom", 25_050 * MS)[0, 3] == pytest.approx(-25.05)
    with pytest.raises(MissingPose, match="ends 0.100 s before"):
        buffer.lookup("odom", "base", 30_000 * MS)
    with pytest.raises(MissingPose, match="starts"):
        buffer.lookup("odom", "base", 0)
    with pytest.raises(MissingPose, match="nothing connects 'base' to 'map'"):
        buffer.lookup("map", "base", None)
    buffer.add(Pose(0, "odom", "base", transform((7, 0, 0))))
    assert buffer.lookup("odom", "base", None)[0, 3] == 7
