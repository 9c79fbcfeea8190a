"""What came in, what came out, what was dropped and why."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from statistics import median
from threading import RLock
from time import monotonic

from depth_completion_ros.errors import InputError

Log = Callable[[str, str], None]

THROTTLE_S = 5.0
SILENT_NS = 2_000_000_000
WINDOW = 100


class Dropped(InputError):
    """A frame that cannot be completed; `reason` is the name under which it is counted."""

    def __init__(self, reason: str, text: str) -> None:
        super().__init__(text)
        self.reason = reason


class Monitor:
    """Counts and explanations, safe to use from several threads.

    `drops` counts by reason. `problems` has the last message of each reason, and `silence` what
    to say of each input that does not arrive. Of a `lasting` input one message is enough.
    """

    def __init__(self, log: Log | None = None) -> None:
        self.completed = 0
        self.samples = 0
        self.clock_offset_ns: int | None = None
        self.drops: Counter[str] = Counter()
        self.problems: dict[str, str] = {}
        self.silence = {
            "image": "no image arrives; check the image topic",
            "points": "no points arrive; check the points topic",
            "camera_info": "no camera_info has arrived; check its topic, or set calibration_file",
        }
        self.lasting = {"camera_info"}
        self._log = log or (lambda level, text: None)
        self._lock = RLock()
        self._arrivals: dict[str, deque[int]] = defaultdict(lambda: deque(maxlen=WINDOW))
        self._stage_ms: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=WINDOW))
        self._since_output: dict[str, float] = {}
        self._warnings: dict[str, tuple[float, str]] = {}
        self._logged: dict[str, float] = {}
        self._notes: dict[str, str] = {}

    def heard(self, stream: str, arrival_ns: int) -> None:
        """Count one message of an input, or of the output "depth"."""
        with self._lock:
            self._arrivals[stream].append(arrival_ns)

    def note(self, subject: str, text: str) -> None:
        """Log a choice that was made, once for as long as it stands."""
        if self._notes.get(subject) != text:
            self._notes[subject] = text
            self._log("info", text)

    def warn(self, reason: str, text: str) -> None:
        """Report a fault, in the log at most every few seconds."""
        with self._lock:
            self.problems[reason] = text
            self._warnings[reason] = (monotonic(), text)
            self.say(reason, text)

    def say(self, subject: str, text: str) -> None:
        """Log a warning, unless one on this subject was logged just now."""
        with self._lock:
            if monotonic() - self._logged.get(subject, -THROTTLE_S) >= THROTTLE_S:
                self._logged[subject] = monotonic()
                self._log("warning", text)

    def drop(self, reason: str, text: str, routine: bool = False) -> None:
        """Count a lost message or frame. A routine loss is told only if nothing comes out."""
        with self._lock:
            self.drops[reason] += 1
            self.problems[reason], self._since_output[reason] = text, monotonic()
            if not routine:
                self.warn(reason, text)

    def finished(self, samples: int) -> None:
        """Count a completed frame."""
        with self._lock:
            self.completed += 1
            self.samples = samples
            self._since_output.clear()

    def timed(self, stage_ms: dict[str, float]) -> None:
        """Record how long a frame's stages took."""
        with self._lock:
            for stage, duration in stage_ms.items():
                self._stage_ms[stage].append(duration)

    def silent(self, stream: str, now_ns: int | None = None) -> bool:
        """Whether a stream has sent nothing at all or, given the time, nothing of late."""
        with self._lock:
            arrivals = self._arrivals.get(stream)
            return not arrivals or (now_ns is not None and now_ns - arrivals[-1] > SILENT_NS)

    def explain(self, now_ns: int | None = None) -> list[str]:
        """Say why nothing has come out since the last frame, and what to change.

        Given the time, it tells only of the last few seconds.
        """
        with self._lock:
            silent = [
                text
                for stream, text in self.silence.items()
                if self.silent(stream, None if stream in self.lasting else now_ns)
            ]
            # Whatever waits for a silent input goes unpaired; that is no cause of its own.
            return silent + [
                self.problems[reason]
                for reason, at in self._since_output.items()
                if now_ns is None or monotonic() - at < THROTTLE_S
                if not (silent and reason in ("unpaired", "stale_points", "no_camera_info"))
            ]

    def warnings(self) -> list[str]:
        """Return the faults of the last few seconds."""
        with self._lock:
            return [text for at, text in self._warnings.values() if monotonic() - at < THROTTLE_S]

    def figures(self, now_ns: int) -> dict[str, str]:
        """Return rates, drops by reason, median time by stage, and counts."""
        with self._lock:
            figures = {"frames": str(self.completed), "samples": str(self.samples)}
            figures["clock_offset_s"] = f"{(self.clock_offset_ns or 0) / 1e9:.3f}"
            for stream, arrivals in self._arrivals.items():
                span_ns = 0 if self.silent(stream, now_ns) else arrivals[-1] - arrivals[0]
                rate = (len(arrivals) - 1) * 1e9 / span_ns if span_ns > 0 else 0
                figures[f"rate.{stream}_hz"] = f"{rate:.1f}"
            for stage, durations in self._stage_ms.items():
                figures[f"latency.{stage}_ms"] = f"{median(durations):.1f}"
            return figures | {f"dropped.{reason}": str(n) for reason, n in self.drops.items()}
