"""Whether the camera is described rightly, and sits where TF says."""

import shlex

import numpy as np

from depth_completion_ros.data import CameraInfo
from depth_completion_ros.doctor import edges
from depth_completion_ros.doctor.report import Problem
from depth_completion_ros.doctor.survey import Survey
from depth_completion_ros.doctor.trial import Trial
from depth_completion_ros.errors import InputError
from depth_completion_ros.geometry.camera import OPTICAL_FROM_BODY, Camera
from depth_completion_ros.geometry.poses import MissingPose


def check_camera(info: CameraInfo | None, rgb: np.ndarray | None) -> Problem | None:
    """The intrinsics must be those of images of this size."""
    if info is None or rgb is None or not (info.width and info.height):
        return None
    try:
        camera = Camera.from_info(info, "", rectified=True)
    except InputError:  # the trial explains it
        return None
    height, width = rgb.shape[:2]
    advice = "Calibrate at the size that the driver sends, or pass --calibration."
    if (camera.width, camera.height) != (width, height):
        return Problem(
            "camera_size",
            f"The CameraInfo is of the wrong size: it describes {camera.width}x{camera.height} "
            f"images, and they are {width}x{height}. {advice}",
        )
    centre = camera.matrix[:2, 2]
    if not any(info.roi) and (np.abs(centre / (width, height) - 0.5) > 0.2).all():
        return Problem(
            "camera_size",
            f"The CameraInfo seems made for another size: its principal point ({centre[0]:.0f}, "
            f"{centre[1]:.0f}) is far from the middle of the {width}x{height} image. {advice}",
        )
    return None


def check_axes(survey: Survey, trial: Trial, frame: str) -> Problem | None:
    """A camera given a body frame looks up, where a LiDAR has next to no points."""
    if trial.in_view_if_body <= 10 * (trial.in_view + trial.tried):
        return None
    text = (
        f"'{frame}' is a body frame (x forward), and an image needs an optical frame (z forward): "
        f"{trial.in_view // trial.tried} points of a frame land in the image, and "
        f"{trial.in_view_if_body // trial.tried} would with the axes turned."
    )
    optical = [other for other in survey.links if _is_optical(survey, other, frame)]
    optical = [other for other in optical if survey.links[other][0] == frame] or optical
    if len(optical) == 1 and trial.pipeline.calibration.camera_from_lidar is None:
        return Problem("body_frame", text, {"camera_frame": optical[0]})
    if trial.pipeline.calibration.camera_from_lidar is not None:
        return Problem("body_frame", f"{text} Correct the transform in the calibration file.")
    if optical:
        return Problem("body_frame", f"{text} Set camera_frame to one of {', '.join(optical)}.")
    names = shlex.join(["--frame-id", frame, "--child-frame-id", f"{frame}_optical"])
    return Problem(
        "body_frame",
        f"{text} Correct the transform; or publish this one, and set camera_frame to its child:\n"
        "ros2 run tf2_ros static_transform_publisher "
        f"--qx -0.5 --qy 0.5 --qz -0.5 --qw 0.5 {names}",
    )


def _is_optical(survey: Survey, frame: str, body: str) -> bool:
    try:
        return bool(np.allclose(survey.tf.lookup(frame, body, None), OPTICAL_FROM_BODY, atol=0.1))
    except MissingPose:
        return False


def check_extrinsic(alignment: edges.Alignment) -> Problem | None:
    """Depth edges must lie on image edges."""
    if alignment.verdict == "turned":
        x, y, z = alignment.turn_deg
        z *= abs(z) > 1 or np.hypot(x, y) < edges.TOLERANCE_DEG  # one step of the search is noise
        moves = [
            f"{abs(angle):.1f}° {words[angle < 0]}"
            for angle, words in (
                (x, ("up", "down")),
                (y, ("right", "left")),
                (z, ("clockwise", "anticlockwise")),
            )
            if abs(angle) > 0.5
        ]
        return Problem(
            "extrinsic",
            f"The extrinsic calibration is off by about {np.linalg.norm([x, y, z]):.1f}°: "
            f"depth edges meet the image's edges if the points move {' and '.join(moves)}. "
            "Calibrate the pose between the camera and the LiDAR again.",
        )
    if alignment.verdict == "apart":
        return Problem(
            "extrinsic",
            f"Depth edges and image edges disagree, and no turn of up to {edges.SEARCH_DEG}° mends "
            "that. Look at the picture: the extrinsic calibration, the intrinsics or the "
            "parameter rectified may be wrong, or the images too dark to tell.",
        )
    return None
