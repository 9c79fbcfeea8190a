# A camera and the landmarks of a SLAM system, in its world frame.
# Copy this file to make your own; docs/parameters.md lists the rest.
/**/depth_completion:
  ros__parameters:
    points_kind: landmarks   # map: a cloud that is sent once, or seldom
    pose_topic: ""           # a pose or odometry topic, if TF is late or absent
    max_age: 1.0
    min_range: 0.1
    max_range: 30.0          # triangulated points are poor beyond this
    min_samples: 10
