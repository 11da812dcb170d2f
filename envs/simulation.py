"""The simulation of a task in a batch of worlds. `Simulation.step` shows one whole env step."""

from collections.abc import Collection, Hashable
from copy import copy
from dataclasses import replace

import numpy as np
from cachetools import LRUCache, cached

from .config import EnvConfig
from .flight.air import Air
from .flight.px4_loop import MAX_TIMESTEP_S
from .mdp.actions import CLOSE_BELOW, GRIPPER, FlightController, hover_action_of
from .mdp.clutter import among_clutter
from .mdp.episode_log import EpisodeLog
from .mdp.forced_failures import ForcedFailures
from .mdp.grasp import GRASP_MODELS
from .mdp.guidance import Guidance, Waypoint, guide, integrate_error
from .mdp.observation_term import ObservationContext
from .mdp.observations import Observation, compute_observation, observation_terms
from .mdp.resets import START_KINDS, draw_initial_state
from .mdp.rewards import Reward
from .mdp.task import Task
from .mdp.terminations import SUCCESS, Terminations
from .objects.episode_objects import Objects
from .sensors.cameras import Camera
from .sensors.odometry import Odometry
from .sensors.state_estimator import StateEstimator
from .sim.conditions import EpisodeParameters
from .sim.object_model import ObjectModel
from .sim.scene import build_scene
from .sim.variants import Variants, compile_variants
from .tasks import tasks_with
from .terms import Moment
from .utils.arrays import EVERY_WORLD, Array, Worlds
from .utils.rng import EpisodeRng
from .world import State, World


def _timestep_s(config: EnvConfig) -> float:
    timestep_s = config.timestep_s or GRASP_MODELS[config.grasp].timestep_s
    return min(timestep_s, MAX_TIMESTEP_S) if config.uses_px4 else timestep_s


def _task_type(config: EnvConfig) -> type[Task]:
    task = tasks_with(config.plugins)[config.task]
    return among_clutter(task) if config.clutter else task


def _scene_key(config: EnvConfig) -> Hashable:
    return (
        _task_type(config),
        config.grasp,
        _timestep_s(config),
        repr(config.object),
        repr(config.robot),
    )


@cached(LRUCache(maxsize=4), key=_scene_key)
def _compiled_scene(config: EnvConfig) -> tuple[list[ObjectModel], Variants]:
    """Return the objects and a model for each. They are cached, since hundreds take seconds to compile."""
    grasp_model, items = GRASP_MODELS[config.grasp], config.object.items()
    scene = build_scene(items, _timestep_s(config), config.robot)
    _task_type(config).extend_scene(scene)
    grasp_model.prepare(scene)
    return items, compile_variants(scene, items)


