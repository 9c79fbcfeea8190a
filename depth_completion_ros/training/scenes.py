"""Procedural rooms and streets."""

import numpy as np

from depth_completion_ros.training.raycast import BALL, BARS, BOX, CYLINDER, SOLID
from depth_completion_ros.training.scene import Scene


def _camera(focal: float, u: float, v: float) -> np.ndarray:
    return np.array([[focal, 0, u], [0, focal, v], [0, 0, 1]])


def room(rng: np.random.Generator, textures: np.ndarray) -> Scene:
    """Walls with doorways, furniture on thin legs, shelves, plants, people and clutter."""
    scene, between = Scene(rng, textures), rng.uniform
    wide, deep, tall = between(2.5, 7), between(2, 7), between(2.4, 3.4)
    middle = between(-0.3, 0.3) * wide
    for up in (-0.2, tall):
        scene.paint(50)
        scene.add(BOX, (0, up, 0), (30, 0.2, 30))
    for x, z, yaw in (
        (middle, deep, 0),
        (middle - wide / 2, 2, 1.571),
        (middle + wide / 2, 2, -1.571),
    ):
        scene.begin(x, z, yaw, 30)
        door, gap = between(-2, 3), between(0.7, 1.6) * (rng.random() < 0.45)
        for side in (-1, 1):
            scene.add(BOX, (door + side * (8 + gap / 2), 0, 0), (16, tall, 0.12))
        scene.add(BOX, (door, 2.05, 0), (2, tall, 0.11))
        scene.paint(30)
        scene.add(BOX, (0, 0, between(1, 3.5)), (30, tall, 0.1))
        for _ in range(rng.integers(6)):  # pictures, boards and cupboards
            scene.paint()
            size = between(0.3, 1.4), between(0.3, 1), rng.choice([0.14, 0.18, 0.8])
            scene.add(BOX, (between(-3, 3), between(0.8, 1.7), 0), size)
    for _ in range(rng.integers(4, 7 + int(wide * deep / 2))):
        x, z = middle + between(-0.5, 0.5) * wide, between(0.8, deep)
        if np.hypot(x, z) > 1.3:
            scene.begin(x, z, rng.integers(4) * np.pi / 2 + between(-1, 1) ** 5)
            _furniture(scene)
    turn = between(-0.8, 0.8), between(-0.45, 0.1), rng.normal(0, 0.04)
    K = _camera(200 * 2.7 ** rng.random() ** 1.5, 160, 120)
    return scene.aim((240, 320), K, between(1, 1.7) if rng.random() < 0.8 else 0.3, turn)


