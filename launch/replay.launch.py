"""A recording on simulated time, with the node and RViz.

ros2 launch depth_completion_ros replay.launch.py bag:=my_bag
"""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
)
from launch.conditions import evaluate_condition_expression
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.substitutions import ExecutableInPackage

from depth_completion_ros.bags import find_topics, open_recording
from depth_completion_ros.bags.topics import node_topics, upright_frame
from depth_completion_ros.errors import InputError
from depth_completion_ros.parameter_file import launch_settings
from depth_completion_ros.resources import share_dir

ARGUMENTS = {
    "bag": (None, "A ROS 2 bag, a ROS 1 bag, a KITTI raw drive or a TUM sequence."),
    "image": ("", "The camera's topic, if there are several."),
    "camera_info": ("", "Its CameraInfo topic, if there is doubt."),
    "points": ("", "The topic of the points, if there are several."),
    "params_file": ("", "A parameter file, or a profile: lidar or slam."),
    "rviz": ("true", "Also start RViz."),
    "rviz_frame": ("", "RViz's fixed frame; by default base_link, or else a sensor's."),
    "rate": ("1", "Times the recorded speed."),
    "loop": ("false", "Play until stopped."),
    "start": ("0", "Begin this many seconds into the recording."),
    "end": ("inf", "Stop this many seconds into the recording."),
}
# The parameters that decide which topics are played.
OF_TOPICS = ("calibration_file", "calibration_camera", "pose_topic")


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=processes)])


def processes(context):
    given = context.launch_configurations
    settings, bag = launch_settings(given), Path(given["bag"]).expanduser()
    with open_recording(bag, settings.calibration_camera) as recording:
        points = [given["points"]] if given["points"] else []
        try:
            roles = find_topics(recording, given["image"], given["camera_info"], points, settings)
        except InputError as error:
            text = str(error).replace("--camera-info", "camera_info:=")
            for flag, name in (
                ("image",) * 2,
                ("points",) * 2,
                ("calibration", "calibration_file"),
            ):
                text = text.replace(f"--{flag}", f"{name}:=")
            raise InputError(text) from None
        frame = given["rviz_frame"] or upright_frame(recording, roles)
    topics = node_topics(roles)

    node = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(share_dir() / "launch" / "complete.launch.py")),
        launch_arguments=[*topics.items(), ("use_sim_time", "true"), ("rviz_frame", frame)],
    )
    rviz, loop = (
        evaluate_condition_expression(context, [LaunchConfiguration(name)])
        for name in ("rviz", "loop")
    )
    player = ExecuteProcess(
        cmd=[
            ExecutableInPackage("depth-completion", "depth_completion_ros"),
            "play",
            str(bag.resolve()),
            *(f"--{role.replace('_', '-')}={name}" for role, name in topics.items()),
            *(f"--{name}={given[name]}" for name in ("rate", "start", "end")),
            *(f"--param={name}:={getattr(settings, name)}" for name in OF_TOPICS),
            f"--param=extra_points:={','.join(settings.extra_points)}",
            *(["--loop"] if loop else []),
        ],
        name="player",
        output="screen",
        # RViz stays open on the last frame.
        on_exit=lambda event, _: None if rviz and not event.returncode else [Shutdown()],
    )
    return [node, player]
