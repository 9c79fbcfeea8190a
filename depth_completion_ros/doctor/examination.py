"""Survey the topics, try the pipeline, fix what a parameter can fix, and try again."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from depth_completion_ros import messages
from depth_completion_ros.bags import Recording
from depth_completion_ros.completer import Completer
from depth_completion_ros.doctor import edges, mounting, timing
from depth_completion_ros.doctor.report import Problem, Report
from depth_completion_ros.doctor.survey import Survey
from depth_completion_ros.doctor.trial import Trial
from depth_completion_ros.pictures import labelled
from depth_completion_ros.pipeline import Pipeline
from depth_completion_ros.pipeline.monitor import Log
from depth_completion_ros.pipeline.pairing import DOUBTFUL_OFFSET_NS
from depth_completion_ros.pipeline.scans import is_world_name
from depth_completion_ros.settings import Settings

# Reasons for a drop that a problem of this kind already accounts for.
_EXPLAINED = {"bad_image": "camera_size", "too_few_samples": "body_frame"}
_ROUTINE = ("unpaired", "stale_points", "no_camera_info")
_PICTURES = 3


def examine(recording: Recording, roles: Mapping[str, str], settings: Settings) -> Report:
    """Examine the topics in `roles`, as a node with `settings` would take them."""
    report, survey = Report(settings), Survey(recording, roles)
    _report_topics(report, survey)
    _choose_fixed_frame(report, survey)
    counts = [survey.of(role)[0].count for role in ("image", "points")]
    for_each_image = settings.trigger == "image" or survey.of("points")[0].topic.latched
    expected = counts[0] if for_each_image else min(counts)
    completer = Completer(settings.model, settings.device, settings.threads, settings.monocular)

    while True:  # each kind of problem is fixed once at most
        choices: list[str] = []
        pipeline = Pipeline(report.settings, completer, _keeping_info(choices))
        trial = Trial(recording, roles, pipeline, expected)
        found = (
            mounting.check_camera(pipeline.calibration.camera or survey.info, survey.rgb),
            mounting.check_axes(survey, trial, _camera_frame(report, survey)),
            timing.check_clocks(survey, trial) or timing.check_pairing(survey, trial, expected),
        )
        new = [problem for problem in found if problem and not report.has(problem.kind)]
        for problem in new:
            report.add(problem)
        if not any(problem.fix for problem in new):
            break

    # The first frame often comes before the first pose.
    choices = [text for text in choices if not (trial.posed and "there is no pose" in text)]
    report.notes += [f"{text[0].upper()}{text[1:]}." for text in choices]
    _report_frames(report, survey, trial)
    _report_timing(report, trial, expected)
    _report_drops(report, survey, trial)
    if trial.views:
        _report_views(report, trial)
    _advise(report, recording, survey, trial)
    return report


def _keeping_info(texts: list[str]) -> Log:
    return lambda level, text: texts.append(text) if level == "info" else None


def _camera_frame(report: Report, survey: Survey) -> str:
    in_info = survey.info.frame_id if survey.info else ""
    return report.settings.camera_frame or survey.of("image")[0].frame or in_info


def _report_topics(report: Report, survey: Survey) -> None:
    report.figures["topics"] = {name: each.figures() for name, each in survey.traffic.items()}
    report.facts["Topics"] = [line for each in survey.traffic.values() for line in each.lines()]
    for name, each in survey.traffic.items():
        if each.role in ("image", "points") and each.longest_gap_s > 5 * each.period_s:
            report.notes.append(f"{name} pauses for up to {each.longest_gap_s:.1f} s.")
        if each.role == "tf_static" and not each.topic.latched:
            report.notes.append(
                f"{name} is not latched (transient local), so tf2 does not hear it from its "
                "publisher or from `ros2 bag play`. replay.launch.py latches it."
            )


def _choose_fixed_frame(report: Report, survey: Survey) -> None:
    """Where TF has no `odom` above the camera, take the nearest world frame that it moves in."""
    frames, settings = survey.tf.ancestry(_camera_frame(report, survey)), report.settings
    if settings.fixed_frame in frames or settings.changed().keys() & {"fixed_frame", "pose_topic"}:
        return
    for child, parent in zip(frames, frames[1:], strict=False):
        if is_world_name(parent) and not survey.links[child][1]:
            report.settings = settings.updated({"fixed_frame": parent})
            report.notes.append(f"TF moves the camera in '{parent}', so that is the fixed_frame.")
            return


def _report_frames(report: Report, survey: Survey, trial: Trial) -> None:
    frames = [("camera", _camera_frame(report, survey))]
    frames += [("points", each.frame) for each in survey.of("points")]
    chains = [(name, survey.chain(frame)) for name, frame in frames]
    report.figures["tf"] = [chain for _, chain in chains]
    lines = [f"{name}: {chain}" for name, chain in chains]
    if trial.pipeline.calibration.camera_from_lidar is not None:
        lines += [f"The LiDAR's pose is from {report.settings.calibration_file}."]
    report.facts["TF (-> static, => moving)"] = lines


def _report_timing(report: Report, trial: Trial, expected: int) -> None:
    offset_ns = trial.monitor.clock_offset_ns
    offset_s = None if offset_ns is None else offset_ns / 1e9
    report.figures |= {"clock_offset_s": offset_s, "frames": trial.jobs, "poses": trial.posed > 0}
    lines = [f"{trial.jobs} of {expected} frames have an image, points and a transform."]
    if offset_s is not None:
        side = "behind" if offset_s > 0 else "ahead of"
        lines += [f"By arrival, the clouds' stamps are {abs(offset_s):.3f} s {side} the camera's."]
        unmended_s = abs(offset_s - report.settings.sync_offset)
        if unmended_s * 1e9 > DOUBTFUL_OFFSET_NS and not (
            report.has("clock_offset") or report.settings.sync_estimate_offset
        ):
            lines += ["The edges show that the stamps are right: one sensor is slow to deliver."]
    if trial.gaps_s:
        gap_s = report.figures["pairing_gap_s"] = float(np.median(trial.gaps_s))
        lines += [f"The points in view are measured {gap_s:.3f} s from their image (median)."]
    if trial.posed:
        lines += ["The camera has poses, so motion is compensated."]
    report.facts["Timing"] = lines


def _report_drops(report: Report, survey: Survey, trial: Trial) -> None:
    monitor = trial.monitor
    report.figures["dropped"] = dict(monitor.drops)
    for reason, count in monitor.drops.items():
        if reason in _ROUTINE or report.has(_EXPLAINED.get(reason, "")):
            continue
        text = f"{count} dropped: {monitor.problems[reason]}."
        if reason == "missing_transform" and "nothing connects" in text and not trial.jobs:
            has_static = any(each.count for each in survey.of("tf_static"))
            where = "" if has_static else ", and there is no /tf_static at all"
            text = f"A static transform is missing{where}. {text}"
        # These are counted among the few frames that are completed, the others among all.
        looked_at = reason in ("bad_image", "too_few_samples", "failure", "non_finite")
        if count > 0.25 * (trial.tried if looked_at else trial.jobs):
            report.add(Problem(reason, text))
        else:
            report.notes.append(text)
    if (late := monitor.problems.get("late_pose")) and trial.posed < 0.8 * trial.tried:
        report.notes.append(f"For many frames, {late}.")
    if not trial.views and all(problem.fix for problem in report.problems):
        report.add(Problem("no_depth", f"No frame was completed: {'; '.join(monitor.explain())}."))


def _report_views(report: Report, trial: Trial) -> None:
    views = trial.views
    usual = {key: float(np.median([v.figures[key] for v in views])) for key in views[0].figures}
    alignment = edges.align([(view.pairs, view.picture) for view in views])
    report.figures |= usual | {"alignment": asdict(alignment)}
    report.facts[f"Points in the image (median of {len(views)} frames)"] = [
        f"{usual['samples']:.0f} samples from {usual['near_m']:.1f} to {usual['far_m']:.1f} m, "
        f"on {usual['density']:.2%} of the pixels, spread over {usual['coverage']:.0%} of them.",
        f"The model publishes depth for {usual['published']:.0%} of the image.",
        {
            "together": "Depth edges and image edges agree",
            "unknown": "The edges are too few or too faint to check the extrinsic calibration",
        }.get(alignment.verdict, "Depth edges and image edges disagree")
        + f" ({alignment.edges} edges).",
    ]
    if problem := mounting.check_extrinsic(alignment):
        report.add(problem)
    shown = [view for view in views if view.overlay.shape == views[0].overlay.shape]
    shown = shown[:: -(-len(shown) // _PICTURES)]
    report.picture = np.vstack(
        [labelled(v.overlay, f"{v.stamp_ns / 1e9:.2f} s; red near, blue far") for v in shown]
    )


def _advise(report: Report, recording: Recording, survey: Survey, trial: Trial) -> None:
    poses = [name for name, t in recording.topics.items() if t.msgtype in messages.POSE_TYPES]
    if poses and not (trial.posed or report.settings.pose_topic):
        report.notes.append(f"If the robot's pose is on {' or '.join(poses)}, pass it as --pose.")
    if trial.posed and trial.monitor.clock_offset_ns is not None:
        for name in survey.untimed:
            report.notes.append(f"{name} has no time for each point, so it is not deskewed.")
