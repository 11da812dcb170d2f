"""For a user's own Python file: reward terms, potentials and kinds of start, each named by its function."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .utils.arrays import Array
from .utils.file_content import FileContent

Function = TypeVar("Function", bound=Callable[..., Any])
_ROLE = "aerograsp_role"


class PluginFault(ValueError):
    """Its message names the function."""


def term(function: Function) -> Function:
    """From a `Moment` to a value for each world, which is paid at every step."""
    return _marked(function, "term")


def potential(function: Function) -> Function:
    """As `term`, but its increase is paid, and a failure takes back what the episode had gained."""
    return _marked(function, "potential")


def start(function: Function) -> Function:
    """From 16 uniform draws for each world, from 0 to 1, to a `Pose`."""
    return _marked(function, "start")


@dataclass(frozen=True)
class Pose:
    """In the world's frame, for each world or for all. The aircraft is level and its fingers are open."""

    tool_offset: ArrayLike
    """From the grasp point to the tool point."""
    heading: ArrayLike = 0.0
    velocity: ArrayLike = 0.0


@dataclass(frozen=True)
class Plugin:
    name: str
    source: FileContent[bytes]


def functions(plugins: Sequence[Plugin], role: str) -> dict[str, Callable[..., Any]]:
    return {
        name: value
        for plugin in plugins
        for name, value in vars(_run(plugin)).items()
        if getattr(value, _ROLE, None) == role
    }


def call(what: str, function: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return function(argument)
    except (Exception, SystemExit) as error:
        raise PluginFault(f"{what} raised {error!r}") from error


def fitted(what: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    try:
        return np.broadcast_to(np.asarray(values, float), shape)
    except (TypeError, ValueError) as error:
        raise PluginFault(f"{what} must give numbers of the shape {shape}: {error}") from error


def _marked(function: Function, role: str) -> Function:
    setattr(function, _ROLE, role)
    return function


@cache
def _run(plugin: Plugin) -> ModuleType:
    module = ModuleType(f"aerograsp_plugin_{plugin.source}")
    sys.modules[module.__name__] = module  # where its dataclasses look for it
    exec(compile(plugin.source.content, plugin.name, "exec", dont_inherit=True), vars(module))
    return module
