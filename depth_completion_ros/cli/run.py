"""`depth-completion run`."""

import json
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from depth_completion_ros.cli import options
from depth_completion_ros.errors import InputError


def run(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT", help="A ROS 2 bag, a ROS 1 bag, a KITTI raw drive or a TUM sequence."
        ),
    ],
    output: options.OutputBag,
    image: Annotated[str, typer.Option(help="The camera's topic.")] = "",
    camera_info: Annotated[str, typer.Option(help="The topic of its CameraInfo.")] = "",
    points: Annotated[
        list[str] | None, typer.Option(help="The topic of the points; repeat for several LiDARs.")
    ] = None,
    pose: Annotated[str, typer.Option(help="A pose or odometry topic, where TF has none.")] = "",
    model: options.Model = "",
    device: options.Device = "",
    calibration: Annotated[Path | None, typer.Option(help="A calibration file.")] = None,
    params_file: options.ParamsFile = None,
    assignments: options.Assignments = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Write only this output, such as depth/image; repeat.")
    ] = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Complete a recording, and write the node's output topics to a bag."""
    from depth_completion_ros import bags
    from depth_completion_ros.calibration import load_calibration
    from depth_completion_ros.messages import OUTPUTS
    from depth_completion_ros.pipeline import Pipeline

    if unknown := set(only or ()) - OUTPUTS.keys():
        raise InputError(f"there is no output {min(unknown)}; there are {', '.join(OUTPUTS)}")
    settings = options.settings_from(
        params_file,
        assignments,
        model=model,
        device=device,
        calibration_file=calibration,
        pose_topic=pose,
    )
    file, camera = settings.calibration_file, settings.calibration_camera
    needs_info = not (file and load_calibration(file, camera).camera)

    with (
        bags.open_recording(source, camera) as recording,
        bags.create_bag(output, source, overwrite) as bag,
    ):
        roles = bags.find_topics(
            recording,
            image,
            camera_info,
            points or (),
            settings.pose_topic,
            settings.extra_points,
            needs_info,
        )
        for name, role in roles.items():
            options.note(f"{role}: {name} ({recording.topics[name].count} messages)")
        pipeline = Pipeline(settings, log=lambda level, text: options.note(f"{level}: {text}"))
        start = time.perf_counter()
        with closing(options.with_progress(recording, roles)) as stream:
            bags.write_completed(stream, roles, pipeline, bag, only or OUTPUTS)
    seconds = time.perf_counter() - start

    monitor = pipeline.monitor
    if as_json:
        figures = {"frames": monitor.completed, "seconds": seconds, "dropped": monitor.drops}
        print(json.dumps({**figures, "topics": roles, "output": str(output)}))
        return
    print(f"Wrote {monitor.completed} depth frames to {output} in {seconds:.1f} s.")
    for reason, count in monitor.drops.items():
        print(f"Dropped {count} ({reason}). {monitor.problems.get(reason, '')}")
