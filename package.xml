<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>depth_completion_ros</name>
  <version>0.1.0</version>
  <description>
    Dense depth in real time from a camera and a LiDAR, SLAM points or a sparse depth image.
    The code is Apache-2.0. The weights in models/ are trained on NYU Depth v2 and on KITTI,
    which is CC BY-NC-SA 3.0 (non-commercial). Each model's card names its data and terms.
  </description>
  <maintainer email="maintainers@users.noreply.depthcompletionros.example">Depthcompletionros maintainers</maintainer>
  <license file="LICENSE">Apache-2.0</license>
  <!-- The weights that were trained on KITTI. -->
  <license>CC-BY-NC-SA-3.0</license>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>cv_bridge</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>message_filters</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>sensor_msgs_py</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>

  <!-- The other Python libraries come from pip (see setup.py): some have no rosdep key. -->
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-yaml</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
