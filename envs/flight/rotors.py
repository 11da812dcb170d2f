"""The rotors turn throttles into thrust. No rate loop knows their strength, curve or lag."""

import numpy as np

from aerograsp.conf.compiled import kernel
from aerograsp.envs.sim.conditions import EpisodeParameters
from aerograsp.envs.utils.arrays import EVERY_WORLD, Array, Worlds, retention
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S, NOMINAL_THRUST_TO_WEIGHT
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import State, World

_VARYING = ("battery_sag_per_s", "ground_effect")
_UNTRIMMED = ("rotor_strength_error", "thrust_curve", "centre_of_mass_error_m", "ground_effect")
_TRIM_ITERATIONS = 3


class Rotors:
    def __init__(self, world: World, parameters: EpisodeParameters, rng: EpisodeRng) -> None:
        self._world, self._parameters, self._rng = world, parameters, rng
        robot, count = world.robot, world.batch.nsim
        self.have_lag = not parameters.always_zero(["rotor_lag_s"])
        self._vary, self._need_trim = (not parameters.always_zero(names) for names in (_VARYING, _UNTRIMMED))
        self._share = robot.hover_control * (robot.thrust_to_weight / NOMINAL_THRUST_TO_WEIGHT)
        self._first_limit, self._limit, self._output = np.zeros((3, count, len(robot.mixer)))
        self._retention, self._centre_offset = np.zeros(count), np.zeros((count, 3))

    def reset(self, worlds: Array, demand: Array, state: State) -> Array:
        """Settle the rotors in a hover.

        `demand` is the thrust and the three torques that would hold it if the rotors were ideal. The result
        is the demand that holds it with these rotors.
        """
        parameters, robot = self._parameters, self._world.robot
        self._retention[worlds] = retention(parameters["rotor_lag_s"][worlds], self._world.model.opt.timestep)
        ideal_limit = parameters["thrust_to_weight"][worlds, None] * self._share
        self._first_limit[worlds] = self._limit[worlds] = ideal_limit
        if self._need_trim:
            errors = 2 * self._rng.uniform(worlds, Stream.ROTORS, 3 + len(robot.mixer)) - 1
            self._first_limit[worlds] *= 1 + parameters["rotor_strength_error"][worlds, None] * errors[:, 3:]
            self._move_centre_of_mass(
                worlds, parameters["centre_of_mass_error_m"][worlds, None] * errors[:, :3]
            )
            self._limit[worlds] = self._present_limit(worlds, state)
            demand = self._trimmed(worlds, demand, demand * ideal_limit / robot.rotor_limit)
        throttles = (demand @ robot.throttle_mixer.T).clip(0, 1)
        self._output[worlds] = _curve.py_func(throttles, parameters["thrust_curve"][worlds, None])
        return demand

    def update_strength(self, state: State) -> None:
        """Apply the battery's sag and the ground effect, for one policy step."""
        if self._vary:
            self._limit = self._present_limit(EVERY_WORLD, state)

    def drive(self, throttles: Array) -> None:
        """Set the rotors' controls for one physics step, or for a policy step if they have no lag."""
        _follow(self._output, throttles, self._parameters["thrust_curve"], self._retention)
        self._world.ctrl[:, self._world.robot.rotor_controls] = self._output * self._limit

    def _present_limit(self, worlds: Worlds, state: State) -> Array:
        parameters, robot = self._parameters, self._world.robot
        hubs = state.base[worlds, None] + robot.rotor_hubs @ state.base_frame[worlds].transpose(0, 2, 1)
        height = np.maximum(self._world.tables.height_above_surface(worlds, hubs), robot.rotor_radius_m)
        ground = 1 - parameters["ground_effect"][worlds, None] * (robot.rotor_radius_m / (4 * height)) ** 2
        sag = parameters["battery_sag_per_s"][worlds] * self._rng.step[worlds] * CONTROL_PERIOD_S
        return self._first_limit[worlds] * np.maximum(1 - sag, 0)[:, None] / ground

    def _move_centre_of_mass(self, worlds: Array, offset: Array) -> None:
        """Move every line of thrust the other way, which gives the same torque about the centre of mass.

        MuJoCo keeps a body's collision boxes in the frame of that centre, so the centre itself stays.
        """
        if self._parameters.always_zero(["centre_of_mass_error_m"]):
            return
        robot, self._centre_offset[worlds] = self._world.robot, offset
        torques = np.einsum("rij,nri->nrj", robot.rotor_frames, np.cross(robot.rotor_forces, offset[:, None]))
        torques += self._world.model.actuator_gear[robot.rotor_controls, 3:]
        self._world.batch.expand("actuator_gear")[worlds[:, None], robot.rotor_controls, 3:] = torques

    def _trimmed(self, worlds: Array, demand: Array, wrench: Array) -> Array:
        """Find the demand that gives this true thrust and these true torques, by Newton's method."""
        robot, curve = self._world.robot, self._parameters["thrust_curve"][worlds, None]
        effects = np.tile(robot.rotor_effects, (len(worlds), 1, 1))
        effects[:, 1:] += np.cross(robot.rotor_forces, self._centre_offset[worlds, None]).transpose(0, 2, 1)
        effects *= self._limit[worlds, None]
        for _ in range(_TRIM_ITERATIONS):
            throttles = demand @ robot.throttle_mixer.T
            excess = effects @ _curve.py_func(throttles, curve)[..., None] - wrench[..., None]
            slopes = np.maximum(1 - curve + 2 * curve * throttles, 0.1)
            demand = (
                demand - np.linalg.solve(effects * slopes[:, None] @ robot.throttle_mixer, excess)[..., 0]
            )
        return demand


@kernel(inline="always")
def _curve(throttle: float, curve: float) -> float:
    """Return the fraction of a rotor's full thrust. `curve` is 0 if it is linear, and 1 if quadratic."""
    return (1 - curve) * throttle + curve * throttle * throttle


@kernel()
def _follow(outputs: Array, throttles: Array, curves: Array, retained: Array) -> None:
    for world, kept in enumerate(retained):
        for rotor in range(outputs.shape[1]):
            target = _curve(throttles[world, rotor], curves[world])
            outputs[world, rotor] = kept * outputs[world, rotor] + (1 - kept) * target
