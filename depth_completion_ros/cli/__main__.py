from depth_completion_ros.cli import main

main()
