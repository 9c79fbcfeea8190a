import sys

from depth_completion_ros.node.main import main

sys.exit(main())
