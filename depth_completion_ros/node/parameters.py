"""`Settings` as ROS parameters."""

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node

from depth_completion_ros.errors import InputError
from depth_completion_ros.parameter_file import is_of_ros
from depth_completion_ros.pipeline import Pipeline
from depth_completion_ros.settings import PARAMETERS, Parameter, Settings, similar_name


def declare(node: Node) -> Settings:
    """Declare every parameter on a node that has declared its overrides, and read them."""
    given = {}
    for name, override in node.get_parameters_by_prefix("").items():
        if is_of_ros(name):
            continue
        node.undeclare_parameter(name)
        if similar_name(name):
            given[name] = override.value
        else:  # perhaps another node's, under a wildcard
            node.get_logger().warning(f"there is no parameter {name!r}; it is ignored")
    settings = Settings().updated(given)
    for name, parameter in PARAMETERS.items():
        value = getattr(settings, parameter.attribute)
        value = list(value or [""]) if isinstance(value, tuple) else value  # [] has no ROS type
        node.declare_parameter(name, value, _describe(parameter), ignore_override=True)
    return settings


def follow(node: Node, pipeline: Pipeline) -> None:
    """Pass later changes on to the pipeline; a bad one is refused, and the old value stays."""

    def change(changes: list) -> SetParametersResult:
        values = {change.name: change.value for change in changes if change.name in PARAMETERS}
        try:
            pipeline.settings = pipeline.settings.updated(values)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(change)


def _describe(parameter: Parameter) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=parameter.description,
        additional_constraints=parameter.accepts,
        read_only=not parameter.live,
        dynamic_typing=True,  # so that 50 will do for 50.0, and true for "true"
    )
    if parameter.limits:
        low, high = map(type(parameter.default), parameter.limits)
        if isinstance(parameter.default, int):
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor
