"""Which topic of a recording plays which part."""

from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any

from depth_completion_ros import messages
from depth_completion_ros.bags.recording import Recording
from depth_completion_ros.errors import InputError
from depth_completion_ros.messages.records import TF_TYPES

NODE = "/depth_completion"
_INFO_TYPES = ("sensor_msgs/msg/CameraInfo",)


def find_topics(
    recording: Recording,
    image: str = "",
    camera_info: str = "",
    points: Sequence[str] = (),
    pose: str = "",
    extra_points: Sequence[str] = (),
    needs_camera_info: bool = True,
) -> dict[str, str]:
    """Map topic names to the pipeline's roles, finding those not given where there is no doubt.

    A pose topic is never guessed: it might as well be a goal or another robot.
    """
    extra = [_given(recording, name, messages.POINT_TYPES) for name in extra_points]
    clouds = [_given(recording, name, messages.POINT_TYPES) for name in points]
    image = image and _given(recording, image, messages.IMAGE_TYPES)
    if not (image and clouds):
        pictures, sources = _candidates(recording, taken=[image, *clouds, *extra])
        image = image or _only(recording, pictures, "camera image", "--image")
        clouds = clouds or [_only(recording, sources, "source of points", "--points")]

    roles = {image: "image"} | dict.fromkeys([*clouds, *extra], "points")
    if camera_info:
        roles[_given(recording, camera_info, _INFO_TYPES)] = "camera_info"
    elif needs_camera_info:
        roles[_info_of(recording, image)] = "camera_info"
    if pose:
        roles[_given(recording, pose, messages.POSE_TYPES)] = "pose"
    for role in ("tf", "tf_static"):
        names = [name for name in _of_type(recording, TF_TYPES) if name.endswith(f"/{role}")]
        # Several robots in one bag each have a namespace, and the same frame names.
        own = [name for name in names if image.startswith(name.removesuffix(role))]
        roles |= dict.fromkeys(own or (names if len(names) == 1 else []), role)
    return roles


def _of_type(recording: Recording, types: Collection[str]) -> list[str]:
    topics = recording.topics.values()
    found = (topic.name for topic in topics if topic.count and topic.msgtype in types)
    return sorted(name for name in found if not name.startswith(f"{NODE}/"))


def _given(recording: Recording, name: str, types: Collection[str]) -> str:
    topic = recording.topics.get("/" + name.strip("/"))
    if topic and topic.count and topic.msgtype in types:
        return topic.name
    fault = f"is a {topic.msgtype}" if topic and topic.count else "has no message in the recording"
    raise InputError(f"{name} {fault}; these would do: {_listed(_of_type(recording, types))}")


def _candidates(recording: Recording, taken: list[str]) -> tuple[list[str], list[str]]:
    """The topics that could be the camera's image, and those that could be the points."""
    pictures, sources = [], []
    for name in _of_type(recording, messages.POINT_TYPES):
        topic, raw = recording.topics[name], recording.topics.get(_raw_name(name))
        if name in taken or (raw and raw is not topic and raw.count):
            continue
        if (
            topic.msgtype not in messages.IMAGE_TYPES
            or (first := _first(recording, name))
            and messages.holds_depth(first, topic.msgtype)
        ):
            sources.append(name)
        else:
            pictures.append(name)
    return pictures, sources


def _info_of(recording: Recording, image: str) -> str:
    """The `camera_info` beside the image, else the only one in the image's frame."""
    names = _of_type(recording, _INFO_TYPES)
    if (sibling := _raw_name(image).rpartition("/")[0] + "/camera_info") in names:
        return sibling
    frames = {
        name: messages.header(m)[1] for name in [image, *names] if (m := _first(recording, name))
    }
    same_frame = [name for name in names if frames.get(name) and frames[name] == frames.get(image)]
    if len(same_frame) != 1:
        raise InputError(
            f"cannot tell which CameraInfo describes {image} (found: {_listed(names)}); "
            "pass --camera-info, or --calibration with a file of the intrinsics"
        )
    return same_frame[0]


def _only(recording: Recording, names: list[str], what: str, flag: str) -> str:
    if len(names) > 1:
        raise InputError(f"more than one {what}; pass {flag} with one of {_listed(names)}")
    if not names:
        topics = [f"{t.name} ({t.msgtype})" for t in recording.topics.values() if t.count]
        raise InputError(f"the recording has no {what}; its topics: {_listed(topics)}")
    return names[0]


def _raw_name(name: str) -> str:
    return name.removesuffix("/compressed").removesuffix("/compressedDepth")


def _first(recording: Recording, name: str) -> Any:
    for message in islice(recording.messages([name]), 10):
        try:
            return message.load()
        except InputError:
            continue
    return None


def _listed(names: list[str]) -> str:
    return ", ".join(names) or "none"
