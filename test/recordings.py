"""Small recordings of the street in `scene`, and the command line to run on them."""

import subprocess
import sys
from collections import defaultdict

import drivers
import pytest
import scene
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from depth_completion_ros import cli, messages
from depth_completion_ros.data import Pose

BUILD = messages.Builder(drivers.message_class)
STAMPS = [scene.T0 + n * 100 * scene.MS for n in range(3)]
DEPTH = "/depth_completion/depth/image"
MOUNTS = [
    Pose(0, "base_link", "camera", scene.BASE_FROM_CAMERA),
    Pose(0, "base_link", "lidar", scene.BASE_FROM_LIDAR),
]


def street(image=None, points=None):
    """(topic, arrival, message) for three frames; the arguments make a message from a stamp."""
    image = image or (lambda stamp: BUILD.image(stamp, "camera", scene.RGB, "rgb8"))
    points = points or (lambda stamp: BUILD.cloud(stamp, "lidar", scene.SCAN))
    entries = [("/tf_static", STAMPS[0] - 1, BUILD.transforms([mount])) for mount in MOUNTS]
    for stamp in STAMPS:
        entries += [
            ("/front/camera_info", stamp, BUILD.camera_info(stamp, "camera", scene.INFO)),
            ("/front/image_raw", stamp + 1, image(stamp)),
            ("/lidar/points", stamp + 2, points(stamp)),
        ]
    return entries


def write_bag(
    path, entries, storage="SQLITE3", damage=lambda topic, arrival, data: data, compression="NONE"
):
    types = drivers.standard_types()
    writer = Writer(path, version=9, storage_plugin=StoragePlugin[storage])
    writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        connections = {
            topic: writer.add_connection(topic, msgtype, typestore=types)
            for topic, msgtype in {topic: msg.__msgtype__ for topic, _, msg in entries}.items()
        }
        for topic, arrival, msg in sorted(entries, key=lambda entry: entry[1]):
            data = types.serialize_cdr(msg, msg.__msgtype__)
            writer.write(connections[topic], arrival, damage(topic, arrival, data))
    return path


def to_ros_1(folder):
    file = folder.with_suffix(".bag")
    convert = [sys.executable, "-m", "rosbags.convert", "--src", folder, "--dst", file]
    subprocess.run(convert, check=True, capture_output=True)
    return file


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def read_bag(path):
    """Messages by topic."""
    found = defaultdict(list)
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            found[connection.topic].append(reader.deserialize(data, connection.msgtype))
    return found


def depths(path, topic=DEPTH):
    """Depth images by stamp."""
    images = [messages.decode_points(msg, drivers.IMAGE) for msg in read_bag(path)[topic]]
    return {image.stamp_ns: image.depth_m for image in images}


def command(*arguments):
    """Run `depth-completion`, and return its error message, or "" if it succeeds."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "argv", ["depth-completion", *map(str, arguments)])
        cli.main()
    return ended.value.code or ""


def run(source, output, *arguments):
    return command("run", source, "-o", output, "--model", "nearest", *arguments)