def _furniture(scene: Scene) -> None:
    rng, between = scene.rng, scene.between
    wide, tall, deep = between(0.5, 1.8), between(0.4, 1), between(0.4, 1.1)
    match rng.integers(15):
        case 0 | 1:  # a table
            scene.add(rng.choice([BOX, BOX, CYLINDER]), (0, tall, 0), (wide, 0.04, deep))
            scene.legs(0.8 * wide, tall, 0.8 * deep)
            scene.clutter(wide, tall + 0.04, deep, int(rng.integers(8)), 0.5)
        case 2 | 3 | 4:  # a chair
            back = (BARS, between(6, 12), 0.6) if rng.random() < 0.3 else (SOLID, 1, 0)
            scene.add(BOX, (0, 0.42, 0), (0.46, between(0.03, 0.12), 0.46))
            size = 0.46, between(0.3, 0.6), 0.06
            scene.add(rng.choice([BOX, BALL]), (0, 0.5, 0.22), size, None, back)
            scene.legs(0.46, 0.42, 0.46)
        case 5 | 6:  # a cabinet, a bed or a sofa
            scene.add(BOX, (0, 0, 0), (wide, tall, deep))
            scene.add(BOX, (0, 0, deep / 2), (wide, tall + between(0, 1), 0.2))
            scene.clutter(wide, tall, deep, int(rng.integers(7)), 0.7)
        case 7:  # shelves
            for side in (-0.5, 0.5):
                scene.add(BOX, (side * wide, 0, 0), (0.03, 2 * tall, 0.35))
            for up in np.arange(0.1, 2 * tall, 0.4):
                scene.add(BOX, (0, up, 0), (wide, 0.03, 0.35))
                scene.clutter(wide, up, 0.1, 3, 0.4)
        case 8:  # a lamp or a plant
            scene.add(CYLINDER, (0, 0, 0), (0.03, 1.6 * tall, 0.03))
            if rng.random() < 0.5:
                scene.add(CYLINDER, (0, 1.6 * tall, 0), (0.35, 0.25, 0.35))
            else:
                scene.paint(green=True)
                scene.bush((0, tall, 0), 0.6, 14)
        case 9:
            scene.person()
        case 10:  # a pillar or a partition
            scene.add(BOX, (0, 0, 0), (wide / 2, between(1.2, 4), deep / 4))
        case 11:  # posts
            thick = between(0.05, 0.15)
            for along in np.arange(rng.integers(1, 4)) * wide / 2:
                scene.add(CYLINDER, (along, 0, 0), (thick, 2.3 * tall, thick))
        case 12:  # a railing, a rack or a bench
            holes = BARS, between(2, 14), between(0.2, 0.8)
            tilt = 0, 0, rng.choice([0, 1.571, between(0, 3)])
            scene.add(BOX, (0, between(0, 0.6), 0), (wide, 1.3 * tall, 0.04), tilt, holes)
        case 13:  # a tangle of tubes and parts, as on a machine or a bicycle
            for at in rng.normal([0, 0.3, 0], [wide / 4, tall / 3, 0.15], (rng.integers(4, 14), 3)):
                if rng.random() < 0.4:
                    scene.paint(200)
                thick = 0.015 * 12 ** rng.random() ** 2
                size = thick, between(0.2, 0.9), thick
                scene.add(int(rng.integers(3)), tuple(at), size, tuple(rng.normal(0, 1, 3)))
        case _:
            scene.clutter(1.5, 0, 1.5, 5, 0.9)


def street(rng: np.random.Generator, textures: np.ndarray) -> Scene:
    """A road with cars, poles, signs, fences, people, trees and buildings, under a sky."""
    scene, between = Scene(rng, textures), rng.uniform
    scene.paint(8, green=rng.random() < 0.4)
    scene.add(BOX, (0, -1, 0), (600, 1, 600))
    kerbs = between(-12, -2.5), between(2, 9)
    scene.paint(6)
    scene.add(BOX, (sum(kerbs) / 2, -1, 0), (kerbs[1] - kerbs[0], 1.01, 400))
    scene.paint(3)
    for z in np.arange(between(0, 6), 70, 8):
        scene.add(BOX, (sum(kerbs) / 2, -1, z), (0.15, 1.015, 3))
    for side, kerb in zip((-1, 1), kerbs, strict=True):
        scene.begin(kerb, 0, 0, 12)
        walk, built = between(1.5, 5), rng.random()
        scene.add(BOX, (side * walk / 2, -1, 0), (walk, 1.12, 300))
        for z in np.cumsum(between(8, 25, 7)) - 8:
            scene.begin(
                kerb + side * (walk + 5 + 25 * rng.random() ** 3), z, rng.normal(0, 0.1), 12
            )
            if rng.random() < built:
                tall = between(3, 14)
                scene.add(BOX, (0, 0, 0), (10, tall, between(7, 20)))
                scene.paint(12)
                scene.add(BOX, (0, tall - 3.5, 0), (7, 7, 7), (0, 0, np.pi / 4))
        for z in 4 + 75 * rng.random(rng.integers(5, 24)) ** 1.3:
            scene.begin(kerb + side * (0.3 + 25 * rng.random() ** 2.5), z, rng.normal(0, 0.2), 40)
            _roadside(scene)
        for z in np.cumsum(between(5, between(7, 50), rng.integers(9))):
            scene.begin(
                kerb - side * between(-1, 1.2), z, rng.normal(0, 0.05) + 1.57 * (z % 1 < 0.1)
            )
            _vehicle(scene)
    for z in between(7, 70, rng.integers(4)):
        scene.begin(between(*kerbs), z, rng.normal(0, 0.3))
        _vehicle(scene)
    for x in between(-70, 70, rng.integers(14)):  # the far end
        scene.begin(x, between(45, 110), between(0, 3), 8, green=x % 1 < 0.6)
        if x % 1 < 0.6:
            scene.bush((0, 0, 0), between(6, 16), 1.2)
        else:
            scene.add(BOX, (0, 0, 0), (between(8, 30), between(3, 15), 10))
    turn = rng.normal(0, 0.35), rng.normal(0, 0.015), rng.normal(0, 0.015)
    focal = 720 if rng.random() < 0.6 else between(300, 800)
    height = between(1.5, 1.9) if rng.random() < 0.8 else between(0.4, 2.5)
    return scene.aim((256, 512), _camera(focal, between(0, 512), between(60, 120)), height, turn)


