"""`depth-completion run`."""

import json
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, nullcontext
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from depth_completion_ros.cli import options
from depth_completion_ros.errors import InputError


class CloudFormat(str, Enum):
    """The formats of `--clouds`."""

    ply = "ply"
    pcd = "pcd"


def run(
    source: options.Source,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The ROS 2 bag to write: a folder.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Write only this topic, such as depth/image; repeat.")
    ] = None,
    png: Annotated[Path | None, typer.Option(help="A folder for 16-bit depth images.")] = None,
    png_scale: Annotated[
        float, typer.Option(min=1, max=100_000, help="Their units a metre; KITTI uses 256.")
    ] = 1000,
    clouds: Annotated[Path | None, typer.Option(help="A folder for coloured clouds.")] = None,
    cloud_format: Annotated[CloudFormat, typer.Option(help="Their format.")] = CloudFormat.ply,
    video: Annotated[Path | None, typer.Option(help="A preview video: .mp4 or .avi.")] = None,
    map_file: Annotated[
        Path | None, typer.Option("--map", help="All frames fused into one cloud: .ply or .pcd.")
    ] = None,
    mesh: Annotated[Path | None, typer.Option(help="The same as a mesh: .ply.")] = None,
    voxel: Annotated[
        float, typer.Option(min=0, max=100, help="The map's detail in metres; 0 is automatic.")
    ] = 0,
    start: options.Start = 0,
    end: options.End = None,
    image: options.Image = "",
    camera_info: options.CameraInfo = "",
    points: options.Points = None,
    pose: options.Pose = "",
    model: options.Model = "",
    device: options.Device = "",
    calibration: options.Calibration = None,
    params_file: options.ParamsFile = None,
    assignments: options.Assignments = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Complete a recording, and write a bag, images, clouds, a video or a map."""
    from depth_completion_ros import bags
    from depth_completion_ros.exports import files, frames
    from depth_completion_ros.exports.fusion import Fusion
    from depth_completion_ros.exports.video import Video
    from depth_completion_ros.messages import OUTPUTS
    from depth_completion_ros.pipeline import Pipeline

    if not (paths := [path for path in (output, png, clouds, video, map_file, mesh) if path]):
        raise InputError("name an output: -o, --png, --clouds, --video, --map or --mesh")
    if unknown := set(only or ()) - OUTPUTS.keys():
        raise InputError(f"there is no output {min(unknown)}; there are {', '.join(OUTPUTS)}")
    if only and not output:
        raise InputError("--only chooses among the topics of a bag, so it needs -o")
    files.check_outputs(paths, source)
    for path, suffixes in ((map_file, [".ply", ".pcd"]), (mesh, [".ply"])):
        if path:
            files.claim_file(path, overwrite, suffixes)
    settings = options.settings_from(
        params_file,
        assignments,
        model=model,
        device=device,
        calibration_file=calibration,
        pose_topic=pose,
    )

    with ExitStack() as stack:
        stack.enter_context(options.interruptible())
        exports: list[Callable[[Any], None]] = []
        if video:
            exports.append(stack.enter_context(closing(Video(video, overwrite))))
        if pngs := png and frames.Pngs(files.FrameFolder(png, overwrite), png_scale):
            exports.append(pngs)
        if clouds:
            folder = files.FrameFolder(clouds, overwrite)
            exports.append(partial(frames.write_cloud, folder, cloud_format.value))
        whole = stack.enter_context(bags.open_recording(source, settings.calibration_camera))
        recording = bags.Excerpt(whole, start, end)
        with bags.create_bag(output, source, overwrite) if output else nullcontext() as bag:
            roles = options.find_roles(whole, settings, image, camera_info, points)
            pipeline = Pipeline(settings, log=options.log)
            if fusion := (map_file or mesh) and Fusion(pipeline.fixed_from, voxel):
                exports.append(fusion)
            began = time.perf_counter()
            with closing(options.with_progress(recording, roles)) as stream:
                outputs, in_step = only or OUTPUTS, bool(fusion)
                bags.write_completed(stream, roles, pipeline, bag, outputs, exports, in_step)
        if fusion:
            fusion.save(map_file, mesh)
    seconds = time.perf_counter() - began

    monitor = pipeline.monitor
    if pngs and pngs.too_far:
        options.note(
            f"warning: {pngs.too_far} pixels beyond {65535 / png_scale:.1f} m are 0 in the PNGs; "
            "a lower --png-scale keeps them"
        )
    if fusion:
        options.note(
            f"Fused {fusion.fused} frames in voxels of {fusion.voxel_m:g} m; "
            f"{fusion.unposed} had no pose."
        )
    if as_json:
        figures = {"frames": monitor.completed, "seconds": seconds, "dropped": monitor.drops}
        about = {"topics": roles, "damage": recording.damage, "output": output and str(output)}
        print(json.dumps(figures | about))
        return
    written = ", ".join(map(str, paths))
    print(f"Wrote {monitor.completed} depth frames to {written} in {seconds:.1f} s.")
    for reason, count in monitor.drops.items():
        print(f"Dropped {count} ({reason}). {monitor.problems.get(reason, '')}")
