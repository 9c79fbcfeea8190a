# A camera and a LiDAR. Copy this file to make your own; docs/parameters.md lists the rest.
/**/depth_completion:
  ros__parameters:
    trigger: cloud      # image: depth at the camera's rate, which needs odometry
    accumulate: 1       # 3 to 5 for a Livox or for few beams, which needs odometry
    fixed_frame: odom   # motion is compensated if TF connects this frame to the camera
    min_range: 0.3      # raise it until the robot's own body is gone
    sync:
      slop: 0.06
