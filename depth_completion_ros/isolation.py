"""Keeps the DDS traffic of a demo, test or benchmark away from robots on the network."""

import os
import socket
from contextlib import suppress
from functools import cache

from depth_completion_ros.errors import DepthCompletionError

# Domains above 101 collide with Linux's ephemeral ports, and robots favour the low ones.
DOMAINS = range(50, 102)
# Fast DDS 2 reads the first, and 3 the second.
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")


def isolate_dds() -> None:
    """Confine this process and its children to this machine, on a domain of their own.

    Call it before `rclpy.init`.
    """
    for name in (
        "ROS_STATIC_PEERS",
        "ROS_DISCOVERY_SERVER",
        "CYCLONEDDS_URI",
        "ROS_LOCALHOST_ONLY",
        *PROFILE_VARIABLES,
    ):
        os.environ.pop(name, None)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":  # later releases warn about this variable
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ["ROS_DOMAIN_ID"] = str(_claim()[0])


@cache
def _claim() -> tuple[int, socket.socket]:
    """A domain that no one else has claimed or uses, and the claim, which ends with the process.

    The claim is a name in Linux's abstract namespace, which only one socket can have.
    """
    # Starting by the pid keeps a run off the domain whose last nodes are still shutting down.
    for domain in sorted(DOMAINS, key=lambda domain: (domain - os.getpid()) % len(DOMAINS)):
        if str(domain) == os.environ.get("ROS_DOMAIN_ID"):
            continue
        claim = socket.socket(socket.AF_UNIX)
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
            claim.bind(f"\0depth_completion_ros/domain/{domain}")
            probe.bind(("127.0.0.1", 7410 + 250 * domain))  # the first participant's, by RTPS
            return domain, claim
        claim.close()
    raise DepthCompletionError(f"DDS domains {DOMAINS[0]} to {DOMAINS[-1]} are all in use")
