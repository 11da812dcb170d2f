"""Plugins are a user's Python files. They define reward terms, starts, observation terms and tasks."""

import linecache
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import decode_source
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .utils.arrays import Array
from .utils.file_content import FileContent

Function = TypeVar("Function", bound=Callable[..., Any])
MODULE_PREFIX = "aerograsp_plugin_"
_ROLE = "aerograsp_role"


class PluginError(ValueError):
    """A plugin's function raised or returned a bad value. The message names the function."""


def term(function: Function) -> Function:
    """Mark a reward term, which maps a `Moment` to a value for each world and is added at every step."""
    return _mark(function, "term")


def potential(function: Function) -> Function:
    """Mark a potential.

    It is like a term, but the reward is its increase, and a failure cancels the episode's gain.
    """
    return _mark(function, "potential")


def start(function: Function) -> Function:
    """Mark a kind of start, which maps 16 uniform draws from 0 to 1 for each world to a `Pose`."""
    return _mark(function, "start")


@dataclass(frozen=True)
class Pose:
    """An initial pose in the world frame, for each world or for all.

    The aircraft is level and its fingers are open.
    """

    tool_offset: ArrayLike
    """The vector from the grasp point to the tool point."""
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
        for name, value in vars(_load_module(plugin)).items()
        if getattr(value, _ROLE, None) == role
    }


def values_in(plugins: Sequence[Plugin]) -> list[Any]:
    """Run the plugins, and return what they define or import at their top level."""
    return [value for plugin in plugins for value in vars(_load_module(plugin)).values()]


def classes_in(plugins: Sequence[Plugin]) -> list[type]:
    """Return the classes that the plugins define themselves."""
    classes = [value for value in values_in(plugins) if isinstance(value, type)]
    return [each for each in dict.fromkeys(classes) if each.__module__.startswith(MODULE_PREFIX)]


def call(label: str, function: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return function(argument)
    except (Exception, SystemExit) as error:
        raise PluginError(f"{label} raised {error!r}") from error


def broadcast_result(label: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    try:
        return np.broadcast_to(np.asarray(values, float), shape)
    except (TypeError, ValueError) as error:
        raise PluginError(f"{label} must give numbers of the shape {shape}: {error}") from error


def _mark(function: Function, role: str) -> Function:
    setattr(function, _ROLE, role)
    return function


@cache
def _load_module(plugin: Plugin) -> ModuleType:
    module = ModuleType(f"{MODULE_PREFIX}{plugin.source}")
    sys.modules[module.__name__] = module  # dataclasses look their module up there
    # The source may have come from another machine, so a debugger or a traceback must not look for its file.
    lines = decode_source(plugin.source.content).splitlines(keepends=True)
    linecache.cache[plugin.name] = (len(plugin.source.content), None, lines, plugin.name)
    exec(compile(plugin.source.content, plugin.name, "exec", dont_inherit=True), vars(module))
    return module
