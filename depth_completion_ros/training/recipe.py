"""A training recipe: the YAML file that says what to train, on what, and for how long."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from depth_completion_ros.errors import InputError
from depth_completion_ros.networks.checkpoint import NETWORKS
from depth_completion_ros.networks.features import STRIDE
from depth_completion_ros.resources import config_dir
from depth_completion_ros.training.datasets import Dataset, open_dataset


@dataclass(frozen=True)
class Source:
    """A data set under the data folder, or the procedural `rooms` or `streets`."""

    name: str
    share: float
    outdoor: bool = False
    plain: float = 0.0
    """The share of its crops that are easy to learn from; see `Batches.plain`."""
    leave_out: tuple[str, ...] = ()
    """Frames whose names start so are not used."""
    hold_out: int = 0
    """The last so many frames are for validation. Neighbours share a scene, hence a block."""
    validate: tuple[str, ...] = ()
    """The patterns to score those frames at, such as `random:500`."""

    def split(self, names: list[str]) -> tuple[list[str], list[str]]:
        """The names to train on, and those held out."""
        names = [name for name in names if not name.startswith(tuple(self.leave_out))]
        if not 0 <= self.hold_out < len(names):
            raise InputError(f"{self.name} has {len(names)} frames; hold_out is {self.hold_out}")
        return names[: len(names) - self.hold_out], names[len(names) - self.hold_out :]


@dataclass(frozen=True)
class Recipe:
    """The fields are the file's keys, apart from `data`."""

    data: Path
    sources: tuple[Source, ...]
    steps: int
    batch: int = 48
    echo: int = 1
    """Steps that each batch serves, for a GPU that is faster than its loaders."""
    crop: tuple[int, int] = (224, 288)
    learning_rate: float = 0.003
    weight_decay: float = 0.05
    paste: float = 0.2
    """The share of indoor crops that get another frame's foreground."""
    seed: int = 0
    validate_every: int = 2000
    architecture: dict[str, Any] = field(default_factory=dict)
    network: str = ""
    """A key of `NETWORKS`; by default that of the starting weights, or else `realtime`."""
    options: dict[str, Any] = field(default_factory=dict)
    """For the network's own `Task`."""
    optimiser: str = "muon"
    tune: tuple[str, ...] = ()
    """If any, only the parameters whose names start so are trained."""
    mixed_precision: bool | None = None
    """bfloat16 where it is safe; by default, on a GPU that has it."""

    def open(self, source: Source) -> Dataset:
        """The frames of a source that is not generated."""
        return open_dataset(self.data / source.name)


def load_recipe(recipe: str, data: Path, overrides: dict[str, Any]) -> Recipe:
    """Read the shipped recipe of that name, or else the file at that path."""
    shipped = {path.stem: path for path in (config_dir() / "training").glob("*.yaml")}
    path = shipped.get(recipe, Path(recipe))
    if not path.is_file():
        raise InputError(f"{recipe} is neither a file nor one of: {', '.join(sorted(shipped))}")
    try:
        fields = {**yaml.safe_load(path.read_bytes()), **overrides}
        fields["sources"] = tuple(Source(**source) for source in fields["sources"])
        fields["crop"] = tuple(fields.get("crop", Recipe.crop))
        tune = fields.get("tune", ())
        fields["tune"] = (tune,) if isinstance(tune, str) else tuple(map(str, tune))
        for key in {"learning_rate", "weight_decay", "paste"} & fields.keys():
            fields[key] = float(fields[key])  # YAML takes 1e-3 for text
        loaded = Recipe(data, **fields)
        counts = loaded.steps, loaded.batch, loaded.echo, loaded.validate_every, *loaded.crop
        if not all(isinstance(count, int) and count > 0 for count in counts):
            raise ValueError(
                "steps, batch, echo, validate_every and crop must be whole and positive"
            )
        if len(loaded.crop) != 2 or any(side % STRIDE for side in loaded.crop):
            raise ValueError(f"crop must be [rows, columns], in multiples of {STRIDE}")
        if not loaded.sources or min(source.share for source in loaded.sources) <= 0:
            raise ValueError("it needs sources, each with a positive share")
        if loaded.network not in ("", *NETWORKS):
            raise ValueError(f"network must be one of {', '.join(NETWORKS)}")
        if loaded.optimiser not in ("muon", "muon-fan-in", "adamw"):
            raise ValueError("optimiser must be muon, muon-fan-in or adamw")
        if loaded.mixed_precision not in (None, True, False):
            raise ValueError("mixed_precision must be true or false")
        if not isinstance(loaded.seed, int) or not 0 <= loaded.seed < 2**32:
            raise ValueError("seed must be a whole number from 0 to 2^32 - 1")
        if not 0 < loaded.learning_rate < math.inf or not 0 <= loaded.weight_decay < math.inf:
            raise ValueError("learning_rate must be positive, and weight_decay not negative")
    except KeyError as error:
        raise InputError(f"the recipe {path} lacks {error}") from error
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise InputError(f"the recipe {path} is not valid: {error}") from error
    return loaded
