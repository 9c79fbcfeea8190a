"""Split a sensor's points into an input and a truth, for recordings that have no other truth."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks
from scipy.spatial import cKDTree

from depth_completion_ros.errors import InputError
from depth_completion_ros.geometry.projection import PosedPoints, project, z_buffer
from depth_completion_ros.pipeline import Job, Pipeline

KINDS = ("auto", "beams", "points")
GROUPS = 4
"""The points fall into so many groups, of which a frame holds out one."""
PATCH_RAD = np.radians(1.0)
"""Points are held out in patches: a lone pixel of a depth camera is given away by the next."""
_BIN = 0.0005
_WIDEST_RAD = 0.01
_EMITTER_HEIGHTS_M = np.arange(-0.04, 0.25, 0.02)  # an HDL-64's sit 0.2 m above its origin


@dataclass(frozen=True, eq=False)
class Beams:
    """The elevations that part a spinning LiDAR's beams, seen from the height of its emitters."""

    edges_rad: np.ndarray
    height_m: float

    def of(self, xyz: np.ndarray) -> np.ndarray:
        """The beam of each of N x 3 points, counted from the bottom."""
        return np.searchsorted(self.edges_rad, _elevation(xyz, self.height_m))


class HoldOut:
    """A point's group follows from its direction alone, and is the same in every scan.

    So no scan that is accumulated brings back a held-out ray, even while the robot stands still.
    """

    def __init__(self, kind: str = "auto") -> None:
        if kind not in KINDS:
            raise InputError(f"--hold-out must be one of {', '.join(KINDS)}, not {kind!r}")
        self._kind = kind
        self._beams: dict[str, Beams | None] = {}

    def describe(self) -> str:
        """What has been held out so far, in words."""
        return "; ".join(
            f"one in {GROUPS} of the "
            + (f"{len(beams.edges_rad) + 1} beams" if beams else "points")
            + f" in '{frame}'"
            for frame, beams in self._beams.items()
        )

    def split(self, job: Job, group: int) -> tuple[Job, np.ndarray]:
        """The job without a group, and the group's newest points as H x W metres, 0 for none.

        Those include hidden points: pass them through `visible`.
        """
        held = np.zeros((job.camera.height, job.camera.width), np.float32)
        ranges_m = job.settings.min_range, job.settings.max_range
        generations: list[list[PosedPoints]] = [[] for _ in job.generations]
        landmarks = [np.zeros((0, 3))]
        for age, clouds in enumerate(job.generations):
            for points in clouds:
                out = self._groups(points) == group
                if age == 0:
                    z_buffer(project(_subset(points, out), job.camera, ranges_m), held)
                    if points.source == "world":
                        landmarks.append(_directions(_subset(points, out)))
                elif points.source == "world":  # an earlier estimate of a landmark has drifted
                    near = cKDTree(np.vstack(landmarks)).query(_directions(points))[0]
                    out |= near < PATCH_RAD / 2
                generations[age].append(_subset(points, ~out))
        return replace(job, generations=generations), held

    def _groups(self, points: PosedPoints) -> np.ndarray:
        if points.frame_id not in self._beams:
            wanted = self._kind != "points" and points.source == "sensor"
            beams = find_beams(points.xyz) if wanted else None
            if self._kind == "beams" and beams is None:
                raise InputError(
                    f"the points in '{points.frame_id}' form no beams round that frame's z axis; "
                    "pass --hold-out points"
                )
            self._beams[points.frame_id] = beams
        if beams := self._beams[points.frame_id]:
            beam = beams.of(points.xyz)
            # The outermost stay: beyond them nothing would be published.
            return np.where((beam == 0) | (beam == len(beams.edges_rad)), -1, beam % GROUPS)
        patch = np.floor(_directions(points) / PATCH_RAD + 0.5).astype(np.int64)
        return _PATCHES[tuple(patch.T % len(_PATCHES))]


# The legacy generator, whose numbers are the same in every NumPy.
_PATCHES = np.random.RandomState(0).randint(GROUPS, size=(32, 32, 32))


def newest_depth(job: Job, pipeline: Pipeline) -> tuple[np.ndarray, np.ndarray]:
    """The image, and every point of the newest clouds that the camera can see."""
    settings = replace(job.settings, max_samples=0)
    return pipeline.project(replace(job, generations=job.generations[:1], settings=settings))


def visible(held: np.ndarray, newest: np.ndarray) -> np.ndarray:
    """The held-out depths that are still there in `newest_depth`."""
    return held * (held == newest)


def find_beams(xyz: np.ndarray) -> Beams | None:
    """The beams of a scan, N x 3 in its sensor's frame; None if its elevations do not cluster."""
    xyz = xyz[np.isfinite(xyz).all(axis=1) & xyz.any(axis=1)]

    def histogram(height_m: float) -> np.ndarray:
        bins = ((_elevation(xyz, height_m) + 2) / _BIN).astype(int)
        return np.bincount(bins, minlength=int(4 / _BIN)).astype(float)

    height_m = max(_EMITTER_HEIGHTS_M, key=lambda height: np.square(histogram(height)).sum())
    counts = histogram(height_m)
    # Blur joins the pieces of a beam, until it begins to join beams.
    tries = [_clusters(counts, blur) for blur in (8, 4, 2, 1)]
    if (best := max(share for share, _ in tries)) < 0.65:
        return None
    peaks = next(peaks for share, peaks in tries if share > 0.93 * best)
    return Beams((peaks[1:] + peaks[:-1] + 1) / 2 * _BIN - 2, float(height_m))


def _clusters(counts: np.ndarray, blur: float) -> tuple[float, np.ndarray]:
    """The share of a histogram that is close to its peaks (a half, if it is flat), and those."""
    smooth = gaussian_filter1d(counts, blur)
    peaks, found = find_peaks(smooth, prominence=max(5 / blur, smooth.max() / 50), distance=3)
    peaks = peaks[found["prominences"] > 0.5 * smooth[peaks]]
    if len(peaks) < GROUPS:
        return 0.0, peaks
    bins = np.arange(len(counts))
    beam = np.searchsorted((peaks[1:] + peaks[:-1]) / 2, bins)
    reach = np.minimum(np.gradient(peaks) / 4, _WIDEST_RAD / _BIN)
    return counts[np.abs(bins - peaks[beam]) <= reach[beam]].sum() / counts.sum(), peaks


def _elevation(xyz: np.ndarray, height_m: float) -> np.ndarray:
    return np.arctan2(xyz[:, 2] - np.float32(height_m), np.hypot(xyz[:, 0], xyz[:, 1]))


def _directions(points: PosedPoints) -> np.ndarray:
    """Unit vectors from the sensor, or from the camera to points in a world frame; 0 if none."""
    xyz = points.xyz
    with np.errstate(all="ignore"):
        if points.source == "world":
            xyz = xyz @ points.camera_from_points[0, :3, :3].T + points.origin
        unit = xyz / np.sqrt(np.einsum("ij,ij->i", xyz, xyz))[:, None]
    return np.nan_to_num(unit, copy=False, posinf=0, neginf=0)


def _subset(points: PosedPoints, chosen: np.ndarray) -> PosedPoints:
    times_s = None if points.times_s is None else points.times_s[chosen]
    return replace(points, xyz=points.xyz.compress(chosen, 0), times_s=times_s)
