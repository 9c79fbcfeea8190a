"""ROS parameter files, read the same way for the launch file and for recordings."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from depth_completion_ros.errors import InputError
from depth_completion_ros.resources import config_dir
from depth_completion_ros.settings import PARAMETERS, Settings, similar_name

NODE_NAME = "depth_completion"
MAX_BYTES = 1_000_000
_SECTION = "ros__parameters"
_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides")


def load_settings(path: str | Path) -> Settings:
    """Return the settings in a ROS parameter file, or raise `InputError`."""
    values = _read(path)
    try:
        return Settings().updated({name: values[name] for name in values if not is_of_ros(name)})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def save_settings(path: Path, settings: Settings) -> None:
    """Write the settings that differ from their defaults as a ROS parameter file."""
    # ROS refuses a file with no parameter, and reads "02" as a number unless it is quoted.
    values = {"model": settings.model} | settings.changed()
    lines = [f"/**/{NODE_NAME}:", f"  {_SECTION}:"]
    for name, value in values.items():
        lines += [f"    # {PARAMETERS[name].description}"]
        lines += [f"    {name}: {json.dumps(value, ensure_ascii=False)}"]
    path.write_text("\n".join([*lines, ""]), encoding="utf-8")


def launch_settings(arguments: Mapping[str, str]) -> Settings:
    """Return the settings of a launch: its file or profile, and over that its own arguments."""
    path = arguments["params_file"]
    if path in ("lidar", "slam"):
        path = str(config_dir() / f"{path}.yaml")
    settings = load_settings(path) if path else Settings()
    return settings.updated({name: arguments[name] for name in PARAMETERS if name in arguments})


def is_of_ros(name: str) -> bool:
    """Whether a parameter is one that every node has."""
    return name.partition(".")[0] in _OF_ROS


def _read(path: str | Path) -> dict[str, Any]:
    """Return, as text, what a file gives this node by its name and under a wildcard."""
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"a parameter file has at most {MAX_BYTES:,} bytes")
        # Composing keeps repeated keys, which loading would silently overwrite.
        entries = list(_leaves(yaml.compose(content, yaml.BaseLoader), ()))
        return _ours(entries)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (yaml.YAMLError, InputError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def _ours(entries: list[tuple[tuple[str, ...], Any]]) -> dict[str, Any]:
    wildcard: dict[str, Any] = {}
    named: dict[str, Any] = {}
    for keys, value in entries:
        if _SECTION not in keys:
            raise InputError(
                f"'{'.'.join(keys)}' is not under '{_SECTION}'; the file must start with "
                f"'{NODE_NAME}:' and '  {_SECTION}:', and the parameters be indented below that"
            )
        at = keys.index(_SECTION)
        node, name = "/".join(keys[:at]).rpartition("/")[2], ".".join(keys[at + 1 :])
        values = {NODE_NAME: named, "**": wildcard, "*": wildcard}.get(node)
        if values is None or not name:
            continue
        if value is None:
            raise InputError(f'{name} has no value; write "" for empty text')
        if values.setdefault(name, value) != value:
            raise InputError(f"{name} is given twice, as {values[name]!r} and as {value!r}")
    if not (named or wildcard):
        raise InputError(f"there are no parameters for the node '{NODE_NAME}' or for '/**'")
    # A wildcard also speaks to other nodes, so only what resembles one of our names is ours.
    return {name: wildcard[name] for name in wildcard if similar_name(name)} | named


def _leaves(node: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _leaves(value, (*keys, str(key.value)))
    elif isinstance(node, yaml.SequenceNode):
        yield keys, [item.value for item in node.value]
    elif node is not None:
        yield keys, None if not node.style and node.value in ("", "~", "null") else node.value
