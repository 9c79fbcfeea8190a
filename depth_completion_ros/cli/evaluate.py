"""`depth-completion evaluate`."""

import math
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from depth_completion_ros.cli import options, tables
from depth_completion_ros.cli.guards import check_output, refuse
from depth_completion_ros.errors import DepthCompletionError, InputError
from depth_completion_ros.settings import Settings

if TYPE_CHECKING:
    from depth_completion_ros.bags import Recording
    from depth_completion_ros.evaluation.trials import Recorded, Truth

NODE_DEPTH = "/depth_completion/depth/image"
_LIMITED = ("rmse_mm", "mae_mm", "rmse_valid_mm", "rel", "calibration", "flicker", "latency_ms")
_FOR_BOTH = {
    "source",
    "model",
    "monocular",
    "device",
    "every",
    "fail_above",
    "overwrite",
    "as_json",
}
_ONLY_FOR_FOLDERS = {
    "pattern",
    "samples",
    "beams",
    "outliers",
    "priors",
    "table",
    "plot",
    "submission",
}

HoldOutKind = Annotated[str, typer.Option("--hold-out", help="auto, beams or points.")]


def evaluate(
    context: typer.Context,
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A recording, a frame folder or a data set.")
    ],
    model: Annotated[
        list[str] | None, typer.Option(help="A name or a checkpoint's path; may be repeated.")
    ] = None,
    image: options.Image = "",
    camera_info: options.CameraInfo = "",
    points: options.Points = None,
    pose: options.Pose = "",
    calibration: options.Calibration = None,
    params_file: options.ParamsFile = None,
    assignments: options.Assignments = None,
    hold_out: HoldOutKind = "auto",
    truth: Annotated[
        str, typer.Option(help="Score against this topic of depth images or clouds.")
    ] = "",
    recorded: Annotated[
        Path | None, typer.Option(help="Score the node's depth in this bag, which may be INPUT.")
    ] = None,
    recorded_topic: Annotated[str, typer.Option(help="The topic of that depth.")] = NODE_DEPTH,
    start: options.Start = 0.0,
    end: options.End = None,
    every: Annotated[int, typer.Option(min=1, help="Score one frame in so many.")] = 1,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page to this file.")] = None,
    fail_above: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[FIGURE=]LIMIT",
            help="Exit with 1 if the first model's figure, by default rmse_mm, is higher; repeat.",
        ),
    ] = None,
    pattern: Annotated[
        list[str] | None,
        typer.Option(
            help="For a data set: random, halton, golden, plastic, r2 or poisson, alone or as "
            "golden:500; beams:N; or sensor. May be a list."
        ),
    ] = None,
    samples: Annotated[
        list[str] | None, typer.Option(help="Counts for the patterns that have none: 5,50,500.")
    ] = None,
    beams: Annotated[
        list[str] | None, typer.Option(help="Thin 64-beam scans to these counts: 4,16,64.")
    ] = None,
    outliers: Annotated[
        list[str] | None, typer.Option(help="Shares of gross outliers in the samples: 0,5%.")
    ] = None,
    monocular: Annotated[str, typer.Option(help="The monocular estimator of mspn.")] = "",
    priors: Annotated[
        Path | None, typer.Option(help="A data set's precomputed monocular maps, NAME.npy.")
    ] = None,
    table: Annotated[
        Path | None, typer.Option(help="Write a data set's figures to a .csv or .md file.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Plot them against the count: .png, .svg or .pdf.")
    ] = None,
    submission: Annotated[
        Path | None, typer.Option(help="Write the depth as a .zip for KITTI's benchmark.")
    ] = None,
    device: options.Device = "",
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Score models on a recording, with or without truth, or on a data set."""
    limits = [_limit(text) for text in fail_above or ()]
    if _is_dataset(source, any(context.params[name] for name in _ONLY_FOR_FOLDERS)):
        from depth_completion_ros.cli import sweep
        from depth_completion_ros.training.datasets import open_dataset

        frames = open_dataset(source)
        unfit = set(context.params) - _ONLY_FOR_FOLDERS - _FOR_BOTH
        refuse(context, unfit, "is not for a frame folder or a data set")
        inputs = sweep.expand(frames, pattern, samples, beams, outliers)
        outputs = sweep.Outputs(table, plot, submission)
        outputs.claim(source, overwrite)
        models = sweep.open_models(model or ["realtime"], device or "auto", monocular, priors)
        return _enforce(limits, sweep.sweep(frames, *models, inputs, every, outputs, as_json))

    from depth_completion_ros import bags
    from depth_completion_ros.completer import Completer
    from depth_completion_ros.evaluation.assessment import assess
    from depth_completion_ros.evaluation.holdout import HoldOut
    from depth_completion_ros.evaluation.trials import Replay, trials
    from depth_completion_ros.networks.interpolation import METHODS

    refuse(context, _ONLY_FOR_FOLDERS, "is for a frame folder; a recording takes --hold-out")
    if truth or recorded:
        refuse(context, {"hold_out"}, "does not go with --truth or --recorded")
    if not recorded:
        refuse(context, {"recorded_topic"}, "needs --recorded, with the bag that holds it")
    if report:
        check_output(report, [source, recorded], overwrite)
    settings = options.settings_from(
        params_file,
        assignments,
        device=device,
        calibration_file=calibration,
        pose_topic=pose,
        monocular=monocular,
    )
    truth, recorded_topic = truth and "/" + truth.strip("/"), "/" + recorded_topic.strip("/")
    with ExitStack() as stack:

        def opened(path: Path) -> "Recording":  # each stream needs a reader of its own
            return stack.enter_context(bags.open_recording(path, settings.calibration_camera))

        whole = opened(source)
        others = [name for name in (truth, recorded and recorded_topic) if name]
        roles = options.find_roles(whole, settings, image, camera_info, points, others)
        judge: HoldOut | Truth | None = None if recorded else HoldOut(hold_out)
        if truth:
            judge = _truth(bags.Excerpt(opened(source), start, end), truth, roles, settings)
        node = None
        if recorded:
            node = _recorded(
                opened(recorded), opened(recorded), recorded_topic, recorded.samefile(source)
            )
        completers = {
            name: Completer(name, settings.device, settings.threads, settings.monocular)
            for name in dict.fromkeys([*(model or [settings.model]), *METHODS])
        }
        stream = options.with_progress(bags.Excerpt(whole, start, end), roles)
        replay = Replay(stack.enter_context(closing(stream)), roles, settings, options.log)
        result = assess(trials(replay, judge, node, every), replay, completers, whole.span_ns[0])

    against = judge.describe() if isinstance(judge, HoldOut) else truth
    caveat = "" if truth else ", held out of the input; the node, which has them, usually errs less"
    facts = {
        "Recording": str(source),
        "Topics": ", ".join(f"{name} ({role})" for name, role in roles.items()),
        "Truth": against + caveat if against else "none, as the node saw every point; see --truth",
        "Frames": ", ".join(
            [f"{result.frames} scored"]
            + [f"{count} dropped ({reason})" for reason, count in replay.monitor.drops.items()]
        ),
        "Runtime": next(iter(completers.values())).runtime,
    }
    if as_json:
        summary = {"recording": str(source), "topics": roles, "truth": against or None}
        counts = {"frames": result.frames, "dropped": replay.monitor.drops}
        tables.show_json({"format_version": 1, **summary, **counts, "models": result.rows})
    else:
        print(f"Truth: {facts['Truth']}.\nFrames: {facts['Frames']}.")
        tables.show_assessment(result.rows)
    if report:
        from depth_completion_ros.evaluation.page import render
        from depth_completion_ros.exports.files import whole_file

        with whole_file(report) as draft:
            draft.write_text(render(result, facts), "utf-8", "replace")
        options.note(f"Wrote {report}")
    _enforce(limits, result.rows)


def _is_dataset(source: Path, asked: bool) -> bool:
    """A TUM sequence or a KITTI drive can be either, and is a recording unless `asked` for frames.

    A folder that is neither counts as a data set, whose reader says what it expected.
    """
    from depth_completion_ros.bags import files, kitti, tum
    from depth_completion_ros.training.datasets import is_dataset

    if (source / "dataset.yaml").exists():
        return True
    if kitti.is_drive(source) or tum.is_sequence(source):
        return asked and is_dataset(source)
    inside = chain(source.glob("*"), source.glob("*/*"))
    return is_dataset(source) or (source.is_dir() and not any(map(files.storage_of, inside)))


def _truth(recording: "Recording", name: str, roles: dict[str, str], settings: Settings) -> "Truth":
    from depth_completion_ros import bags
    from depth_completion_ros.evaluation.trials import Replay, Truth

    if name in roles:
        raise InputError(f"{name} is an input, so it cannot be the truth; leave out --truth")
    image = next(topic for topic, role in roles.items() if role == "image")
    info = next((topic for topic, role in roles.items() if role == "camera_info"), "")
    bags.find_topics(recording, image, info, [name], settings)  # names a topic that will not do
    roles = {topic: role for topic, role in roles.items() if role != "points"} | {name: "points"}
    # What was set for the input's sensor does not hold for this one. As an extra LiDAR it is
    # placed by TF, and not by the calibration file.
    own = {"sync.offset": 0, "sync.estimate_offset": False, "points_kind": "auto"}
    own |= {"extra_points": [name], "trigger": "cloud", "accumulate": 1}
    return Truth(Replay(recording.messages(roles), roles, settings.updated(own)))


def _recorded(one: "Recording", other: "Recording", name: str, timed: bool) -> "Recorded":
    from depth_completion_ros import messages
    from depth_completion_ros.evaluation.trials import Recorded

    images = [t.name for t in one.topics.values() if t.count and t.msgtype in messages.IMAGE_TYPES]
    if name not in images:
        raise InputError(
            f"the recorded bag has no images on {name}; pass --recorded-topic with the node's "
            f"depth (its images: {', '.join(images) or 'none'})"
        )
    uncertainty = name.rpartition("/")[0] + "/uncertainty"
    return Recorded(one.messages([name]), other.messages({uncertainty} & set(images)), timed)


def _limit(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    name = name.strip(": ") or "rmse_mm"
    try:
        limit = float(number)
    except ValueError:
        limit = math.nan
    if name not in _LIMITED or not 0 <= limit < math.inf:
        raise InputError(
            f"--fail-above takes a number such as 900, or FIGURE=NUMBER with one of "
            f"{', '.join(_LIMITED)}; not {text!r}"
        )
    return name, limit


def _enforce(limits: list[tuple[str, float]], rows: list[dict[str, Any]]) -> None:
    """A figure that could not be measured fails too."""
    failures = []
    for row in (row for row in rows if row["model"] == rows[0]["model"]):
        known = [name for name in _LIMITED if math.isfinite(row.get(name, math.nan))]
        for name, limit in limits:
            if name not in known:
                failures.append(f"{row['model']} has no {name} here, only {', '.join(known)}")
            elif row[name] > limit:
                failures.append(f"{name} of {row['model']} is {row[name]:.5g}, above {limit:g}")
    if failures:
        raise DepthCompletionError("; ".join(failures))
