"""Frames fused into one surface in the fixed frame, by Open3D's truncated signed distances."""

from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from depth_completion_ros.data import CompletedFrame
from depth_completion_ros.errors import DepthCompletionError, InputError
from depth_completion_ros.exports.files import check_room, whole_file

VOXELS_TO_MEDIAN = 100  # the default voxel, as a part of the first frame's median depth
REACH_VOXELS = 300  # farther pixels would each claim a block of voxels
_BAND = 8.0  # voxels on either side of a surface; with fewer, a road seen from a car has holes
_WAITING_FRAMES = 5
_UNPOSED_LIMIT = 100


class Fusion:
    """`fixed_from(frame_id, stamp_ns)` gives poses. A `voxel_m` of 0 follows from the scene."""

    def __init__(self, fixed_from: Callable[[str, int], np.ndarray], voxel_m: float) -> None:
        try:
            import open3d
        except (ImportError, OSError) as error:
            raise DepthCompletionError(
                f"--map and --mesh need Open3D ({error}); install this package's `map` extra, "
                "and the system's libegl1, libgl1 and libusb-1.0-0"
            ) from None
        # Its warnings go to standard output, among our results.
        open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
        self._o3d, self._fixed_from = open3d, fixed_from
        self.voxel_m = voxel_m
        self.fused = self.unposed = 0
        self._waiting: deque[CompletedFrame] = deque()
        self._volume: Any = None
        self._origin = np.zeros(3)
        self._why = ""

    def __call__(self, frame: CompletedFrame) -> None:
        """Fuse a frame, now or once its pose has come."""
        self._waiting.append(frame)
        self._drain(_WAITING_FRAMES)
        if self.unposed >= _UNPOSED_LIMIT:
            self._check_posed()

    def save(self, cloud: Path | None, mesh: Path | None) -> None:
        """Write the surface as points, as triangles, or both."""
        self._drain(0)
        self._check_posed()
        if not self._volume.hashmap().size():
            raise self._empty()
        seen = 1.5 if self.fused >= 5 else 0.5  # what only one frame of many saw is noise
        if cloud:
            points = self._volume.extract_point_cloud(seen).to_legacy()
            self._write(cloud, points, len(points.points), self._o3d.io.write_point_cloud)
        if mesh:
            surface = self._volume.extract_triangle_mesh(seen).to_legacy()
            self._write(mesh, surface, len(surface.vertices), self._o3d.io.write_triangle_mesh)

    def _empty(self) -> InputError:
        reach_m = REACH_VOXELS * self.voxel_m
        return InputError(f"the map is empty; it reaches {reach_m:g} m, so raise --voxel")

    def _check_posed(self) -> None:
        if not self.fused:
            raise InputError(
                f"a map needs the camera's poses, and no frame had one ({self._why}); "
                "pass --pose, or name TF's world frame with -p fixed_frame:=NAME"
            )

    def _drain(self, may_wait: int) -> None:
        while self._waiting:
            frame = self._waiting[0]
            try:
                self._fuse(frame, self._fixed_from(frame.frame_id, frame.stamp_ns))
            except InputError as error:
                if len(self._waiting) <= may_wait:
                    return
                self.unposed, self._why = self.unposed + 1, str(error)
            self._waiting.popleft()

    def _fuse(self, frame: CompletedFrame, fixed_from_frame: np.ndarray) -> None:
        o3d, p = self._o3d, np.reshape(frame.camera.p, (3, 4))
        if self._volume is None:
            typical_m = float(np.median(frame.sparse_m[frame.sparse_m > 0]))
            self.voxel_m = self.voxel_m or float(f"{typical_m / VOXELS_TO_MEDIAN:.2g}")
            self._origin = fixed_from_frame[:3, 3].copy()  # float32 cannot hold UTM
            self._volume = o3d.t.geometry.VoxelBlockGrid(
                ("tsdf", "weight", "color"), (o3d.core.float32,) * 3, (1, 1, 3), self.voxel_m, 8
            )
        fixed_from_frame[:3, 3] -= self._origin
        camera_from_fixed = np.linalg.inv(fixed_from_frame)
        camera_from_fixed[:3, 3] += np.linalg.solve(p[:, :3], p[:, 3])  # a stereo baseline
        reach_m = REACH_VOXELS * self.voxel_m
        depth_m = np.where(frame.valid & (frame.depth_m < reach_m), frame.depth_m, np.float32(0))
        if depth_m[:-3:4, :-3:4].any():  # Open3D looks at these, and raises if it finds nothing
            depth, colour = (
                o3d.t.geometry.Image(o3d.core.Tensor(pixels))
                for pixels in (depth_m, frame.rgb / np.float32(255))
            )
            view = *map(o3d.core.Tensor, (p[:, :3].copy(), camera_from_fixed)), 1.0, reach_m, _BAND
            blocks = self._volume.compute_unique_block_coordinates(depth, *view)
            self._volume.integrate(blocks, depth, colour, *view)
        self.fused += 1

    def _write(self, path: Path, shape: Any, vertices: int, write: Callable[..., bool]) -> None:
        if not vertices:
            raise self._empty()
        with whole_file(path) as draft:
            check_room(path, 90 * vertices)
            if not write(str(draft), shape.translate(self._origin)):
                raise OSError("Open3D could not save it")
