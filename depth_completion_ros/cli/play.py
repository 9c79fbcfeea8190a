"""`depth-completion play`."""

from contextlib import suppress
from typing import Annotated

import typer

from depth_completion_ros.cli import options


def play(
    source: options.Source,
    rate: Annotated[float, typer.Option(min=0.01, max=100, help="Times the recorded speed.")] = 1,
    loop: Annotated[bool, typer.Option("--loop", help="Play until stopped.")] = False,
    start: options.Start = 0,
    end: options.End = None,
    image: options.Image = "",
    camera_info: options.CameraInfo = "",
    points: options.Points = None,
    params_file: options.ParamsFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Publish a recording's inputs and /clock, once the node listens."""
    from depth_completion_ros import bags
    from depth_completion_ros.node.session import session

    settings = options.settings_from(params_file, assignments)
    with (
        suppress(KeyboardInterrupt),
        options.interruptible(),
        bags.open_recording(source, settings.calibration_camera) as whole,
        session("depth_completion_player") as (node, _),
    ):
        from depth_completion_ros.node.player import Player

        roles = options.find_roles(whole, settings, image, camera_info, points)
        player = Player(node, bags.Excerpt(whole, start, end), roles, options.note)
        player.wait_for_subscribers()
        player.play(rate)
        while loop:
            player.play(rate)
        options.note("The recording has ended.")