class Simulation:
    def __init__(
        self, config: EnvConfig, worlds: int, threads: int = 1, keys: Collection[str] | None = None
    ) -> None:
        """If `keys` is given, the observations have only those keys, which saves the cost of the others."""
        self.config = config
        task_type, grasp_model = _task_type(config), GRASP_MODELS[config.grasp]
        items, variants = _compiled_scene(config)
        variants = replace(variants, model=copy(variants.model))  # a user may change their env's model
        self.world = world = World(variants, worlds, threads)
        self.rng = rng = EpisodeRng(worlds)
        self.objects = objects = Objects(items, config.yaws_deg, rng)
        self.parameters = parameters = EpisodeParameters(config.conditions, rng)
        self.task = task = task_type(world, objects, rng)
        latency = max(condition.latency_steps[1] for condition, _ in config.conditions)
        self.estimator = StateEstimator(parameters, rng)
        self.odometry = Odometry(self.estimator, worlds) if config.position_input == "displacement" else None
        self.controller = FlightController(config, world, parameters, rng, self.estimator)
        self.air = Air(world, parameters, rng)
        self.grasp = grasp_model(world, objects, config.rules)
        self.forced_failures = ForcedFailures(world, parameters, rng)
        self.cameras = {
            name: Camera(name, world, objects, parameters, rng, latency) for name in world.robot.optics
        }
        if config.cameras:  # the batch fills only what has been bound before it steps
            world.batch.bind("geom_xpos")
            world.batch.bind("geom_xmat")
        self.terminations = Terminations(rng, objects, config.rules, task)
        self.reward = Reward(config.reward, worlds, task, config.plugins)
        labels = {"start": (*START_KINDS, *config.starts.own), "end": self.terminations.names}
        self.log = EpisodeLog(
            rng, self.reward.names, task.episode_columns, {**labels, "object": [item.name for item in items]}
        )
        self.previous_action = np.zeros((worlds, len(world.robot.action_names)))
        self._integrated_error = np.zeros((worlds, 3))
        self._observation_terms = {
            key: terms for key, terms in observation_terms(config).items() if keys is None or key in keys
        }
        self.now: Moment
        self.rewards = np.zeros((len(self.reward.names), worlds))
        """The last step's weighted reward terms, with one row for each of `reward.names`."""

    def reset(self, worlds: Array, episodes: Array) -> None:
        config, robot = self.config, self.world.robot
        self.rng.episode[worlds], self.rng.step[worlds] = episodes, 0
        self.parameters.reset(worlds)
        self.objects.reset(worlds)
        self.world.set_objects(worlds, self.objects.index[worlds])
        self.task.reset(worlds, self.parameters["table_height_m"][worlds])
        initial = draw_initial_state(
            worlds, self.rng, config, robot, self.objects, self.task, self.parameters
        )
        self.forced_failures.reset(worlds, initial)
        self.world.place(worlds, initial)
        self.task.begin(worlds, initial)
        self.world.forward(worlds)
        state = self.world.state()
        self.controller.reset(worlds, initial, state)
        self.grasp.reset(worlds, initial, state)
        self.estimator.reset(worlds)
        if self.odometry:
            self.odometry.reset(worlds, state, initial.lifted_m)
        for camera in self.cameras.values():
            camera.reset(worlds, state)
        self.terminations.reset(worlds, initial, state)
        self.log.reset(worlds, initial, state, self.objects.index[worlds])
        self._integrated_error[worlds] = 0
        # Use the nominal hover action, since the true one would leak the thrust-to-weight ratio.
        self.previous_action[worlds] = hover_action_of(robot)
        self.previous_action[worlds[initial.holding], GRIPPER] = -1
        no_change, false = np.zeros_like(self.previous_action), np.zeros_like(state.diverged)
        guidance, met = self._guide(state), self.terminations.criterion_met
        self.now = Moment(state, self.grasp, guidance, robot, false, no_change, met, false)
        self.reward.reset(worlds, self.now)

    def step(self, action: Array) -> tuple[Array, Array]:
        """Return each world's reward, and its index into `terminations.names` or RUNNING."""
        action = action.clip(-1, 1)
        if np.isnan(action).any():
            self.world.mark_diverged(np.isnan(action.sum(axis=1)))
            action = np.nan_to_num(action)
        self.forced_failures.apply(action, self.now.state, self.grasp)
        self.grasp.command(self.controller.command(action))
        self.air.apply(self.now.state)
        self.controller.step(self.now.state)
        self.rng.step += 1

        state, robot = self.world.state(), self.world.robot
        self.grasp.update(state, self._in_view(state))
        guidance = self._guide(state)
        termination = self.terminations.compute(state, self.grasp, guidance)
        close, change = action[:, GRIPPER] < CLOSE_BELOW, action - self.previous_action
        met, failed = self.terminations.criterion_met, termination < SUCCESS
        self.now = Moment(state, self.grasp, guidance, robot, close, change, met, failed)
        self.rewards = rewards = self.reward.compute(self.now)

        self.previous_action[:] = action
        # The gripper command is binarised, so that teacher and student observe it alike.
        self.previous_action[:, GRIPPER] = np.where(close, -1, 1)
        integrate_error(guidance)
        self.estimator.drift()
        if self.odometry:
            self.odometry.update(state, close)
        self.log.record(self.now, rewards)
        return rewards.sum(axis=0), termination

    def observe(self, worlds: Worlds = EVERY_WORLD) -> Observation:
        return compute_observation(
            self._observation_terms, ObservationContext(self, worlds, self.now.guidance)
        )

    def observe_without_turn(self) -> Observation:
        """Return the teacher-only terms as they would be if the object could be grasped from any side."""
        guidance = self.now.guidance
        straight = self._guide_along(self.now.state, guidance.waypoint, np.zeros_like(guidance.turn))
        # The sideways part of the integral would leak the turn.
        straight = replace(straight, integrated_error=straight.integrated_error * [1, 0, 1])
        privileged = {
            key: terms for key, terms in self._observation_terms.items() if terms[0].visible_to == "teacher"
        }
        return compute_observation(privileged, ObservationContext(self, EVERY_WORLD, straight))

    def labels(self) -> dict[str, Array]:
        """Return the privileged values that supervise a student in the present state. It never reads them."""
        return {
            "episode_step": self.rng.step,
            "acquired": self.grasp.acquired,
            "committed": self.grasp.committed,
            "held_before_contact": self.grasp.held_before_contact(self.now.state),
            "release_due": self.now.guidance.waypoint.release_due,
            "target_error": self.now.guidance.error.astype(np.float32),
            "velocity_bias": self.estimator.velocity_bias.astype(np.float32),
        }

    def _guide(self, state: State) -> Guidance:
        turn = self.objects.turn_to_go(state.object_frame, state.tool_frame)
        return self._guide_along(state, self.task.waypoint(state, self.grasp), turn)

    def _guide_along(self, state: State, waypoint: Waypoint, turn: Array) -> Guidance:
        robot, target = self.world.robot, self.task.lift_target.raised_by(self.config.rules.extra_lift_m)
        return guide(state, self.grasp, robot, turn, target, waypoint, self._integrated_error)

    def _in_view(self, state: State) -> Array:
        return np.logical_or.reduce([camera.sees(state.object) for camera in self.cameras.values()])
