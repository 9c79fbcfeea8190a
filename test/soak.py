"""Play a looped scene at three times the rate that the node can take; watch memory and latency.

    python test/soak.py [--frames 10000] [--size 640x480] [--model realtime]

Exits with 1 if memory grows or latency passes three frame times. Use an idle machine.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from live import build, node_command, running
from scene import CAMERA_FROM_LIDAR, MS, T0, beams, picture, pinhole, scan, true_depth

from depth_completion_ros import messages
from depth_completion_ros.calibration import save_calibration
from depth_completion_ros.data import Calibration
from depth_completion_ros.isolation import isolate_dds
from depth_completion_ros.resources import config_dir

PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"
LOOP = 500
OVERLOAD = 3
GROWTH_MB = 10
WORKER_STAGES = ("image", "project", "complete", "filter", "publish")


def resident_mb(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 1e6


class Player:
    """Sends the scene, and times each answer from the later message of its pair."""

    def __init__(self, peer, info):
        self.peer = peer
        self.latencies_ms = []
        self._sent = {}
        self._messages = {
            "/camera_info": build.camera_info(0, "camera", info),
            "/image": build.image(0, "camera", picture(true_depth(info)), "rgb8"),
            "/points": build.cloud(0, "lidar", scan(directions=beams(32, 1024))),
        }

    def send(self, ms):
        for topic, msg in self._messages.items():
            msg.header = build.header(T0 + ms * MS, messages.header(msg)[1])
            self._sent[T0 + ms * MS] = time.perf_counter()
            self.peer.send(topic, msg)

    def listen(self, until):
        depths = self.peer.heard["depth/image"]
        while True:
            self.peer.executor.spin_once(timeout_sec=max(until - time.perf_counter(), 0))
            self.latencies_ms += [(time.perf_counter() - self._sent[s]) * 1e3 for s in depths]
            depths.clear()
            if time.perf_counter() >= until:
                return


def soak(peer, info, frames):
    player = Player(peer, info)
    for _ in range(40):
        peer.depth(player.send)
    peer.status = None
    peer.until(lambda: peer.status)
    peer.heard.clear()
    frame_ms = sum(float(peer.figures[f"latency.{stage}_ms"]) for stage in WORKER_STAGES)

    memory, started = [], time.perf_counter()
    for index in range(frames):
        player.send(index % LOOP * 100)
        player.listen(started + (index + 1) * frame_ms / OVERLOAD / 1e3)
        memory.append(resident_mb(peer.process.pid))
    seconds, done = time.perf_counter() - started, len(player.latencies_ms)

    loaded_ms = seconds * 1e3 / done
    early, late = (np.median(part) for part in np.array_split(memory, 5)[1::3])
    middle, tail = np.percentile(player.latencies_ms, (50, 99))
    last = np.median(player.latencies_ms[-done // 10 :])
    print(f"frame time: {frame_ms:.1f} ms alone, {loaded_ms:.1f} ms beside the player")
    print(f"played {frames} frames at {frames / seconds:.0f} Hz; {done} completed")
    print(
        f"memory: {early:.0f} MB in the second fifth, {late:.0f} in the last, max {max(memory):.0f}"
    )
    print(
        f"latency: median {middle:.1f} ms, {last:.1f} in the last tenth, 99th percentile {tail:.1f}"
    )
    for name, unit in (("alone", frame_ms), ("beside the player", loaded_ms)):
        print(
            f"in frame times {name}: median {middle / unit:.2f}, 99th percentile {tail / unit:.2f}"
        )
    return late - early < GROWTH_MB and tail <= 3 * loaded_ms and max(middle, last) <= 3 * frame_ms


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--frames", type=int, default=10_000)
    parser.add_argument("--size", default="640x480")
    parser.add_argument("--model", default="realtime")
    parser.add_argument("--threads", type=int, default=1, help="the player needs a core too")
    arguments = parser.parse_args()
    width, height = map(int, arguments.size.split("x"))
    isolate_dds()
    with tempfile.TemporaryDirectory() as name:
        rig = Path(name) / "rig.yaml"
        save_calibration(rig, Calibration(camera_from_lidar=CAMERA_FROM_LIDAR))
        command = node_command(
            model=arguments.model, threads=arguments.threads, calibration_file=rig
        )
        # Without this the player itself loses frames.
        os.environ[PROFILE] = str(config_dir() / "fastdds_large_messages.xml")
        with running(["env", "-u", PROFILE, *command], rig.parent) as peer:
            passed = soak(peer, pinhole(width, height, 0.8 * width), arguments.frames)
    print("passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
