import shutil

import cv2
import numpy as np
import pytest
import scene
from recordings import command, depths, read_bag, run
from scipy.spatial.transform import Rotation

from depth_completion_ros import messages

KITTI = "kitti_raw/2011_09_26/2011_09_26_drive_0013_sync"
SPARSE = "/depth_completion/depth/sparse"
NOON_NS = 1_317_038_400 * 10**9


def words(values):
    return " ".join(map(repr, np.ravel(values).tolist()))


@pytest.fixture
def drive(tmp_path):
    """The street in KITTI's layout. The car stands still, facing north; scan 1 was lost."""
    folder = tmp_path / "day/drive_sync"
    pose = scene.CAMERA_FROM_LIDAR
    projection = np.pad(np.reshape(scene.INFO.k, (3, 3)), [(0, 0), (0, 1)])
    files = {
        "../calib_cam_to_cam.txt": f"R_rect_00: {words(np.eye(3))}\nS_rect_02: 320 200\n"
        f"P_rect_02: {words(projection)}\n",
        "../calib_velo_to_cam.txt": f"R: {words(pose[:3, :3])}\nT: {words(pose[:3, 3])}\n",
        "../calib_imu_to_velo.txt": f"R: {words(np.eye(3))}\nT: 0 0 -1\n",
    }
    for sensor in ("image_02", "velodyne_points", "oxts"):
        (folder / sensor / "data").mkdir(parents=True)
        files[f"{sensor}/timestamps.txt"] = "".join(
            "\n" if (sensor, n) == ("velodyne_points", 1) else f"2011-09-26 12:00:00.{n}00000001\n"
            for n in range(3)
        )
    for n in range(3):
        files[f"oxts/data/{n:010}.txt"] = f"49.0 8.4 110 0 0 {np.pi / 2} 0 0\n"
        cv2.imwrite(str(folder / f"image_02/data/{n:010}.png"), scene.RGB[..., ::-1])
        if n != 1:
            np.pad(scene.SCAN, [(0, 0), (0, 1)]).tofile(
                folder / f"velodyne_points/data/{n:010}.bin"
            )
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def sequence(tmp_path):
    """The street in TUM's layout, from a camera that moves at 2 m/s."""
    folder = tmp_path / "street"
    folder.mkdir()
    texture = np.random.default_rng(0).integers(0, 256, scene.RGB.shape, np.uint8)
    truth = []
    for ms in range(-50, 300, 10):
        pose = scene.transform((ms / 500, 0, 0)) @ scene.BASE_FROM_CAMERA
        quaternion = Rotation.from_matrix(pose[:3, :3]).as_quat()
        truth.append(f"{10 + ms / 1000:.4f} {words(pose[:3, 3])} {words(quaternion)}")
        if ms in (0, 100, 200):
            depth = scene.true_depth(world_from_camera=pose)
            units = np.where(depth < 13, np.rint(depth * 5000), 0).astype(np.uint16)
            cv2.imwrite(str(folder / f"depth{ms // 100}.png"), units)
            cv2.imwrite(str(folder / f"rgb{ms // 100}.png"), texture)
    (folder / "groundtruth.txt").write_text("# a comment\n" + "\n".join(truth))
    for kind in ("rgb", "depth"):
        (folder / f"{kind}.txt").write_text("".join(f"10.{n} {kind}{n}.png\n" for n in range(3)))
    return folder


def test_a_kitti_drive_gives_the_true_depth_directly_and_converted(drive, tmp_path):
    assert run(drive, tmp_path / "direct") == ""
    direct = depths(tmp_path / "direct")
    assert list(direct) == [NOON_NS + 1, NOON_NS + 200_000_001]
    assert np.nanmedian(np.abs(direct[NOON_NS + 1] / scene.DEPTH - 1)) < 0.01
    assert command("convert", drive, "-o", tmp_path / "bag") == ""
    assert run(tmp_path / "bag", tmp_path / "converted") == ""
    np.testing.assert_equal(depths(tmp_path / "converted"), direct)
    colour = read_bag(tmp_path / "direct")["/depth_completion/depth/color"][0]
    np.testing.assert_array_equal(messages.decode_image(colour, colour.__msgtype__).rgb, scene.RGB)


def test_a_broken_kitti_drive_is_explained(drive, tmp_path):
    (drive / "velodyne_points/data/0000000002.bin").write_bytes(b"cut")
    assert "0000000002.bin is truncated" in command("convert", drive, "-o", tmp_path / "a")
    (drive / "image_02/timestamps.txt").write_text("noon\n")
    assert "line 1 of" in run(drive, tmp_path / "b")
    (drive.parent / "calib_velo_to_cam.txt").unlink()
    assert "cannot read calib_velo_to_cam.txt" in run(drive, tmp_path / "b")
    shutil.rmtree(drive / "velodyne_points")
    assert "neither a KITTI raw drive" in command("convert", drive, "-o", tmp_path / "b")


@pytest.mark.parametrize("keypoints", [0, 200])
def test_a_tum_sequence_gives_true_samples(sequence, tmp_path, keypoints):
    convert = "convert", sequence, "-o", tmp_path / "bag", "--keypoints", keypoints
    assert "--intrinsics" in command(*convert)
    assert command(*convert, "--intrinsics", *np.take(scene.INFO.k, [0, 4, 2, 5])) == ""
    assert run(tmp_path / "bag", tmp_path / "out") == ""
    sparse = np.nan_to_num(depths(tmp_path / "out", SPARSE)[10_200_000_000])
    truth = scene.true_depth(
        world_from_camera=scene.transform((0.4, 0, 0)) @ scene.BASE_FROM_CAMERA
    )
    assert np.count_nonzero(sparse) > 150
    np.testing.assert_allclose(sparse[sparse > 0], truth[sparse > 0], atol=1e-3)


def test_kittis_poses_match_its_speedometer(data, tmp_path):
    assert command("convert", data / KITTI, "-o", tmp_path / "bag") == ""
    first, *_, last = (
        messages.decode_poses(msg, msg.__msgtype__)[0] for msg in read_bag(tmp_path / "bag")["/tf"]
    )
    step = np.linalg.inv(first.parent_from_child) @ last.parent_from_child
    velocity = step[:3, 3] / (last.stamp_ns - first.stamp_ns) * 1e9
    measured = np.loadtxt(data / KITTI / "oxts/data/0000000002.txt")[8:11]
    np.testing.assert_allclose(velocity, measured, atol=0.4)


def test_real_tum_keypoints_in_the_world_frame_give_the_kinects_depth(data, tmp_path):
    assert (
        command("convert", data / "tum_fr1_rpy", "-o", tmp_path / "bag", "--keypoints", 500) == ""
    )
    assert {msg.header.frame_id for msg in read_bag(tmp_path / "bag")["/points"]} == {"map"}
    assert run(tmp_path / "bag", tmp_path / "out") == ""
    files = sorted((data / "tum_fr1_rpy/depth").iterdir())
    for depth, file in zip(depths(tmp_path / "out").values(), files, strict=True):
        truth = cv2.imread(str(file), cv2.IMREAD_ANYDEPTH) / 5000
        scored = np.isfinite(depth) & (truth > 0)
        assert scored.mean() > 0.1
        assert np.median(np.abs(depth - truth)[scored]) < 0.03
