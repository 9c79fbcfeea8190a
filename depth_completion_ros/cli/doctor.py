"""`depth-completion doctor`."""

import json
import shlex
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depth_completion_ros.cli import options
from depth_completion_ros.errors import InputError
from depth_completion_ros.settings import Settings

if TYPE_CHECKING:
    from depth_completion_ros.bags import Recording

BAG_S, LIVE_S = 60.0, 10.0


def doctor(
    source: Annotated[
        Path | None, typer.Argument(metavar="[INPUT]", help=options.RECORDINGS)
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Listen to the running robot.")] = False,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for params.yaml and overlay.png.")
    ] = Path("doctor"),
    start: options.Start = 0,
    end: Annotated[
        float | None,
        typer.Option(help=f"Stop at this second. [default: {BAG_S:g} s on; live, {LIVE_S:g}]"),
    ] = None,
    image: options.Image = "",
    camera_info: options.CameraInfo = "",
    points: options.Points = None,
    pose: options.Pose = "",
    model: options.Model = "",
    calibration: options.Calibration = None,
    params_file: options.ParamsFile = None,
    assignments: options.Assignments = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Check a rig, and write its parameter file. Exits with 1 if it finds a problem."""
    import PIL.Image

    from depth_completion_ros import bags
    from depth_completion_ros.doctor import examine
    from depth_completion_ros.exports.files import claim_file, whole_file
    from depth_completion_ros.parameter_file import save_settings

    if live == bool(source):
        raise InputError("give either a recording or --live")
    if live and (start or not 0 < (LIVE_S if end is None else end) <= 600):
        raise InputError("--live listens from now until --end, for up to 600 s; it has no --start")
    if output.is_file():
        raise InputError(f"{output} is a file; choose a folder")
    params, picture = output / "params.yaml", output / "overlay.png"
    for path in (params, picture):
        bags.check_apart(path, source)
        claim_file(path, overwrite)
    settings = options.settings_from(
        params_file, assignments, model=model, calibration_file=calibration, pose_topic=pose
    )

    with ExitStack() as stack:
        stack.enter_context(options.interruptible())
        if source:
            whole = stack.enter_context(bags.open_recording(source, settings.calibration_camera))
            roles = options.find_roles(whole, settings, image, camera_info, points)
            offered, recording = whole, _stretch(whole, roles, start, end)
        else:
            from depth_completion_ros.node.session import session

            with session("depth_completion_doctor") as (node, executor):
                from depth_completion_ros.node.listener import Listener

                offered = Listener(node, executor, end or LIVE_S)
                roles = options.find_roles(offered, settings, image, camera_info, points)
                options.note(f"Listening for {end or LIVE_S:g} s.")
                recording = _record(offered, roles, stack)
        clouds = [name for name, role in roles.items() if role == "points"]
        report = examine(
            recording, roles, _portable(replace(settings, extra_points=tuple(clouds[1:])))
        )
    report.notes[:0] = [f"{text}." for text in offered.damage]
    if source and recording.span_ns != whole.span_ns:
        since, until, length = (
            (at - whole.span_ns[0]) / 1e9 for at in (*recording.span_ns, whole.span_ns[1])
        )
        report.notes.append(
            f"Examined {since:.0f} to {until:.0f} s of {length:.0f} s; see --start and --end."
        )

    with whole_file(params) as draft:
        save_settings(draft, report.settings)
    picture.unlink(missing_ok=True)  # an earlier one must not pass for this rig's
    if report.picture is not None:
        with whole_file(picture) as draft:
            PIL.Image.fromarray(report.picture).save(draft, compress_level=3)
    written = [str(path) for path in (params, picture) if path.exists()]
    flags = {"image": image, "camera_info": camera_info, "points": points}
    commands = _commands(source, params, roles, [role for role in flags if flags[role]])
    if as_json:
        print(json.dumps(report.as_dict() | {"files": written, "commands": commands}))
    else:
        print(report.as_text(), f"Wrote {' and '.join(written)}. Next:", sep="\n")
        print(*(f"  {command}" for command in commands.values()), sep="\n")
    raise typer.Exit(1 if report.problems else 0)


def _stretch(
    whole: "Recording", roles: dict[str, str], start_s: float, end_s: float | None
) -> "Recording":
    """By default, a minute from when the image and the points are both there."""
    from depth_completion_ros import bags

    if end_s is None:
        sensors = [name for name, role in roles.items() if role in ("image", "points")]
        firsts = (next(whole.messages([name]), None) for name in sensors)
        begins_s = [(first.arrival_ns - whole.span_ns[0]) / 1e9 for first in firsts if first]
        end_s = max([start_s, *begins_s]) + BAG_S
    return bags.Excerpt(whole, start_s, end_s)


def _record(robot: "Recording", roles: dict[str, str], stack: ExitStack) -> "Recording":
    """Keep what is heard in a temporary bag, since the examination reads it several times."""
    from depth_completion_ros import bags

    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "live")
    with bags.create_bag(path) as bag:
        silent = dict(roles)
        for message in robot.messages(roles):
            bag.write(message.topic, message.arrival_ns, message.load())
            silent.pop(message.topic.name, None)
    if needed := [name for name, role in silent.items() if role not in ("tf", "tf_static")]:
        raise InputError(f"nothing came from {', '.join(needed)}; check the driver")
    for name in silent:
        del roles[name]
    return stack.enter_context(bags.open_recording(path))


def _portable(settings: Settings) -> Settings:
    """With absolute paths, since the node will start in another folder."""
    paths = {name: getattr(settings, name) for name in ("model", "calibration_file", "mask_file")}
    if not Path(paths["model"]).expanduser().is_file():
        del paths["model"]
    return settings.updated({n: Path(p).expanduser().resolve() for n, p in paths.items() if p})


def _commands(
    source: Path | None, params: Path, roles: dict[str, str], named: list[str]
) -> dict[str, str]:
    """What to type next. Only the topics that the user `named` need naming again."""
    from depth_completion_ros.bags.topics import node_topics

    topics = node_topics(roles)
    launch = ["ros2", "launch", "depth_completion_ros"]
    file = f"params_file:={params.resolve()}"
    commands = {
        "launch": [*launch, "complete.launch.py", *(f"{r}:={t}" for r, t in topics.items()), file]
    }
    if source:
        named = [role for role in named if role in topics]
        flags = [word for r in named for word in (f"--{r.replace('_', '-')}", topics[r])]
        flags += ["--params-file", str(params)]
        again = [f"{role}:={topics[role]}" for role in named]
        commands |= {
            "replay": [*launch, "replay.launch.py", f"bag:={source}", *again, file],
            "evaluate": [
                "depth-completion",
                "evaluate",
                str(source),
                *flags,
                "--report",
                "report.html",
            ],
            "train": ["depth-completion", "train", "--bag", str(source), *flags],
        }
    return {name: shlex.join(words) for name, words in commands.items()}
