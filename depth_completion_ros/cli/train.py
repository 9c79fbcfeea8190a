"""`depth-completion train`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from depth_completion_ros.cli.options import AsJson, note


def train(
    data: Annotated[Path, typer.Argument(help="The folder that holds the recipe's frame folders.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")],
    recipe: Annotated[str, typer.Option(help="A shipped recipe's name, or a file.")] = "realtime",
    start_from: Annotated[
        str | None, typer.Option(help="Begin with this model's weights, not random ones.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="In place of the recipe's.")] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    workers: Annotated[int, typer.Option(min=0, help="Processes that make batches.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Train a network. Run the same command again to resume."""
    from rich.console import Console
    from rich.progress import Progress

    from depth_completion_ros.settings import Settings
    from depth_completion_ros.training import trainer
    from depth_completion_ros.training.recipe import load_recipe

    loaded = load_recipe(recipe, data, {"steps": steps} if steps else {})
    device = Settings(device=device).device
    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("Training", total=loaded.steps)
        for report in trainer.train(
            loaded, output, start_from, device, workers, lambda n: bar.update(task, completed=n)
        ):
            text = ", ".join(f"{name} {value:.5g}" for name, value in report.items())
            print(json.dumps(report) if as_json else text, flush=True)
    note(f"The best weights are in {output / trainer.BEST}")
