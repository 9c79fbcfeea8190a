"""`depth-completion train`."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from depth_completion_ros.cli import options, tables
from depth_completion_ros.cli.evaluate import HoldOutKind
from depth_completion_ros.cli.guards import check_output, refuse
from depth_completion_ros.errors import DepthCompletionError, InputError
from depth_completion_ros.settings import Settings

_FOR_BOTH = {"output", "start_from", "device", "workers", "as_json"}
_FOR_RECIPES = {"data", "recipe", "steps"}
MAX_MINUTES = 7 * 24 * 60


def train(
    context: typer.Context,
    data: Annotated[
        Path | None, typer.Argument(help="The folder that holds the recipe's data sets.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="The run's folder; with --bag, the weights' file. [default: tuned.safetensors]",
        ),
    ] = None,
    recipe: Annotated[str, typer.Option(help="A shipped recipe's name, or a file.")] = "realtime",
    steps: Annotated[int | None, typer.Option(min=1, help="In place of the recipe's.")] = None,
    bag: Annotated[
        Path | None, typer.Option(help="Tune the model on this recording, in place of DATA.")
    ] = None,
    minutes: Annotated[float, typer.Option(help="How long to tune.")] = 10,
    image: options.Image = "",
    camera_info: options.CameraInfo = "",
    points: options.Points = None,
    pose: options.Pose = "",
    calibration: options.Calibration = None,
    params_file: options.ParamsFile = None,
    assignments: options.Assignments = None,
    hold_out: HoldOutKind = "auto",
    overwrite: options.Overwrite = False,
    start_from: Annotated[
        str | None,
        typer.Option(help="Begin with this model's weights, not random ones or the node's."),
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "",
    workers: Annotated[int, typer.Option(min=0, help="Processes that make batches.")] = 1,
    as_json: options.AsJson = False,
) -> None:
    """Tune a model on your recording (--bag), or train one from a recipe (DATA; resumable)."""
    if bag is None:
        refuse(context, set(context.params) - _FOR_BOTH - _FOR_RECIPES, "needs --bag")
        if data is None or output is None:
            raise InputError("give --bag RECORDING to tune, or DATA and -o FOLDER to train")
        device = Settings(device=device or "auto").device
        return _from_recipe(data, output, recipe, steps, start_from, device, workers, as_json)

    refuse(context, _FOR_RECIPES, "does not go with --bag")
    if not 0 < minutes <= MAX_MINUTES:
        raise InputError(f"--minutes must be above 0 and at most {MAX_MINUTES}, not {minutes:g}")
    output = output or Path("tuned.safetensors")
    check_output(output, [bag], overwrite)
    flags = {"calibration_file": calibration, "pose_topic": pose}
    settings = options.settings_from(
        params_file, assignments, model=start_from, device=device, **flags
    )
    from depth_completion_ros import bags
    from depth_completion_ros.training.tuning import Tuning

    with options.interruptible(), ExitStack() as stack:
        recording = stack.enter_context(bags.open_recording(bag, settings.calibration_camera))
        roles = options.find_roles(recording, settings, image, camera_info, points)
        tuning = Tuning(
            recording,
            roles,
            settings,
            hold_out,
            lambda *stretch: stack.enter_context(closing(options.with_progress(*stretch))),
            options.log,
        )
        with _progress("Tuning", 1) as advance:
            steps = tuning.train(60 * minutes, workers, advance)
        outcome = tuning.judge(output)

    if as_json:
        figures = {"output": str(output) if outcome.kept else None, "steps": steps}
        tables.show_json({"format_version": 1, **figures, **asdict(outcome)})
    else:
        print(
            f"Took {steps} steps on {outcome.training_frames} frames. Held-out error on "
            f"{outcome.validation_frames} later frames, from {outcome.validation_start_s:g} s:"
        )
        tables.show_assessment([outcome.before, outcome.after])
    change = ", ".join(
        f"{name.upper()} {outcome.after[f'{name}_mm'] / outcome.before[f'{name}_mm'] - 1:+.1%}"
        for name in ("rmse", "mae")
    )
    if not outcome.kept:
        raise DepthCompletionError(
            f"the tuned model is no better ({change}), so it was not kept; "
            f"stay with {settings.model}, or try a longer and more varied recording"
        )
    options.note(f"{change}. Start the node with model:={output.resolve()}")


def _from_recipe(
    data: Path,
    output: Path,
    recipe: str,
    steps: int | None,
    start_from: str | None,
    device: str,
    workers: int,
    as_json: bool,
) -> None:
    from depth_completion_ros.training import processes, trainer
    from depth_completion_ros.training.recipe import load_recipe

    loaded = load_recipe(recipe, data, {"steps": steps} if steps else {})
    first = processes.is_first()
    with _progress("Training", loaded.steps, first) as advance:
        for report in trainer.train(loaded, output, start_from, device, workers, advance):
            text = ", ".join(f"{name} {value:.5g}" for name, value in report.items())
            print(json.dumps(report) if as_json else text, flush=True)
    if first:
        options.note(f"The best weights are in {output / trainer.BEST}")


@contextmanager
def _progress(title: str, total: float, shown: bool = True) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False, disable=not shown) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.update(task, completed=done)
