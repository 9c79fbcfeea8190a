"""The pipeline: pair, move the points to the image's instant, project, complete, filter."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING

import cv2
import numpy as np

from depth_completion_ros.allocator import keep_freed_memory
from depth_completion_ros.calibration import load_calibration
from depth_completion_ros.data import (
    Calibration,
    CameraInfo,
    Cloud,
    CompletedFrame,
    DepthImage,
    Image,
    Pose,
)
from depth_completion_ros.errors import InputError, ModelError
from depth_completion_ros.geometry.backproject import coloured_cloud
from depth_completion_ros.geometry.camera import Camera, turn, turn_matrix
from depth_completion_ros.geometry.poses import MissingPose, PoseBuffer, Poses
from depth_completion_ros.geometry.projection import PosedPoints
from depth_completion_ros.geometry.sparse import sparse_depth, why_too_few
from depth_completion_ros.pipeline.cameras import Cameras
from depth_completion_ros.pipeline.intake import FOREVER_NS, Intake, Job
from depth_completion_ros.pipeline.monitor import Dropped, Log, Monitor
from depth_completion_ros.pipeline.pairing import Matcher, Pairer
from depth_completion_ros.pipeline.rig import Rig
from depth_completion_ros.pipeline.streams import Arrival, Shot
from depth_completion_ros.sampling.patterns import golden
from depth_completion_ros.settings import PARAMETERS, Settings
from depth_completion_ros.stopwatch import stage

if TYPE_CHECKING:
    from depth_completion_ros.completer import Completer
    from depth_completion_ros.pipeline.lanes import Lanes

MAX_FAILURES = 3


class Pipeline:
    """Feed it with the `add_` methods, then take `frames`; at the end of the input, `flush`.

    `frames` is `poll` and then `process`. A live caller runs `process` on other threads and
    all else on its own. Arrival times are nanoseconds of any one steady clock. Poses are
    looked up in `poses` if that is given, else in `tf`, which the caller fills.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        completer: "Completer | Lanes | None" = None,
        log: Log | None = None,
        poses: Poses | None = None,
        matcher: Matcher | None = None,
    ) -> None:
        keep_freed_memory()
        settings = settings or Settings()
        self.calibration = Calibration()
        if settings.calibration_file:
            self.calibration = load_calibration(
                settings.calibration_file, settings.calibration_camera
            )
        self._mask = _read_mask(settings.mask_file) if settings.mask_file else None
        if completer is None:
            from depth_completion_ros.completer import Completer

            completer = Completer(
                settings.model, settings.device, settings.threads, settings.monocular
            )
        self.completer = completer
        self.monitor = Monitor(log)
        self.tf = PoseBuffer()
        self._cameras = Cameras(self.calibration, settings, self.monitor)
        self._pairer = Pairer(settings, self.monitor, matcher)
        self._rig = Rig(poses or self.tf, self.calibration, settings)
        self._intake = Intake(self._cameras, self._pairer, self._rig, self.monitor)
        self._usable = lru_cache(maxsize=1)(self._usable_pixels)
        self._failures = 0

    @property
    def settings(self) -> Settings:
        """The settings of the frames to come. Only the live ones can be changed."""
        return self._pairer.settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        for name, parameter in PARAMETERS.items():
            old, new = (getattr(s, parameter.attribute) for s in (self.settings, settings))
            if old != new and not parameter.live:
                raise InputError(f"{name} is read at the start only; restart to change it")
        self._pairer.settings = settings

    @property
    def waiting(self) -> bool:
        """Whether a later `poll` can give a job even if nothing more is added."""
        return self._intake.waiting

    def add_image(self, image: Image, arrival_ns: int, topic: str = "") -> None:
        """Take an image. The topic's name tells raw from rectified."""
        size = image.rgb.nbytes
        self.add_shot(Shot(image.stamp_ns, image.frame_id, arrival_ns, lambda: image, size, topic))

    def add_shot(self, shot: Shot) -> None:
        """Take an image that is not yet decoded."""
        self.monitor.heard("image", shot.arrival_ns)
        self._pairer.add_image(shot)

    def add_camera_info(self, info: CameraInfo, arrival_ns: int = 0) -> None:
        """Take the camera's intrinsics, which hold until the next."""
        self.monitor.heard("camera_info", arrival_ns)
        self._cameras.add_info(info)

    def add_points(
        self, points: Cloud | DepthImage, arrival_ns: int, topic: str = "", latched: bool = False
    ) -> None:
        """Take points; each topic is one sensor. Latched points in a world frame are a map."""
        self.monitor.heard("points", arrival_ns)
        self._intake.add_points(Arrival(points, arrival_ns, topic, latched))

    def add_pose(self, pose: Pose) -> None:
        """Take a message of the pose topic."""
        if not (pose.child or self.settings.pose_frame):
            body = "camera's" if self.calibration.camera_from_body is None else "IMU's"
            self.monitor.note("pose", f"taking pose_topic as the {body}; if not, set pose_frame")
        self._rig.add_pose(pose)

    def frames(self, now_ns: int) -> Iterator[CompletedFrame]:
        """Complete every frame that is ready."""
        return filter(None, map(self.process, self.poll(now_ns)))

    def flush(self) -> Iterator[CompletedFrame]:
        """Complete what can be completed if nothing more comes."""
        return filter(None, map(self.process, self.last_jobs()))

    def last_jobs(self) -> list[Job]:
        """Return the jobs that are left if nothing more comes."""
        jobs = self.poll(FOREVER_NS)
        self._pairer.abandon()
        return jobs

    def poll(self, now_ns: int) -> list[Job]:
        """Return the jobs that are ready, oldest first."""
        with stage("pair"):
            return self._intake.poll(now_ns)

    def process(self, job: Job) -> CompletedFrame | None:
        """Complete a job, or tell the monitor why not. Raises if the device keeps failing."""
        try:
            frame = self._complete(job)
        except InputError as error:
            self.monitor.drop(getattr(error, "reason", "bad_image"), str(error))
        except (MemoryError, RuntimeError, ModelError, cv2.error) as error:
            self._failures += 1
            text = f"completion failed ({type(error).__name__}: {error})"
            if self._failures >= MAX_FAILURES:
                raise ModelError(f"{text}, for {MAX_FAILURES} frames in a row") from error
            self.monitor.drop("failure", f"{text}; if memory is short, use a smaller image")
        else:
            self._failures = 0
            self.monitor.finished(int(np.count_nonzero(frame.sparse_m > 0)))
            self.monitor.timed(frame.stage_ms)
            return frame
        return None

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that the first frame does not wait for it."""
        info = CameraInfo(64, 48, (50.0, 0.0, 32.0, 0.0, 50.0, 24.0, 0.0, 0.0, 1.0))
        camera = Camera.from_info(info, "", rectified=True)
        xyz = np.random.default_rng(0).uniform((-1, -1, 2), (1, 1, 2), (200, 3)).astype(np.float32)
        points = PosedPoints(xyz, np.eye(4)[None])
        sparse = sparse_depth([[points], [points]], camera, Settings())
        golden(sparse > 0, 10)
        rgb, few = np.zeros((48, 64, 3), np.uint8), Settings(max_cloud_points=10)
        self.completer.complete(rgb, sparse, camera.matrix)
        coloured_cloud(
            CompletedFrame(0, "", camera.info, rgb, sparse, sparse, sparse, sparse > 0, few)
        )

    def project(self, job: Job) -> tuple[np.ndarray, np.ndarray]:
        """Return what the network is given, the rectified image and the sparse depth.

        Raises `InputError` if the job is of no use.
        """
        return job.camera.rectify(job.shot.load().rgb), self._sparse(job)

    def fixed_from(self, frame: str, stamp_ns: int) -> np.ndarray:
        """Return the pose of `frame` in the fixed frame, or raise `InputError`."""
        if not (self._rig.fixed_frame and (shot := self._pairer.newest)):
            raise MissingPose("fixed_frame is empty")
        camera = self._cameras.of(shot)
        camera_from_fixed = self._rig.camera_from(self._rig.fixed_frame, stamp_ns, camera)
        return np.linalg.inv(camera_from_fixed) @ self._rig.camera_from(frame, stamp_ns, camera)

    def _sparse(self, job: Job) -> np.ndarray:
        camera, settings = job.camera, job.settings
        sparse = sparse_depth(job.generations, camera, settings)
        if (usable := self._usable(camera)) is not None:
            sparse *= usable
        samples = sparse > 0
        if (count := int(np.count_nonzero(samples))) < settings.min_samples:
            cause = why_too_few(job.generations[0], job.cloud_frame, camera, settings, count)
            raise Dropped("too_few_samples", cause)
        if 0 < settings.max_samples < count:
            sparse *= golden(samples, settings.max_samples)
        return sparse

    def _complete(self, job: Job) -> CompletedFrame:
        camera, settings, times = job.camera, job.settings, [perf_counter()]
        with stage("decode"):
            rgb = camera.rectify(job.shot.load().rgb)
        times.append(perf_counter())

        sparse = self._sparse(job)
        times.append(perf_counter())

        matrix = turn_matrix(camera.matrix, camera.width, camera.height, job.turns)
        upright = (turn(rgb, job.turns), turn(sparse, job.turns))
        result = self.completer.complete(*upright, matrix, settings=settings)
        depth, uncertainty = turn(result.depth, -job.turns), turn(result.uncertainty, -job.turns)
        times.append(perf_counter())

        if not (depth.min() > 0 and np.isfinite(depth.max() + uncertainty.max())):
            raise Dropped(
                "non_finite", "the model gave NaN or infinity; try device: torch, or other weights"
            )
        valid = depth <= settings.max_range
        valid &= turn(result.valid.view(np.uint8), -job.turns).view(bool)
        if (usable := self._usable(camera)) is not None:
            valid &= usable
        times.append(perf_counter())

        stages = zip(("image", "project", "complete", "filter"), np.diff(times) * 1e3, strict=True)
        return CompletedFrame(
            job.shot.stamp_ns,
            camera.frame_id,
            camera.info,
            rgb,
            sparse,
            depth,
            uncertainty,
            valid,
            settings,
            job.arrival_ns,
            {"pose": job.pose_ms} | {stage: float(ms) for stage, ms in stages},
        )

    def _usable_pixels(self, camera: Camera) -> np.ndarray | None:
        """The pixels that show the scene: not the robot, nor the border left by undistortion."""
        if self._mask is not None:
            return camera.rectify(self._mask, "mask_file") == 255
        return camera.seen if camera.lens else None


def _read_mask(path: str) -> np.ndarray:
    mask = cv2.imread(str(Path(path).expanduser()), cv2.IMREAD_GRAYSCALE)
    if mask is None:
        raise InputError(f"mask_file {path} is missing or is not an image")
    if not mask.any():
        raise InputError(f"mask_file {path} is all black; paint the scene white")
    return (mask > mask.max() // 2).astype(np.uint8) * 255
