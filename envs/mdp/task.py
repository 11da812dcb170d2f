"""The interface of a task. Each task is a subclass in envs/tasks or in a plugin, and shares the rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import mujoco

from aerograsp.envs.objects.episode_objects import Objects
from aerograsp.envs.plugins import MODULE_PREFIX, Plugin, classes_in
from aerograsp.envs.sim.initial_state import InitialState
from aerograsp.envs.utils.arrays import Array
from aerograsp.envs.utils.rng import EpisodeRng
from aerograsp.envs.world import State, World

from .grasp import Grasp
from .guidance import Guidance, LiftTarget, Waypoint
from .observation_term import ObservationTerm

TASKS: dict[str, type["Task"]] = {}


class Task(ABC):
    """One instance serves a batch of worlds. A subclass that sets `name` can be chosen as `task=NAME`."""

    name: ClassVar[str]
    time_limit_steps: ClassVar[int]
    success_steps: ClassVar[int]
    """How many steps in a row must meet the criterion."""
    lift_target: ClassVar[LiftTarget]
    observations: ClassVar[tuple[ObservationTerm, ...]] = ()
    reward_terms: ClassVar[tuple[Callable[[Any], Array], ...]] = ()
    """These are functions of a `Moment`, like those in envs/terms.py. A recipe weights them by name."""
    potentials: ClassVar[tuple[Callable[[Any], Array], ...]] = ()
    own_failures: ClassVar[tuple[str, ...]] = ()
    """The names of the task's own terminations, which `failures` reports."""
    has_carrying_starts: ClassVar[bool] = False
    sets_object_down: ClassVar[bool] = False
    """A task that sets the object down needs a grasp model that can reopen, and objects that do not roll."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls) and not cls.__module__.startswith(MODULE_PREFIX):
            TASKS[cls.name] = cls

    def __init__(self, world: World, objects: Objects, rng: EpisodeRng) -> None:
        self.world, self.objects, self.rng = world, objects, rng
        self.episode_columns: dict[str, Array] = {}
        """Integer arrays with a value for each world. The episode table reads them as an episode ends."""

    @staticmethod  # noqa: B027
    def extend_scene(spec: mujoco.MjSpec) -> None:
        """Add the task's own bodies to the scene before it is compiled."""

    def reset(self, worlds: Array, table_height: Array) -> None:  # noqa: B027
        """Begin an episode in these worlds. This is called before their initial state is drawn."""

    def adjust_start(self, worlds: Array, initial: InitialState) -> None:  # noqa: B027
        """Change the drawn initial state in place. Its arrays have a row for each of `worlds`."""

    def begin(self, worlds: Array, initial: InitialState) -> None:  # noqa: B027
        """Set the state of the task's own bodies. This is called once MuJoCo has reset these worlds."""

    def carrying_position(self, worlds: Array, picked_up_at: Array, progress: Array) -> Array:
        """Return the object's x and y in a `carrying` start. `progress` is uniform from 0 to 1."""
        return picked_up_at

    @abstractmethod
    def waypoint(self, state: State, grasp: Grasp) -> Waypoint:
        """Return where the teacher should go next, and whether the gripper should let go."""

    @abstractmethod
    def meets_criterion(self, state: State, grasp: Grasp, guidance: Guidance) -> Array:
        """Return whether each world meets the criterion of success. This is called once a step."""

    def failures(self, state: State, grasp: Grasp) -> dict[str, Array]:
        """Return a mask of the worlds for each failure, by a name in `own_failures` or TERMINATIONS."""
        return {}


def plugin_tasks(plugins: Sequence[Plugin]) -> list[type[Task]]:
    return [each for each in classes_in(plugins) if issubclass(each, Task) and "name" in vars(each)]


def tasks_with(plugins: Sequence[Plugin]) -> dict[str, type[Task]]:
    """Return the built-in tasks and those of the plugins, by name."""
    return TASKS | {task.name: task for task in plugin_tasks(plugins)}
