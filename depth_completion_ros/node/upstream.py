"""`tf2_ros` and `message_filters`, where the ROS installation has them."""

from collections import deque
from collections.abc import Callable
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.time import Time

from depth_completion_ros import messages
from depth_completion_ros.errors import InputError
from depth_completion_ros.geometry.poses import REWIND_NS, MissingPose
from depth_completion_ros.pipeline.pairing import MAX_IMAGES
from depth_completion_ros.settings import Settings


class Tf2Poses:
    """Poses from `/tf` and `/tf_static`."""

    def __init__(self, node: Node) -> None:
        self._buffer: Any = None
        if not find_spec("tf2_ros"):
            return
        from tf2_ros import Buffer, TransformException, TransformListener

        self._buffer, self._failure = Buffer(), TransformException
        self._newest_ns: dict[str, int] = {}
        self._listener = TransformListener(self, node)

    def lookup(self, target: str, source: str, stamp_ns: int | None) -> np.ndarray:
        """Return `target_from_source` at `stamp_ns` (None: the latest), or raise `MissingPose`."""
        if self._buffer is None:
            raise MissingPose("this ROS installation has no tf2_ros")
        try:
            time = Time(nanoseconds=max(stamp_ns or 0, 0))
            transform = self._buffer.lookup_transform_core(target, source, time)
            (pose,) = messages.decode_poses(transform, "geometry_msgs/msg/TransformStamped")
        except (self._failure, InputError) as error:
            raise MissingPose(str(error).strip()) from None
        return pose.parent_from_child

    def set_transform(self, transform: Any, authority: str) -> None:
        """For the listener. After a rewind tf2 would refuse every transform as too old."""
        stamp_ns, _ = messages.header(transform)
        if stamp_ns < self._newest_ns.get(transform.child_frame_id, 0) - REWIND_NS:
            self._buffer.clear()
            self._newest_ns.clear()
        self._newest_ns[transform.child_frame_id] = stamp_ns
        self._buffer.set_transform(transform, authority)

    def set_transform_static(self, transform: Any, authority: str) -> None:
        """For the listener."""
        self._buffer.set_transform_static(transform, authority)


class Synchroniser:
    """Matches stamps with `message_filters`, anew after a rewind or a change of the slop."""

    def __init__(self, settings: Callable[[], Settings]) -> None:
        self._settings = settings
        self._matches: deque[tuple[int, int]] = deque(maxlen=MAX_IMAGES)
        self._slop: float | None = None

    @staticmethod
    def available() -> bool:
        """Whether `message_filters` is installed."""
        return find_spec("message_filters") is not None

    def add_image(self, stamp_ns: int) -> None:
        """Offer an image."""
        self._offer(0, stamp_ns)

    def add_cloud(self, stamp_ns: int) -> None:
        """Offer a cloud."""
        self._offer(1, stamp_ns)

    def image_for(self, cloud_stamp_ns: int) -> int | None:
        """Return the stamp of the image matched with this cloud, if there is one yet."""
        return dict(self._matches).get(cloud_stamp_ns)

    def clear(self) -> None:
        """Forget everything."""
        self._matches.clear()
        self._slop = None

    def _offer(self, index: int, stamp_ns: int) -> None:
        if self._slop != self._settings().sync_slop:
            self._connect(self._settings())
        if 0 <= stamp_ns < 2**31 * 10**9:  # an offset can push a stamp out of ROS's range
            header = SimpleNamespace(stamp=Time(nanoseconds=stamp_ns).to_msg())
            self._filters[index].signalMessage(SimpleNamespace(header=header, stamp_ns=stamp_ns))

    def _connect(self, settings: Settings) -> None:
        from message_filters import ApproximateTimeSynchronizer, SimpleFilter, TimeSynchronizer

        self._slop = settings.sync_slop
        self._filters = [SimpleFilter(), SimpleFilter()]
        if settings.sync_policy == "exact":
            synchroniser = TimeSynchronizer(self._filters, MAX_IMAGES)
        else:
            synchroniser = ApproximateTimeSynchronizer(self._filters, MAX_IMAGES, self._slop)
        synchroniser.registerCallback(
            lambda image, cloud: self._matches.append((cloud.stamp_ns, image.stamp_ns))
        )
