"""The `completion_node` executable."""

import signal
import sys
from threading import Event

from depth_completion_ros.errors import DepthCompletionError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def main(args: list[str] | None = None) -> int:
    """Run the node until it is told to stop; return the exit status."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        _run(args)
    except KeyboardInterrupt:  # while starting
        pass
    except DepthCompletionError as error:
        print(f"[FATAL] [depth_completion]: {error}", file=sys.stderr)
        return 1
    return 0


def _run(args: list[str] | None) -> None:
    try:
        import rclpy
    except ImportError as error:
        raise DepthCompletionError(
            f"ROS 2 is not available ({error}); source its setup file, "
            "or install the ros-wheels extra"
        ) from error
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    from depth_completion_ros.node.completion import CompletionNode

    try:
        # rclpy's own handlers would shut the context down under a worker that is publishing.
        rclpy.init(args=args, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise DepthCompletionError(f"cannot start ROS: {error}") from error
    try:
        with CompletionNode() as node:
            stop = Event()
            for number in _STOP_SIGNALS:
                signal.signal(number, lambda *_: stop.set())
            executor = SingleThreadedExecutor()
            executor.add_node(node)
            while not stop.is_set():
                executor.spin_once()
    finally:
        rclpy.try_shutdown()
