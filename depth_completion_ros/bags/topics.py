"""Which topic of a recording plays which part."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from depth_completion_ros import messages
from depth_completion_ros.bags.recording import Recording
from depth_completion_ros.calibration import load_calibration
from depth_completion_ros.errors import InputError
from depth_completion_ros.messages.records import INFO_TYPES, TF_TYPES
from depth_completion_ros.settings import Settings

NODE = "/depth_completion"


def find_topics(
    recording: Recording,
    image: str = "",
    camera_info: str = "",
    points: Sequence[str] = (),
    settings: Settings | None = None,
    exclude: Sequence[str] = (),
) -> dict[str, str]:
    """Map topic names to the pipeline's roles, finding those not given where there is no doubt.

    A pose topic is never guessed: it might as well be a goal or another robot.
    Nor is a topic in `exclude`.
    """
    settings = settings or Settings()
    file, camera = settings.calibration_file, settings.calibration_camera
    extra = [_given(recording, name, messages.POINT_TYPES) for name in settings.extra_points]
    clouds = [_given(recording, name, messages.POINT_TYPES) for name in points]
    image = image and _given(recording, image, messages.IMAGE_TYPES)
    if not (image and clouds):
        taken = [image, *clouds, *extra, *("/" + name.strip("/") for name in exclude)]
        pictures, sources = _candidates(recording, taken)
        image = image or _only(recording, pictures, "camera image", "--image")
        clouds = clouds or [_only(recording, sources, "source of points", "--points")]

    roles = {image: "image"} | dict.fromkeys([*clouds, *extra], "points")
    if camera_info:
        roles[_given(recording, camera_info, INFO_TYPES)] = "camera_info"
    elif not (file and load_calibration(file, camera).camera):
        roles[_info_of(recording, image)] = "camera_info"
    if pose := settings.pose_topic:
        roles[_given(recording, pose, messages.POSE_TYPES)] = "pose"
    for role in ("tf", "tf_static"):
        names = [name for name in _of_type(recording, TF_TYPES) if name.endswith(f"/{role}")]
        # Several robots in one bag each have a namespace, and the same frame names.
        own = [name for name in names if image.startswith(name.removesuffix(role))]
        roles |= dict.fromkeys(own or (names if len(names) == 1 else []), role)
    return roles


def node_topics(roles: Mapping[str, str]) -> dict[str, str]:
    """The topic for each of the node's inputs. Further LiDARs are the parameter `extra_points`."""
    first = {role: name for name, role in reversed(list(roles.items()))}
    return {role: first[role] for role in ("image", "camera_info", "points") if role in first}


def upright_frame(recording: Recording, roles: Mapping[str, str]) -> str:
    """A frame from which to look at the output: `base_link`, the points', or the camera's."""
    frames = set()
    tf = [name for name, role in roles.items() if role in ("tf", "tf_static")]
    for message in islice(recording.messages(tf), 500):
        with suppress(InputError):
            for pose in messages.decode_poses(message.load(), message.topic.msgtype):
                frames |= {pose.parent, pose.child}
    sensors = {
        role: messages.header(msg)[1]
        for name, role in roles.items()
        if role in ("image", "points") and (msg := first_message(recording, name))
    }
    known = (frame for frame in ("base_link", sensors.get("points", "")) if frame in frames)
    return next(known, sensors.get("image") or "base_link")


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
            or (first := first_message(recording, name))
            and messages.holds_depth(first, topic.msgtype)
        ):
            sources.append(name)
        else:
            pictures.append(name)
    return pictures, sources


def _info_of(recording: Recording, image: str) -> str:
    """The `camera_info` beside the image, else the only one in the image's frame."""
    names = _of_type(recording, INFO_TYPES)
    if (sibling := _raw_name(image).rpartition("/")[0] + "/camera_info") in names:
        return sibling
    frames = {
        name: messages.header(m)[1]
        for name in [image, *names]
        if (m := first_message(recording, name))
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
        raise InputError(f"there is no {what} among the topics: {_listed(topics)}")
    return names[0]


def _raw_name(name: str) -> str:
    return name.removesuffix("/compressed").removesuffix("/compressedDepth")


def first_message(recording: Recording, name: str) -> Any:
    """The first undamaged message of a topic, or None."""
    for message in islice(recording.messages([name]), 10):
        try:
            return message.load()
        except InputError:
            continue
    return None


def _listed(names: list[str]) -> str:
    return ", ".join(names) or "none"
