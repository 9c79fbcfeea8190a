"""Keeps the DDS traffic of a demo, test or benchmark away from robots on the network."""

import os


def isolate_dds() -> None:
    """Confine this process and its children to this machine, on a domain of their own.

    Call it before `rclpy.init`.
    """
    for name in (
        "ROS_STATIC_PEERS",
        "ROS_DISCOVERY_SERVER",
        "CYCLONEDDS_URI",
        "ROS_LOCALHOST_ONLY",
    ):
        os.environ.pop(name, None)
    for name in ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"):
        os.environ.pop(name, None)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":  # later releases warn about this variable
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    # Domains above 101 collide with Linux's ephemeral ports, and robots favour the low ones.
    domains = [str(n) for n in range(50, 102) if str(n) != os.environ.get("ROS_DOMAIN_ID")]
    os.environ["ROS_DOMAIN_ID"] = domains[os.getpid() % len(domains)]
