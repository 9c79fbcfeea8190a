"""Which image gets which points, and how long to wait for better ones."""

from collections import deque
from dataclasses import dataclass
from typing import Protocol

from depth_completion_ros.pipeline.monitor import Monitor
from depth_completion_ros.pipeline.scans import sweep_end_ns
from depth_completion_ros.pipeline.streams import Scan, Shot, Stream
from depth_completion_ros.settings import Settings

MAX_IMAGES = 60
MAX_IMAGE_BYTES = 128 * 2**20
MAX_WAITING_SCANS = 10
DOUBTFUL_OFFSET_NS = 150_000_000


class Matcher(Protocol):
    """An outside judge of which header stamps belong together, such as `message_filters`."""

    def add_image(self, stamp_ns: int) -> None:
        """Offer an image."""

    def add_cloud(self, stamp_ns: int) -> None:
        """Offer a cloud."""

    def image_for(self, cloud_stamp_ns: int) -> int | None:
        """Return the stamp of the image matched with this cloud, if there is one yet."""

    def clear(self) -> None:
        """Forget everything."""


@dataclass(frozen=True, eq=False)
class Request:
    """An image that is to get depth, and when the message that settled this arrived."""

    shot: Shot
    since_ns: int


class Pairer:
    """Turns the streams into `requests`, in order of time, at most one for each image."""

    def __init__(self, settings: Settings, monitor: Monitor, matcher: Matcher | None) -> None:
        self.settings = settings
        self.images: Stream[Shot] = Stream()
        self.sources: dict[str, Stream[Scan]] = {}
        self.requests: deque[Request] = deque()
        self._monitor = monitor
        self._matcher = matcher
        self._unpaired: deque[tuple[Stream[Scan], Scan]] = deque()
        self._requested_ns: int | None = None
        self._lags_ns: deque[int] = deque(maxlen=5)
        self._started = self._doubted = False
        self.waits_for_image = False
        self.newest: Shot | None = None

    @property
    def slop_ns(self) -> int:
        """The longest time between an image and unmoved points."""
        return round(self.settings.sync_slop * 1e9)

    @property
    def max_age_ns(self) -> int:
        """The longest time between an image and any points but a map's."""
        return max(round(self.settings.max_age * 1e9), self.slop_ns)

    def add_image(self, shot: Shot) -> None:
        """Take an image."""
        if self._rewound(self.images, shot.stamp_ns, "images"):
            self._requested_ns = None
            self._lags_ns.clear()
        self._lags_ns.append(shot.arrival_ns - shot.stamp_ns)
        self.newest, shots = shot, self.images.items
        shots.append(shot)
        while len(shots) > MAX_IMAGES or (
            len(shots) > 2 and len(shots) * shot.size > MAX_IMAGE_BYTES
        ):
            shots.popleft()
        if self._matcher:
            self._matcher.add_image(shot.stamp_ns)
        if self.settings.trigger == "image" or self._has_map():
            self._request(shot, shot.arrival_ns)

    def add_scan(self, topic: str, scan: Scan) -> None:
        """Take points, and put them on the camera's clock. There must have been an image."""
        source = self.sources.setdefault(topic, Stream())
        if scan.kind == "map":  # sent once, so its silence is no fault
            self._monitor.lasting.add("points")
        if scan.kind == "scan" and self._rewound(source, scan.stamp_ns, "clouds"):
            self._unpaired = deque(entry for entry in self._unpaired if entry[0] is not source)
        self._set_clock(source, scan)
        source.items.append(scan)
        kept = 1 if scan.kind == "map" else self.settings.accumulate + MAX_WAITING_SCANS
        while len(source.items) > kept:
            source.items.popleft()
        if scan.kind == "map" and self.images.items:
            self._request(self.images.items[-1], scan.arrival_ns)
        elif self.settings.trigger == "cloud" and self._leads(source, scan):
            self._unpaired.append((source, scan))
            if self._matcher and scan.kind == "scan":
                self._matcher.add_cloud(scan.stamp_ns)

    def pair(self, now_ns: int) -> None:
        """Give each waiting cloud its image, as far as that can be decided by now."""
        self.waits_for_image = False
        while self._unpaired:
            source, scan = self._unpaired[0]
            shot = self._image_for(scan)
            newest_ns = self.images.items[-1].stamp_ns if self.images.items else None
            crowded = len(self._unpaired) > MAX_WAITING_SCANS
            if shot is not None:
                since_ns = max(shot.arrival_ns, scan.arrival_ns)
                if self._closer_image_is_due(shot, scan) and now_ns - since_ns < self.slop_ns:
                    self.waits_for_image = True
                    return
                self._request(shot, since_ns)
            elif scan.kind != "scan" and self._passed_over(scan, newest_ns):
                self._request(self._nearest(scan.pair_ns), scan.arrival_ns)  # any image will do
            elif crowded or self._passed_over(scan, newest_ns):
                self._give_up(source, scan)
            else:
                return
            self._unpaired.popleft()

    def abandon(self) -> None:
        """Count the clouds that still have no image as lost."""
        while self._unpaired:
            self._give_up(*self._unpaired.popleft())

    def scans_for(self, request: Request, now_ns: int, moving: bool) -> list[list[Scan]] | None:
        """Return each sensor's clouds for a request, the closest first; None while more are due.

        Unless `moving`, which says that there are poses, a sensor gives one cloud within the slop.
        """
        stamp_ns, waited_ns = request.shot.stamp_ns, now_ns - request.since_ns
        chosen = [self._closest(source, stamp_ns, moving) for source in self.sources.values()]
        chosen = [scans for scans in chosen if scans]
        coming = [s for s in self.sources.values() if s.items and s.items[-1].pair_ns < stamp_ns]
        if not chosen:
            to_come = coming or not any(source.items for source in self.sources.values())
            return None if to_come and waited_ns < self.max_age_ns else []
        if waited_ns < self.slop_ns and (self.settings.trigger == "cloud" or not moving):
            unheard = not self._started and len(self.sources) <= len(self.settings.extra_points)
            if unheard or any(self._closer_scan_is_due(source, stamp_ns) for source in coming):
                return None
        self._started = True
        for stream in self._streams():
            stream.rewind_expected = False
        return chosen

    def staleness(self, shot: Shot, moving: bool) -> str:
        """Say why an image has no points."""
        source = next((source for source in self.sources.values() if source.items), None)
        if source is None:
            return self._monitor.silence["points"]
        gap_s = min(abs(scan.pair_ns - shot.stamp_ns) for scan in source.items) / 1e9
        limit = (
            "max_age" if moving or source.items[-1].kind != "scan" else "sync.slop, with no poses"
        )
        return (
            f"the closest points are {gap_s:.3f} s from the image, more than {limit}; "
            f"{self._offset_advice(source)}"
        )

    def _offset_advice(self, source: Stream[Scan]) -> str:
        return (
            f"by arrival, the clouds' clock is {abs(source.offset_ns) / 1e9:.3f} s "
            f"{'behind' if source.offset_ns > 0 else 'ahead of'} the camera's. If the clocks "
            f"differ, set sync.offset: {source.offset_ns / 1e9:.3f} or sync.estimate_offset: true"
        )

    def _set_clock(self, source: Stream[Scan], scan: Scan) -> None:
        camera_now_ns = scan.arrival_ns - min(self._lags_ns)
        source.measure_offset(camera_now_ns - scan.stamp_ns - sweep_end_ns(scan))
        stamped = scan.stamp_ns != 0
        offset_ns = round(self.settings.sync_offset * 1e9)
        if self.settings.sync_estimate_offset and scan.kind == "scan":
            offset_ns += source.offset_ns
        if scan.kind == "scan":
            self._monitor.clock_offset_ns = source.offset_ns
            # Such clouds still find an image, the wrong one; but a slow sensor looks the same.
            doubtful = abs(source.offset_ns - offset_ns) > DOUBTFUL_OFFSET_NS
            if doubtful and source.offset_is_settled and not self._doubted:
                self._doubted = True
                self._monitor.say("offset", self._offset_advice(source))
        scan.stamp_ns += offset_ns
        scan.time_ns += offset_ns
        scan.pair_ns = scan.time_ns if self.settings.sync_policy == "nearest" else scan.stamp_ns
        if scan.kind != "scan":
            # SLAM systems also stamp with zero or with another clock: such points are of now.
            newest_ns = self.images.last_ns or 0
            latest_ns = max(newest_ns, camera_now_ns) + self.max_age_ns
            if not (stamped and newest_ns - self.max_age_ns <= scan.pair_ns <= latest_ns):
                scan.pair_ns = newest_ns

    def _rewound(self, stream: Stream, stamp_ns: int, name: str) -> bool:
        """Start afresh if time did not advance: once for all streams, whichever shows it first."""
        gap_ns = stream.advance(stamp_ns)
        if gap_ns > 0:
            return False
        stream.items.clear()
        if gap_ns < 0 and not stream.rewind_expected:
            self._monitor.warn(
                "rewind",
                f"the stamps of the {name} jumped back {-gap_ns / 1e9:.3f} s; starting afresh",
            )
            self._unpaired.clear()
            self.requests.clear()
            self._requested_ns = None
            if self._matcher:
                self._matcher.clear()
            for other in self._streams():
                other.rewind_expected = True
                other.items = deque(i for i in other.items if getattr(i, "kind", "") == "map")
        stream.rewind_expected = False
        return True

    def _streams(self) -> list[Stream]:
        return [self.images, *self.sources.values()]

    def _has_map(self) -> bool:
        return any(s.items and s.items[-1].kind == "map" for s in self.sources.values())

    def _leads(self, source: Stream[Scan], scan: Scan) -> bool:
        """Of several sensors, the first that is not overdue sets the rate."""
        for other in self.sources.values():
            due_ns = min(other.period_ns or self.max_age_ns, self.max_age_ns)
            if other.items and abs(scan.pair_ns - other.items[-1].pair_ns) <= due_ns:
                return other is source
        return True

    def _image_for(self, scan: Scan) -> Shot | None:
        wanted_ns: int | None = scan.pair_ns
        reach_ns = self._reach_ns(scan)
        if self._matcher and scan.kind == "scan":
            wanted_ns, reach_ns = self._matcher.image_for(scan.stamp_ns), 0
        if wanted_ns is None or not self.images.items:
            return None
        shot = self._nearest(wanted_ns)
        return shot if abs(shot.stamp_ns - wanted_ns) <= reach_ns else None

    def _nearest(self, stamp_ns: int) -> Shot:
        return min(self.images.items, key=lambda shot: abs(shot.stamp_ns - stamp_ns))

    def _reach_ns(self, scan: Scan) -> int:
        return 0 if self.settings.sync_policy == "exact" and scan.kind == "scan" else self.slop_ns

    def _passed_over(self, scan: Scan, newest_ns: int | None) -> bool:
        return newest_ns is not None and newest_ns > scan.pair_ns + self._reach_ns(scan)

    def _closer_image_is_due(self, shot: Shot, scan: Scan) -> bool:
        newest = shot is self.images.items[-1]
        return (
            not self._matcher and newest and self.images.closer_is_due(shot.stamp_ns, scan.pair_ns)
        )

    def _closer_scan_is_due(self, source: Stream[Scan], stamp_ns: int) -> bool:
        scan = source.items[-1]
        age_ns = stamp_ns - scan.pair_ns
        if scan.kind != "scan" or age_ns > self.max_age_ns:
            return False
        return age_ns > self.slop_ns or source.closer_is_due(scan.pair_ns, stamp_ns)

    def _closest(self, source: Stream[Scan], stamp_ns: int, moving: bool) -> list[Scan]:
        scans = list(source.items)
        if not scans or scans[-1].kind == "map":
            return scans
        # Of equals the last: landmarks without a stamp of their own can share an image's.
        closest = min(reversed(scans), key=lambda scan: abs(scan.pair_ns - stamp_ns))
        movable = moving or closest.kind != "scan"
        reach_ns = self.max_age_ns if movable else self.slop_ns
        earlier = scans[scans.index(closest) :: -1][: self.settings.accumulate if movable else 1]
        return [scan for scan in earlier if abs(scan.pair_ns - stamp_ns) <= reach_ns]

    def _request(self, shot: Shot, since_ns: int) -> None:
        if self._requested_ns is not None and shot.stamp_ns <= self._requested_ns:
            return
        self._requested_ns = shot.stamp_ns
        self.requests.append(Request(shot, since_ns))
        while self.images.items[0] is not shot:
            self.images.items.popleft()

    def _give_up(self, source: Stream[Scan], scan: Scan) -> None:
        gaps_ns = [abs(shot.stamp_ns - scan.pair_ns) for shot in self.images.items]
        closest = f" (the closest is {min(gaps_ns) / 1e9:.3f} s away)" if gaps_ns else ""
        self._monitor.drop(
            "unpaired",
            f"no image is within {self._reach_ns(scan) / 1e9:g} s of the cloud{closest}; "
            f"{self._offset_advice(source)}; otherwise raise sync.slop",
            routine=True,
        )
