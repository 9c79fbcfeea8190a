"""Dense depth from a camera and a LiDAR or SLAM system.

ros2 launch depth_completion_ros complete.launch.py image:=/camera/image_raw points:=/points
"""

from ament_index_python import has_resource
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from depth_completion_ros.parameter_file import NODE_NAME, launch_settings
from depth_completion_ros.resources import config_dir

ARGUMENTS = {
    "image": ("image", "The camera's Image or CompressedImage topic."),
    "camera_info": ("", "Its CameraInfo topic; by default the one beside the image."),
    "points": ("points", "The cloud, laser scan or sparse depth image topic."),
    "params_file": ("lidar", "A parameter file, or a profile: lidar or slam."),
    "rviz": ("false", "Also start RViz."),
    "rviz_frame": ("base_link", "RViz's fixed frame."),
    "use_sim_time": ("false", "Follow /clock."),
}


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])


def nodes(context):
    given = context.launch_configurations
    with_rviz = IfCondition(LaunchConfiguration("rviz"))
    # Left to launch, this would fail after the node has started, and leave it running.
    if with_rviz.evaluate(context) and not has_resource("packages", "rviz2"):
        raise RuntimeError("the package rviz2 is not installed; install it, or pass rviz:=false")
    beside_image = given["image"].removesuffix("/compressed").rpartition("/")
    topics = {
        "image": given["image"],
        "camera_info": given["camera_info"] or "".join(beside_image[:2]) + "camera_info",
        "points": given["points"],
    }
    sim_time = ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)
    completion = Node(
        package="depth_completion_ros",
        executable="completion_node",
        name=NODE_NAME,
        parameters=[parameters(given), {"use_sim_time": sim_time}],
        remappings=list(topics.items()),
        output="screen",
        on_exit=Shutdown(),
    )
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(config_dir() / "depth_completion.rviz"), "-f", given["rviz_frame"]],
        parameters=[{"use_sim_time": sim_time}],
        condition=with_rviz,
    )
    return [completion, rviz]


def parameters(given):
    """The file's values, checked, and over them any parameter that is given as an argument."""
    values = launch_settings(given).changed()
    if "extra_points" in values:
        values["extra_points"] = ",".join(values["extra_points"])
    return {name: ParameterValue(value, value_type=type(value)) for name, value in values.items()}
