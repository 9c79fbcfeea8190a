"""`depth-completion sample`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depth_completion_ros.cli import options, tables
from depth_completion_ros.cli.guards import refuse
from depth_completion_ros.cli.lists import numbers, words
from depth_completion_ros.errors import InputError

if TYPE_CHECKING:
    import numpy as np

_NYU_SIZE = (304, 228)


def sample(
    context: typer.Context,
    pattern: Annotated[
        list[str] | None,
        typer.Option(
            help="random, halton, golden, plastic, r2 or poisson; repeat. "
            "By default all, or golden for --output."
        ),
    ] = None,
    count: Annotated[
        list[str] | None, typer.Option(help="How many samples; may be a list. By default 500.")
    ] = None,
    size: Annotated[
        str, typer.Option(help="WIDTHxHEIGHT. By default the mask's, the camera's, or 304x228.")
    ] = "",
    mask: Annotated[
        Path | None, typer.Option(help="An image that is 0 where no sample may fall.")
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(help="The camera's calibration file; adds angles to --output.")
    ] = None,
    camera: Annotated[str, typer.Option(help="Which camera, if that file has several.")] = "",
    seed: Annotated[int, typer.Option(min=0, help="Of random and poisson.")] = 0,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the patterns and r_min against the count.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write one pattern's targets as CSV.")
    ] = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Compare sampling patterns, or write one for a steerable sensor."""
    import numpy as np

    from depth_completion_ros.exports import files
    from depth_completion_ros.sampling import coverage, patterns, steering

    kinds = words(pattern) or (["golden"] if output else list(patterns.KINDS))
    counts = numbers(count, "--count", least=1) or [500]
    if output and len(kinds) * len(counts) > 1:
        raise InputError("--output takes one pattern and one count")
    if not calibration:
        refuse(context, {"camera"}, "needs --calibration")
    for source in mask, calibration:
        files.check_outputs([path for path in (plot, output) if path], source)
    if output:
        files.claim_file(output, overwrite, [".csv"])
    if plot:
        from depth_completion_ros.evaluation.plots import SUFFIXES

        files.claim_file(plot, overwrite, SUFFIXES)
    allowed, K = _field(size, mask, calibration, camera)
    if max(counts) > (room := np.count_nonzero(allowed)):
        raise InputError(f"{max(counts)} samples do not fit in the {room} pixels allowed")

    tables.show(
        coverage.survey(allowed, kinds, counts, seed),
        as_json,
        ["pattern", "count", "r_min_px", "spacing_px"],
    )
    if output:
        chosen = patterns.choose(kinds[0], allowed, counts[0], np.random.default_rng(seed))
        with files.whole_file(output) as draft:
            steering.write_targets(draft, chosen, K)
        options.note(f"Wrote {output}")
    if plot:
        from depth_completion_ros.sampling.plots import figure

        with files.whole_file(plot) as draft:
            figure(allowed, kinds, counts, seed).savefig(draft)
        options.note(f"Wrote {plot}")


def _field(
    size: str, mask: Path | None, calibration: Path | None, camera: str
) -> tuple["np.ndarray", "np.ndarray | None"]:
    """The pixels that may be sampled, and K of the rectified image if it is known."""
    import cv2
    import numpy as np

    from depth_completion_ros.bags.data_sets import read_image
    from depth_completion_ros.calibration import load_calibration
    from depth_completion_ros.data import MAX_IMAGE_PIXELS
    from depth_completion_ros.geometry.camera import Camera

    sizes, allowed, info = {}, None, None
    if size:
        sides = re.fullmatch(r"([1-9]\d{0,8}) *[xX×] *([1-9]\d{0,8})", size.strip())
        if not sides or int(sides[1]) * int(sides[2]) > MAX_IMAGE_PIXELS:
            raise InputError(f"--size is WIDTHxHEIGHT, {MAX_IMAGE_PIXELS:,} pixels at most: {size}")
        sizes["--size"] = int(sides[1]), int(sides[2])
    if mask:
        allowed = read_image(mask, cv2.IMREAD_ANYDEPTH) > 0
        sizes["the mask"] = allowed.shape[1], allowed.shape[0]
    if calibration:
        if not (info := load_calibration(calibration, camera).camera):
            raise InputError(f"{calibration} has no camera")
        if info.width or not sizes:  # KITTI's calib.txt gives no size
            sizes["the camera"] = info.width, info.height
    if len(set(sizes.values())) > 1:
        told = (f"{name} is {width}x{height}" for name, (width, height) in sizes.items())
        raise InputError(f"the sizes differ: {', '.join(told)}")
    width, height = next(iter(sizes.values()), _NYU_SIZE)
    K = None
    if info:
        if not width:
            raise InputError(f"{calibration} gives no image size; pass --size")
        K = Camera.from_info(replace(info, width=width, height=height), "", True).matrix
    return np.ones((height, width), bool) if allowed is None else allowed, K
