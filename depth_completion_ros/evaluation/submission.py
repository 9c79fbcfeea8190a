"""The archive that KITTI's depth completion benchmark takes."""

from collections.abc import Generator, Iterable
from pathlib import Path
from zipfile import ZipFile

import cv2
import numpy as np

from depth_completion_ros.evaluation.protocol import Outcome
from depth_completion_ros.exports.files import whole_file
from depth_completion_ros.training.datasets.kitti import UNITS_PER_METRE


def submitted(outcomes: Iterable[Outcome], path: Path) -> Generator[Outcome, None, None]:
    """Pass the outcomes on, and write each one's dense depth into the root of a ZIP file."""
    with whole_file(path) as draft, ZipFile(draft, "w") as archive:
        for outcome in outcomes:
            # To the benchmark, 0 is no estimate.
            units = np.clip(np.rint(outcome.result.depth * UNITS_PER_METRE), 1, 65535)
            png = cv2.imencode(".png", units.astype(np.uint16))[1]
            archive.writestr(outcome.name.replace("/", "_") + ".png", png.tobytes())
            yield outcome
