"""`open_dataset` on small data sets made to the official layouts."""

import pickle
import shutil

import cv2
import numpy as np
import pytest

from depth_completion_ros.errors import InputError
from depth_completion_ros.training.datasets import open_dataset
from depth_completion_ros.training.folders import Frame, write_frame

K = np.array([[50.0, 0, 15.5], [0, 51, 11.5], [0, 0, 1]])
NINE = "50 0 15.5 0 51 11.5 0 0 1"
DRIVE = "2011_09_26_drive_0002_sync"
VIEW = "9999c865f4574c69a5e41e610d1020ec"


def put(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        file.write_text(content)
    else:
        assert cv2.imwrite(str(file), content)


def red(shape=(24, 32)):
    return np.full((*shape, 3), (0, 0, 250), np.uint8)


def units(value, shape=(24, 32)):
    """The top half has `value`, and the rest is a hole."""
    image = np.zeros(shape, np.uint16)
    image[: shape[0] // 2] = value
    return image


def check(frame, shape=(24, 32), matrix=K, **metres):
    np.testing.assert_allclose(frame.rgb, np.full((*shape, 3), (250, 0, 0)), atol=3)
    np.testing.assert_allclose(frame.K, matrix, atol=1e-3)
    for kind in ("depth", "lidar", "sensor"):
        image = getattr(frame, kind)
        assert (image is None) == (kind not in metres)
        if image is not None:
            assert image.dtype == np.float32
            np.testing.assert_allclose(image, units(1, shape) * metres[kind], rtol=1e-6)


def nyu_frame(file, depth):
    h5py = pytest.importorskip("h5py")
    file.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(file, "w") as arrays:
        arrays["rgb"], arrays["depth"] = red((480, 640)).transpose(2, 0, 1)[::-1], depth


def test_nyu_is_halved_and_cropped_with_its_intrinsics(tmp_path):
    # A plane seen by the toolbox's camera must be the same plane through the frame's own K.
    v, u = np.indices((480, 640))
    depth = np.float32(3 + (u - 325.582449) / 518.857901 + 2 * (v - 253.736166) / 519.469611)
    depth[200:220, 300:320] = 0
    for name in ("val/official/00002", "val/official/00001", "train/cafe_0001a/00001"):
        nyu_frame(tmp_path / f"{name}.h5", depth)
    frames = open_dataset(tmp_path / "val")
    assert frames.names == ["official/00001", "official/00002"]
    assert open_dataset(tmp_path / "val/official").names == frames.names
    frame = frames.read("official/00001")
    assert frame.rgb.shape == (228, 304, 3) and (frame.rgb == (250, 0, 0)).all()
    v, u = np.indices((228, 304))
    x, y, _ = np.tensordot(np.linalg.inv(frame.K), [u, v, np.ones_like(u)], 1)
    known = frame.depth > 0
    np.testing.assert_allclose(frame.depth[known], (3 + x + 2 * y)[known], atol=1e-4)
    assert 100 <= (~known).sum() <= 200
    with pytest.raises(InputError, match="not one split; give one of .*train, .*val"):
        open_dataset(tmp_path)


def test_an_nyu_file_of_another_form_is_told_the_form(tmp_path):
    nyu_frame(tmp_path / "a.h5", np.ones((480, 640), np.uint16))
    (tmp_path / "b.h5").write_text("cut short")
    frames = open_dataset(tmp_path)
    for name in frames.names:
        with pytest.raises(InputError, match="`depth`, 480 x 640 float metres"):
            frames.read(name)


def test_kitti_selections_pair_their_files(tmp_path):
    val, test = (
        tmp_path / "depth_selection" / name
        for name in ("val_selection_cropped", "test_depth_completion_anonymous")
    )
    name = DRIVE + "_{}_0000000005_image_02"
    for folder, stem in (val, name), (test, "0000000000"):
        put(folder / f"image/{stem.format('image')}.png", red())
        put(folder / f"intrinsics/{stem.format('image')}.txt", NINE + " ")
        put(folder / f"velodyne_raw/{stem.format('velodyne_raw')}.png", units(2560))
    truth = val / f"groundtruth_depth/{name.format('groundtruth_depth')}.png"
    put(truth, units(2688))
    check(open_dataset(val).read(name.format("image")), depth=10.5, lidar=10)
    check(open_dataset(test).read("0000000000"), lidar=10)
    with pytest.raises(InputError, match="give one of .*anonymous, .*cropped"):
        open_dataset(tmp_path)
    truth.unlink()
    with pytest.raises(InputError, match="groundtruth_depth.*is missing"):
        open_dataset(val).read(name.format("image"))


@pytest.mark.parametrize("day", ["2011_09_26", "raw/2011_09_26", None])
def test_kitti_drives_find_the_raw_data(tmp_path, day):
    drive = tmp_path / "train" / DRIVE
    for kind, value, cause in (
        ("groundtruth", 2688, "velodyne.zip"),
        ("velodyne_raw", 2560, "raw d"),
    ):
        for camera in "23":
            put(drive / f"proj_depth/{kind}/image_0{camera}/0000000005.png", units(value))
        with pytest.raises(InputError, match=cause):
            open_dataset(drive.parent)
    raw, beside = (tmp_path / day / DRIVE, tmp_path / day) if day else (drive, drive)
    put(raw / "image_03/data/0000000005.png", red())
    cameras = "P_rect_02: 9 0 9 4 0 9 9 0 0 0 1 0\nP_rect_03: 50 0 15.5 -3 0 51 11.5 0 0 0 1 0\n"
    put(beside / "calib_cam_to_cam.txt", cameras + "R_rect_00: 1 0 0 0 1 0 0 0 1")
    put(beside / "calib_velo_to_cam.txt", "R: 1 0 0 0 1 0 0 0 1\nT: 0 0 0")
    frames = open_dataset(drive.parent)
    assert frames.names == [f"{DRIVE}/image_0{camera}/0000000005" for camera in "23"]
    check(frames.read(frames.names[1]), depth=10.5, lidar=10)


@pytest.mark.parametrize("resized", [False, True])
def test_matterport_reads_what_the_list_names(tmp_path, resized):
    house, split = tmp_path / "pa4otMbVnkk", tmp_path / "mp_test_list_horizontal.txt"
    put(split, f"\ufeffpa4otMbVnkk/undistorted_color_images/{VIEW}_i1_3.jpg\r\n\r\n")
    with pytest.raises(InputError, match="1 of the 1 houses"):
        open_dataset(split)
    shape, stem = ((256, 320), f"resize_{VIEW}") if resized else ((1024, 1280), VIEW)
    for camera in "01":
        put(house / f"undistorted_color_images/{stem}_i{camera}_3.jpg", red(shape))
    put(house / f"undistorted_depth_images/{stem}_d1_3.png", units(8000, shape))
    rendered = house / ("render_depth" if resized else "mesh_images")
    put(rendered / f"{stem}_d1_3_mesh_depth.png", units(9000, shape))
    frames = open_dataset(split)
    assert frames.names == [f"pa4otMbVnkk/{VIEW}_i1_3"]
    matrix = [[269, 0, 159.5], [0, 269, 127.5], [0, 0, 1]]
    if not resized:
        with pytest.raises(InputError, match="cameras in .*pa4otMbVnkk.conf"):
            frames.read(frames.names[0])
        lines = ["dataset matterport", ""]
        for camera, fx in enumerate((900, 1000, 1100)):
            lines += [f"intrinsics_matrix {fx} 0 601.5  0 1040 501.5  0 0 1"]
            lines += [f"scan {VIEW}_d{camera}_3.png {VIEW}_i{camera}_3.jpg" + " 1" * 16]
        put(house / "undistorted_camera_parameters/pa4otMbVnkk.conf", "\n".join(lines))
        matrix = [[250, 0, 150], [0, 260, 130], [0, 0, 1]]
    check(frames.read(frames.names[0]), (256, 320), matrix, depth=2.25, sensor=2)


def test_sun_rotates_its_bits_and_finds_frames_at_any_level(tmp_path):
    names = ["realsense/lg/2014_10_27", "xtion/sun3ddata/mit_lab/lab_16/0000001"]
    for name, stored in zip(names, (1234 * 8, 808 * 8 + 1), strict=True):
        folder = tmp_path / "SUNRGBD" / name
        put(folder / "image/0000063.jpg", red())
        put(folder / "depth/0000063.png", units(stored))
        put(folder / "depth_bfx/0000063.png", units(8))
        put(folder / "intrinsics.txt", NINE)
    frames = open_dataset(tmp_path / "SUNRGBD")
    for name, metres in zip(frames.names, (1.234, 9), strict=True):
        check(frames.read(name), depth=metres)
    assert open_dataset(tmp_path / "SUNRGBD/realsense").names == names[:1]
    shutil.rmtree(folder / "depth")
    with pytest.raises(InputError, match="expected one .png file"):
        frames.read(frames.names[1])


def test_tum_pairs_each_image_with_the_nearest_depth(tmp_path):
    folder = tmp_path / "rgbd_dataset_freiburg3_cabinet"
    stamps = {"rgb": ["7.000000", "7.100000", "7.200000"], "depth": ["7.015000", "7.190000"]}
    for kind, listed in stamps.items():
        put(folder / f"{kind}.txt", "# files\n" + "".join(f"{s} {kind}/{s}.png\n" for s in listed))
        for index, stamp in enumerate(listed, 1):
            put(folder / f"{kind}/{stamp}.png", red() if kind == "rgb" else units(5000 * index))
    frames = pickle.loads(pickle.dumps(open_dataset(folder)))  # as a loader's worker gets it
    assert frames.names == ["7.000000", "7.200000"]
    matrix = [[535.4, 0, 320.1], [0, 539.2, 247.6], [0, 0, 1]]
    check(frames.read("7.200000"), matrix=matrix, depth=2)


def test_a_real_tum_sequence(data):
    frames = open_dataset(data / "tum_fr1_rpy")
    frame = frames.read(frames.names[0])
    assert len(frames.names) == 6 and frame.K[0, 0] == 517.3
    assert 0.5 < np.median(frame.depth) < 2


def test_a_frame_folder_opens_and_other_folders_are_told_the_layouts(tmp_path):
    with pytest.raises(InputError, match="(?s)Expected one of.*NYU.*KITTI.*Matterport3D.*SUN.*TUM"):
        open_dataset(tmp_path)
    put(tmp_path / "notes.txt", "hello")
    with pytest.raises(InputError, match="line 1 .* lines such as HOUSE"):
        open_dataset(tmp_path / "notes.txt")
    write_frame(tmp_path, "a", Frame(red()[..., ::-1], K, units(3).astype(np.float32)))
    check(open_dataset(str(tmp_path)).read("a"), depth=3)
