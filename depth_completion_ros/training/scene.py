"""Build a scene of textured shapes, and photograph it.

The world has the camera's axes (x right, y down, z ahead) and its origin on the ground below it.
"""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from depth_completion_ros.training import raycast
from depth_completion_ros.training.folders import Frame
from depth_completion_ros.training.raycast import BALL, BOX, CYLINDER, LEAVES, SOLID

MAX_RANGE_M = 85.0


def cut_textures(photographs: list[np.ndarray], count: int = 1024) -> np.ndarray:
    """Square patches of the photographs; of coloured noise if there are none."""
    rng, side = np.random.default_rng(0), raycast.TEXTURE_SIDE
    patches = []
    for _ in range(count):
        if photographs:
            photo = photographs[rng.integers(len(photographs))]
        else:
            photo = rng.integers(0, 256, (24, 24, 3), np.uint8)
        size = int(min(photo.shape[:2]) * rng.uniform(0.15, 0.6)) + 1
        top, left = (rng.integers(extent - size + 1) for extent in photo.shape[:2])
        patches.append(cv2.resize(photo[top : top + size, left : left + size], (side, side)))
    return np.stack(patches)


class Scene:
    """Shapes are placed relative to the current object, which stands on the ground."""

    def __init__(self, rng: np.random.Generator, textures: np.ndarray) -> None:
        self.rng, self.between, self._textures = rng, rng.uniform, textures
        self._shapes: list[tuple] = []
        self.begin(0, 0)

    def begin(
        self, x: float, z: float, yaw: float = 0, texels: float = 90, green: bool = False
    ) -> None:
        """Start an object, with a material of its own."""
        self._place = np.array([x, 0, z])
        self._axes = cv2.Rodrigues(np.array([0.0, yaw, 0.0]))[0]
        self.paint(texels, green)

    def paint(self, texels: float = 90, green: bool = False) -> None:
        texture, (hue, scale, plain) = self.rng.integers(len(self._textures)), self.rng.random(3)
        tint = self._textures[texture, 64, 64] * 0.7 + 70 * hue
        if green:
            tint, plain = np.array([40 + 50 * hue, 85, 35]) * (0.3 + scale), 0.6 * plain
        self._material = texture, tint, texels * 6 ** (scale - 0.5), plain**2

    def add(
        self,
        kind: int,
        at: tuple,
        size: tuple,
        tilt: tuple | None = None,
        holes: tuple = (SOLID, 1, 0),
    ) -> None:
        """Add a shape of `size` (wide, tall, deep), its base `at` (across, up, along)."""
        axes = self._axes if tilt is None else cv2.Rodrigues(np.array(tilt, float))[0] @ self._axes
        centre = self._place + np.array([at[0], -at[1] - size[1] / 2, at[2]]) @ self._axes
        texture, *look = self._material
        half = size[0] / 2, size[1] / 2, size[2] / 2
        self._shapes.append((kind, holes[0], texture, centre, axes, half, *look, *holes[1:]))

    def legs(self, wide: float, tall: float, deep: float) -> None:
        thick = self.between(0.02, 0.07)
        for x in (-0.45 * wide, 0.45 * wide):
            for z in (-0.45 * deep, 0.45 * deep):
                self.add(BOX, (x, 0, z), (thick, tall, thick))

    def clutter(self, wide: float, up: float, deep: float, count: int, largest: float) -> None:
        for x, z, *size, kind in self.rng.random((count, 6)):
            self.paint(200)
            at = (x - 0.5) * wide, up, (z - 0.5) * deep
            self.add(int(kind * 4) % 3, at, tuple(largest * 8 ** -np.array(size)), (0, 9 * x, 0))

    def person(self) -> None:
        tall = self.between(1.1, 1.9)
        for side in (-0.1, 0.1):
            self.add(
                CYLINDER, (side, 0, 0), (0.16, tall / 2, 0.16), (self.between(-0.3, 0.3), 0, 0)
            )
        self.paint()
        self.add(BALL, (0, 0.4 * tall, 0), (0.52, 0.48 * tall, 0.32))
        self.paint()
        self.add(BALL, (0, 0.86 * tall, 0), (0.18, 0.24, 0.2))

    def bush(self, at: tuple, size: float, grain: float) -> None:
        for offset in self.rng.normal(0, size / 4, (self.rng.integers(1, 5), 3)):
            holes = LEAVES, grain, self.between(0.15, 0.55)
            self.add(BALL, tuple(offset + at), tuple(size * self.between(0.6, 1.1, 3)), None, holes)

    def aim(self, size: tuple, K: np.ndarray, height: float, turn: tuple) -> "Scene":
        """Set the camera at `height`, turned by (yaw, pitch up, roll); add no shapes after this."""
        self.size, self.K, self.shapes = size, K, np.array(self._shapes, raycast.SHAPE)
        world_from_camera = Rotation.from_euler("YXZ", turn).as_matrix()
        self.shapes["centre"] = (self.shapes["centre"] + [0, height, 0]) @ world_from_camera
        self.shapes["axes"] = self.shapes["axes"] @ world_from_camera
        return self

    def photograph(self) -> Frame:
        """What the camera sees."""
        rng, size, K = self.rng, self.size, self.K
        light = rng.normal([0, -1, -0.3], 0.7)
        light *= self.between(0.15, 0.6) / np.linalg.norm(light)
        colours, depth = raycast.render(self.shapes, self._textures, K, size, light)

        def field(side: int) -> np.ndarray:
            coarse = rng.standard_normal((side, side), np.float32)
            return cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_CUBIC)

        # Uneven light, hard shadows, and the darkness of recesses.
        inverse = 1 / np.minimum(depth, 2 * MAX_RANGE_M)
        recess = np.clip(cv2.blur(inverse, (13, 13)) / inverse - 1, 0, 0.15)
        shadow = np.clip(8 * (field(int(self.between(4, 20))) - self.between(0.3, 8)), 0, 1)
        gain = (1.2 + 0.15 * field(4) - self.between(0, 3) * recess) * (1 - 0.5 * shadow)
        colours *= gain[..., None]
        if (sky := np.isinf(depth)).any():
            cloud = np.clip(self.between(-0.5, 1.5) + 0.4 * field(8)[sky], 0, 1)[:, None]
            blue = self.between([90, 150, 220], [190, 240, 255])
            colours[sky] = (blue + cloud * (255 - blue)) * self.between(0.8, 1.15)
        rgb = cv2.convertScaleAbs(cv2.GaussianBlur(colours, (5, 5), self.between(0.5, 1.0)))
        depth[(depth > MAX_RANGE_M) & ~sky] = 0
        return Frame(rgb, K, depth)
