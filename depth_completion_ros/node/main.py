"""The `completion_node` executable."""

import gc
import signal
import sys
from threading import Event
from typing import Any

from depth_completion_ros.errors import DepthCompletionError
from depth_completion_ros.node.session import import_rclpy
from depth_completion_ros.node.transport import allow_large_messages


def main(args: list[str] | None = None) -> int:
    """Run the node until it is told to stop; return the exit status."""
    _on_stop(signal.default_int_handler)
    try:
        _run(args)
    except KeyboardInterrupt:  # while starting
        pass
    except DepthCompletionError as error:
        print(f"[FATAL] [depth_completion]: {error}", file=sys.stderr)
        return 1
    return 0


def _run(args: list[str] | None) -> None:
    rclpy = import_rclpy()
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    from depth_completion_ros.node.completion import CompletionNode

    allow_large_messages()
    try:
        # rclpy's own handlers would shut the context down under a worker that is publishing.
        rclpy.init(args=args, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise DepthCompletionError(f"cannot start ROS: {error}") from error
    try:
        with CompletionNode() as node:
            stop = Event()
            _on_stop(lambda *_: stop.set())
            executor = SingleThreadedExecutor()
            executor.add_node(node)
            gc.freeze()  # a full collection would stop every thread to walk the libraries' objects
            while not stop.is_set():
                executor.spin_once()
    finally:
        _on_stop(signal.SIG_IGN)  # a second Ctrl-C must not cut the exit short
        rclpy.try_shutdown()


def _on_stop(handler: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)
