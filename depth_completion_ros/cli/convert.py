"""`depth-completion convert`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from depth_completion_ros.cli import options


def convert(
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A KITTI raw drive or a TUM RGB-D sequence.")
    ],
    output: options.OutputBag,
    camera: Annotated[str, typer.Option(help="KITTI: the camera, 00 to 03. [default: 02]")] = "",
    keypoints: Annotated[
        int,
        typer.Option(
            min=0, help="TUM: write this many corners a frame, in the world frame, and no depth."
        ),
    ] = 0,
    intrinsics: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(metavar="FX FY CX CY", help="TUM: for a camera not named by the folder."),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Turn a data set into a bag of images, points and TF that the node can take."""
    from depth_completion_ros import bags

    recording = bags.open_data_set(source, camera, keypoints, intrinsics)
    with (
        bags.create_bag(output, source, overwrite) as bag,
        closing(options.with_progress(recording, recording.topics)) as stream,
    ):
        for message in stream:
            bag.write(message.topic, message.arrival_ns, message.load())
    print(f"Wrote {output}:")
    for name, topic in sorted(recording.topics.items()):
        print(f"  {name}: {topic.count} x {topic.msgtype}")
