"""The quick half of the pipeline: from arriving data to jobs that need nothing more."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from time import perf_counter

from depth_completion_ros.errors import InputError
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.poses import MissingPose
from depth_completion_ros.geometry.projection import PosedPoints
from depth_completion_ros.pipeline.cameras import Cameras
from depth_completion_ros.pipeline.monitor import Dropped, Monitor
from depth_completion_ros.pipeline.pairing import MAX_IMAGES, MAX_WAITING_SCANS, Pairer, Request
from depth_completion_ros.pipeline.rig import Rig
from depth_completion_ros.pipeline.scans import prepare
from depth_completion_ros.pipeline.streams import Arrival, Scan, Shot
from depth_completion_ros.settings import Settings

FOREVER_NS = 2**70


@dataclass(frozen=True, eq=False)
class Job:
    """An image and its posed points: each sensor's newest cloud, then the one before, and so on.

    `turns` is the clockwise quarter turns that set the image upright. `arrival_ns` is when the
    later message of the pair arrived, and `gap_ns` how much later the points are than the image.
    """

    shot: Shot
    camera: Camera
    generations: list[list[PosedPoints]]
    turns: int
    settings: Settings
    cloud_frame: str
    arrival_ns: int
    pose_ms: float
    gap_ns: int = 0


class Intake:
    """Pairs images with points and poses them. Whatever has to wait for something waits here."""

    def __init__(self, cameras: Cameras, pairer: Pairer, rig: Rig, monitor: Monitor) -> None:
        self._cameras = cameras
        self._pairer = pairer
        self._rig = rig
        self._monitor = monitor
        self._arrivals: deque[Arrival] = deque()
        self._has_camera = False

    @property
    def waiting(self) -> bool:
        """Whether time alone, with no further message, can bring a job."""
        return self._has_camera and (self._pairer.waits_for_image or bool(self._pairer.requests))

    def add_points(self, arrival: Arrival) -> None:
        """Queue points for the next `poll`."""
        self._arrivals.append(arrival)

    def poll(self, now_ns: int) -> list[Job]:
        """Return the jobs that are ready, oldest first. At `FOREVER_NS` nothing is waited for."""
        if (camera := self._camera(now_ns)) is None:
            return []
        while self._arrivals:
            arrival = self._arrivals.popleft()
            try:
                scan = prepare(arrival, camera, self._rig, self._pairer.settings)
            except InputError as error:
                self._monitor.drop("bad_points", str(error))
            else:
                self._pairer.add_scan(arrival.topic, scan)
        self._pairer.pair(now_ns)
        jobs, requests = [], self._pairer.requests
        while requests:
            try:
                job = self._job(requests[0], FOREVER_NS if len(requests) > MAX_IMAGES else now_ns)
                if job is None:
                    break
                jobs.append(job)
            except Dropped as drop:
                self._monitor.drop(drop.reason, str(drop), routine=drop.reason == "stale_points")
            requests.popleft()
        return jobs

    def _camera(self, now_ns: int) -> Camera | None:
        """The camera of the newest image. Until there is one, only the last few clouds are kept."""
        self._has_camera = False
        try:
            if (shot := self._pairer.newest) is None:
                raise Dropped("unpaired", self._monitor.silence["image"])
            camera = self._cameras.of(shot)
        except Dropped as drop:
            if drop.reason == "bad_camera":
                self._monitor.warn(drop.reason, str(drop))
            for queue in (self._arrivals, self._pairer.requests):
                while len(queue) > (0 if now_ns == FOREVER_NS else MAX_WAITING_SCANS):
                    queue.popleft()
                    self._monitor.drop(drop.reason, str(drop), routine=True)
            return None
        self._has_camera = True
        return camera

    def _job(self, request: Request, now_ns: int) -> Job | None:
        started, settings, shot = perf_counter(), self._pairer.settings, request.shot
        camera = self._cameras.of(shot)
        moving = self._rig.tracks_motion(camera)
        if (sensors := self._pairer.scans_for(request, now_ns, moving)) is None:
            return None
        if not sensors:
            raise Dropped("stale_points", self._pairer.staleness(shot, moving))
        arrival_ns = max(shot.arrival_ns, *(scans[0].arrival_ns for scans in sensors))
        patient = now_ns - arrival_ns < settings.pose_timeout * 1e9
        generations: list[list[PosedPoints]] = [[] for _ in range(max(map(len, sensors)))]
        failure = None
        for newest, *older in sensors:
            try:
                generations[0].append(self._pose(newest, shot, camera, moving, patient))
            except MissingPose as missing:
                if patient:
                    return None
                failure = _missing_transform(newest, camera, missing)
                self._monitor.warn(failure.reason, str(failure))
                continue
            for age, scan in enumerate(older, 1):
                with suppress(MissingPose):
                    posed = self._rig.moved(scan, shot.stamp_ns, camera, settings.deskew)
                    generations[age].append(posed)
        if failure and not generations[0]:
            raise failure
        if not moving and sensors[0][0].kind == "scan":
            self._tell_unmoved(settings, camera)
        if settings.camera_rotation == "auto":
            turns = self._rig.upright_turns(generations[0][0], camera)
        else:
            turns = int(settings.camera_rotation) // 90
        pose_ms = (perf_counter() - started) * 1e3
        frame = sensors[0][0].frame_id
        gap_ns = sensors[0][0].pair_ns - shot.stamp_ns if sensors[0][0].kind != "map" else 0
        return Job(shot, camera, generations, turns, settings, frame, arrival_ns, pose_ms, gap_ns)

    def _pose(
        self, scan: Scan, shot: Shot, camera: Camera, moving: bool, patient: bool
    ) -> PosedPoints:
        if not moving or scan.kind != "scan":
            return self._rig.unmoved(scan, shot.stamp_ns, camera)
        try:
            return self._rig.moved(scan, shot.stamp_ns, camera, self._pairer.settings.deskew)
        except MissingPose as missing:
            if patient or abs(scan.pair_ns - shot.stamp_ns) > self._pairer.slop_ns:
                raise
            points = self._rig.unmoved(scan, shot.stamp_ns, camera)
            self._monitor.warn(
                "late_pose",
                f"no pose in '{self._rig.fixed_frame}' came within pose_timeout, so the points "
                f"are not moved to the image's instant ({missing})",
            )
            return points

    def _tell_unmoved(self, settings: Settings, camera: Camera) -> None:
        text = (
            f"there is no pose of '{camera.frame_id}' in the fixed frame '{settings.fixed_frame}', "
            "so each frame takes one scan within sync.slop, unmoved"
        )
        if settings.accumulate > 1 or settings.trigger == "image":
            self._monitor.warn("no_motion", f"{text}; publish odometry, or set fixed_frame")
        elif settings.fixed_frame:
            self._monitor.note("motion", text)


def _missing_transform(scan: Scan, camera: Camera, cause: MissingPose) -> Dropped:
    fix = "set calibration_file" if scan.kind == "scan" else "set pose_topic"
    return Dropped(
        "missing_transform",
        f"no transform from '{scan.frame_id}' to '{camera.frame_id}' at the image's time "
        f"({cause}); publish it on TF or {fix}, and if it is only late, raise pose_timeout",
    )
