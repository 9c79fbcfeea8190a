"""What the topics carry, before any of it is put together."""

from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from depth_completion_ros import messages
from depth_completion_ros.bags import Message, Recording, Topic
from depth_completion_ros.data import CameraInfo, Cloud
from depth_completion_ros.errors import InputError
from depth_completion_ros.geometry.poses import PoseBuffer
from depth_completion_ros.messages.clouds import time_field

_WINDOW = 2000


@dataclass
class Traffic:
    """One topic's messages. `content` describes the first that could be decoded."""

    topic: Topic
    role: str
    count: int = 0
    frame: str = ""
    content: str = ""
    longest_gap_s: float = 0.0
    last_ns: int | None = None
    gaps_s: deque[float] = field(default_factory=lambda: deque(maxlen=_WINDOW))
    delays_s: deque[float] = field(default_factory=lambda: deque(maxlen=_WINDOW))

    def add(self, stamp_ns: int, arrival_ns: int) -> None:
        """Count a message. Rates go by stamps, or by arrival where those are unset."""
        self.count += 1
        time_ns = stamp_ns or arrival_ns
        if self.last_ns is not None and time_ns > self.last_ns:
            self.gaps_s.append((time_ns - self.last_ns) / 1e9)
            self.longest_gap_s = max(self.longest_gap_s, self.gaps_s[-1])
        self.last_ns = time_ns
        if stamp_ns:
            self.delays_s.append((arrival_ns - stamp_ns) / 1e9)

    @property
    def period_s(self) -> float:
        """The usual time between messages; 0 if there is only one."""
        return float(np.median(self.gaps_s)) if self.gaps_s else 0.0

    def figures(self) -> dict[str, Any]:
        """Its numbers; None where there are none."""
        return {
            "role": self.role,
            "type": self.topic.msgtype,
            "messages": self.count,
            "frame": self.frame,
            "rate_hz": 1 / self.period_s if self.period_s else None,
            "longest_gap_s": self.longest_gap_s,
            "delay_s": float(np.median(self.delays_s)) if self.delays_s else None,
            "reliable": self.topic.reliable,
            "latched": self.topic.latched,
        }

    def lines(self) -> list[str]:
        """The same in words."""
        figures = self.figures()
        parts = [f"{self.count} x {self.topic.msgtype.rpartition('/')[2]}"]
        if self.period_s:
            parts += [f"{figures['rate_hz']:.1f} Hz"]
        if (delay_s := figures["delay_s"]) is not None:
            side = "after" if delay_s >= 0 else "before"
            parts += [f"arrives {abs(delay_s):.3f} s {side} its stamp"]
        parts += [
            {True: "reliable", False: "best effort", None: "QoS not recorded"}[self.topic.reliable]
        ]
        parts += ["latched"] if self.topic.latched else []
        lines = [f"{self.role}: {self.topic.name}", f"    {', '.join(parts)}"]
        return lines + ([f"    in '{self.frame}': {self.content}"] if self.content else [])


class Survey:
    """Reads the recording once. `links` has each frame's parent, and whether it is static."""

    def __init__(self, recording: Recording, roles: Mapping[str, str]) -> None:
        self.traffic = {name: Traffic(recording.topics[name], role) for name, role in roles.items()}
        self.rgb: np.ndarray | None = None
        self.info: CameraInfo | None = None
        self.untimed: list[str] = []
        self.links: dict[str, tuple[str, bool]] = {}
        self.tf = PoseBuffer()
        for message in recording.messages(roles):
            with suppress(InputError):  # the trial counts and explains these
                self._add(self.traffic[message.topic.name], message)

    def of(self, role: str) -> list[Traffic]:
        """The topics that play `role`."""
        return [each for each in self.traffic.values() if each.role == role]

    def chain(self, frame: str) -> str:
        """The way from the root of TF's tree to `frame`; `=>` is a link that moves."""
        *below, root = self.tf.ancestry(frame)
        steps = (f" {'->' if self.links[each][1] else '=>'} {each}" for each in reversed(below))
        return root + "".join(steps)

    def _add(self, traffic: Traffic, message: Message) -> None:
        msg, msgtype = message.load(), message.topic.msgtype
        if traffic.role in ("tf", "tf_static"):
            traffic.add(0, message.arrival_ns)
            for pose in messages.decode_poses(msg, msgtype):
                self.links[pose.child] = pose.parent, traffic.role == "tf_static"
                self.tf.add(pose, static=True)  # only the last is of interest
            return
        stamp_ns, traffic.frame = messages.header(msg)
        traffic.add(stamp_ns, message.arrival_ns)
        if traffic.content:
            return
        if traffic.role == "image":
            self.rgb = messages.decode_image(msg, msgtype).rgb
            encoding = getattr(msg, "encoding", None) or msg.format
            traffic.content = f"{self.rgb.shape[1]}x{len(self.rgb)}, {encoding}"
        elif traffic.role == "camera_info":
            info = self.info = messages.decode_camera_info(msg)
            lens = f"{info.distortion_model} distortion" if any(info.d) else "no distortion"
            traffic.content = f"{info.width}x{info.height}, focal length {info.k[0]:.0f} px, {lens}"
        elif traffic.role == "points":
            traffic.content = self._describe_points(msg, message.topic)

    def _describe_points(self, msg: Any, topic: Topic) -> str:
        points = messages.decode_points(msg, topic.msgtype)
        if not isinstance(points, Cloud):
            return f"a {points.depth_m.shape[1]}x{len(points.depth_m)} depth image"
        if not len(points.xyz):
            return ""
        name = time_field(msg)
        if points.times_s is None:
            self.untimed.append(topic.name)
            times = f"times in '{name}' that are unset or on another clock" if name else "no times"
        else:
            times = (
                f"times {points.times_s.min():+.3f} to {points.times_s.max():+.3f} s from the stamp"
            )
            times += f" in '{name}'" if name else ""
        return f"{len(points.xyz)} points, {times}"
