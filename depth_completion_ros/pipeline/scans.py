"""Arriving points made ready for pairing: their kind, and the time of those in view."""

import re
from contextlib import suppress

import numpy as np

from depth_completion_ros.data import Cloud, DepthImage
from depth_completion_ros.errors import InputError
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.poses import MissingPose
from depth_completion_ros.geometry.projection import in_view
from depth_completion_ros.pipeline.rig import Rig
from depth_completion_ros.pipeline.streams import Arrival, Scan
from depth_completion_ros.settings import Settings

_WORLD_NAME = re.compile(r"(^|_)(map|odom|world)($|_)|^(global|earth|camera_init)$")
MAX_SWEEP_S = 2.0
PROBES = 1000


def prepare(arrival: Arrival, camera: Camera, rig: Rig, settings: Settings) -> Scan:
    """Return the points as a `Scan`, still on their sensor's clock."""
    points = arrival.points
    cloud = _lift(points, camera) if isinstance(points, DepthImage) else points
    kind = _kind(arrival, rig, settings)
    xyz, origin = cloud.xyz, np.zeros(3)
    if kind != "scan" and xyz.dtype.itemsize > 4 and len(xyz := _returns(xyz)):
        origin = xyz[0].copy() + 0.5  # float32 cannot hold UTM; no point may become (0, 0, 0)
        xyz = xyz - origin
    scan = Scan(
        cloud.frame_id,
        kind,
        cloud.stamp_ns,
        cloud.stamp_ns,
        arrival.arrival_ns,
        _packed(xyz),
        origin=origin,
        source="world" if kind != "scan" else "sensor" if points is cloud else "camera",
    )
    extras = [topic.lstrip("/") for topic in settings.extra_points]
    if kind == "scan" and arrival.topic.lstrip("/") not in extras:
        rig.name_lidar(cloud.frame_id, camera)
    if kind == "scan" and cloud.times_s is not None:
        _time(scan, np.array(cloud.times_s, np.float32), camera, rig)
    return scan


def sweep_end_ns(scan: Scan) -> int:
    """Return how long after its stamp the last point of a cloud was measured."""
    if scan.times_s is None:
        return 0
    times_s = scan.times_s[_probes(scan)]
    return round(float(times_s[np.abs(times_s) <= MAX_SWEEP_S].max()) * 1e9)


def is_world_name(frame: str) -> bool:
    """Whether a frame is named as those that stand still are."""
    return bool(_WORLD_NAME.search(frame.rpartition("/")[2].lower()))


def _kind(arrival: Arrival, rig: Rig, settings: Settings) -> str:
    if isinstance(arrival.points, DepthImage):
        return "scan"
    if settings.points_kind != "auto":
        return settings.points_kind
    frame = arrival.points.frame_id
    if is_world_name(frame) or (frame and frame in (settings.fixed_frame, rig.world_frame)):
        return "map" if arrival.latched else "landmarks"
    return "scan"


def _lift(image: DepthImage, camera: Camera) -> Cloud:
    if image.frame_id not in ("", camera.frame_id):
        raise InputError(
            f"the depth image is in '{image.frame_id}' and the camera in '{camera.frame_id}'; "
            f"register it to the camera or, if they are one, set camera_frame: {image.frame_id}"
        )
    return Cloud(image.stamp_ns, camera.frame_id, camera.lift(image.depth_m))


def _returns(xyz: np.ndarray) -> np.ndarray:
    return xyz[np.isfinite(xyz).all(axis=1) & xyz.any(axis=1)]


def _packed(xyz: np.ndarray) -> np.ndarray:
    """One layout for the kernels, so that no driver's strides cause a compilation."""
    if xyz.dtype == np.float32 and xyz.strides[1] == 4:
        with suppress(ValueError):  # NumPy before 1.23 has no such view
            return xyz.view("V12").copy().view(np.float32)
    packed = np.empty((len(xyz), 3), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        for axis in range(3):  # three long copies are quicker than N short ones
            packed[:, axis] = xyz[:, axis]
    return packed


def _probes(scan: Scan) -> slice:
    # An odd step does not keep to one column of an organised cloud.
    return slice(None, None, len(scan.xyz) // PROBES | 1)


def _time(scan: Scan, times_s: np.ndarray, camera: Camera, rig: Rig) -> None:
    xyz, probe_s = scan.xyz[_probes(scan)], times_s[_probes(scan)]
    sane = np.abs(probe_s) <= MAX_SWEEP_S
    try:
        seen = sane & in_view(xyz, rig.camera_from(scan.frame_id, None, camera), camera)
    except MissingPose:
        seen = sane
    if len(probe_s := np.sort(probe_s[seen if seen.any() else sane])):
        scan.times_s = times_s
        scan.span_s = (float(probe_s[0]), float(probe_s[-1]))
        scan.time_ns += round(float(probe_s[len(probe_s) // 2]) * 1e9)