def _vehicle(scene: Scene) -> None:
    between = scene.between
    wide, long, tall = between(1.6, 1.9), between(3.6, 4.9), between(1.35, 1.7)
    if scene.rng.random() < 0.15:  # a van or a lorry
        wide, long, tall = between(2, 2.5), between(5, 9), between(2, 3.4)
        scene.add(BOX, (0, 0.4, 0), (wide, tall - 0.4, long))
    scene.add(BOX, (0, 0.25, 0), (wide, 0.6, 0.92 * long))
    scene.add(BALL, (0, 0.2, 0), (1.08 * wide, 0.95, 1.08 * long))
    scene.add(
        CYLINDER,
        (0, 0.9 - 0.42 * wide, 0),
        (2 * tall - 1.8, 0.84 * wide, 0.7 * long),
        (0, 0, 1.571),
    )
    scene.paint()
    scene.add(BALL, (0, 0.5, 0), (1.02 * wide, tall - 0.52, 0.78 * long))
    for z in (-0.3 * long, 0.3 * long):
        scene.add(CYLINDER, (0, 0.32 - wide / 2, z), (0.64, wide, 0.64), (0, 0, 1.571))


def _roadside(scene: Scene) -> None:
    rng, between = scene.rng, scene.between
    match rng.integers(10):
        case 0 | 1 | 2:  # a pole, perhaps with a sign
            thick, tall = between(0.05, 0.25), between(0.9, 7)
            scene.add(CYLINDER, (0, 0, 0), (thick, tall, thick))
            scene.paint()
            if rng.random() < 0.5:
                size = between(0.4, 1.2), between(0.4, 1), 0.05
                scene.add(rng.choice([BOX, BALL]), (0, min(tall, 2.4), -thick), size)
        case 3 | 4 | 5:  # a tree
            thick, tall = between(0.15, 0.6), between(1.5, 4)
            scene.add(CYLINDER, (0, 0, 0), (thick, tall + 2, thick), tuple(rng.normal(0, 0.05, 3)))
            scene.paint(green=True)
            scene.bush((0, tall, 0), between(2.5, 7), between(2, 5))
        case 6 | 7:
            scene.paint(green=True)
            scene.bush((0, -0.5, 0), between(1, 4), between(3, 8))
        case 8:  # a fence or a wall, along the road
            holes = (
                (BARS, between(1, 7), between(0.4, 0.85)) if rng.random() < 0.5 else (SOLID, 1, 0)
            )
            scene.add(BOX, (0, 0, 0), (between(4, 20), between(0.6, 2), 0.08), (0, 1.571, 0), holes)
        case _:
            scene.person()


SCENES = {"rooms": room, "streets": street}
