"""The two depth cameras: their true optics, their faults, and the point clouds that they deliver."""

import math
from functools import partial

import numpy as np

from aerograsp.conf.compiled import kernel
from aerograsp.envs.objects.episode_objects import Objects
from aerograsp.envs.plugins import PluginError
from aerograsp.envs.sim.conditions import BLACKOUT_PERIOD_STEPS, EpisodeParameters
from aerograsp.envs.utils.arrays import Array, Worlds, into
from aerograsp.envs.utils.constants import CONTROL_PERIOD_S
from aerograsp.envs.utils.geometry import BOX, CAPSULE, CYLINDER, SPHERE
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import State, World

from .mask_noise import MaskNoise
from .ray_casting import Lenses, Scene, sample_pixels
from .rendering import render
from .triangles import joined_bvh

SLOTS = 64
_CALIBRATION_ERRORS = ("mount_error_m", "mount_error_deg", "focal_error")
_DEPTH_ERRORS = ("depth_noise_m", "depth_noise_per_m2", "points_lost")


def _rotations(vectors: Array) -> Array:
    """Convert rotation vectors to rotation matrices, by Rodrigues' formula."""
    angle = np.linalg.norm(vectors, axis=1)[:, None, None] / np.pi
    cross = np.cross(np.eye(3), vectors[:, None, :])
    return np.eye(3) + np.sinc(angle) * cross + 0.5 * np.sinc(angle / 2) ** 2 * (cross @ cross)


def _occluders(world: World) -> Array:
    """Return the geoms that can hide the object: the robot's, the tables', and any that the task adds."""
    model = world.model
    own = np.append(world.robot.geoms, world.tables.geoms)
    others = [*own, *world.object_geoms, *world.visual_geoms, model.geom("floor").id]
    occluders = np.append(own, np.setdiff1d(np.arange(model.ngeom), others))
    for geom in map(model.geom, occluders):
        if geom.type[0] not in (BOX, CAPSULE, CYLINDER, SPHERE):
            raise PluginError(
                f"the task adds the geom {geom.name or geom.id}, and the cameras can see only boxes,"
                " capsules, cylinders and spheres"
            )
    return occluders


class Camera:
    """A depth camera that looks along its own -z, with x to the right and y up, as MuJoCo's cameras do."""

    def __init__(
        self,
        name: str,
        world: World,
        objects: Objects,
        parameters: EpisodeParameters,
        rng: EpisodeRng,
        latency: int,
    ) -> None:
        self._world, self._objects, self._parameters = world, objects, parameters
        self._rng = rng
        # The cameras share their streams of random numbers, and take the draws in turn.
        self.draws = own = list(world.robot.optics).index(name), len(world.robot.optics)
        self._uniform, self._normal = partial(rng.uniform, stride=own), partial(rng.normal, stride=own)
        model, count = world.model, world.batch.nsim
        optics, self.target_body = world.robot.optics[name], model.body("object").id
        self._resolution = tuple(optics.resolution.tolist())
        self._name, self._focal, self._own_blind_m = name, optics.focal, optics.blind_m
        self.blind_m, self._dead = np.full(count, optics.blind_m), np.zeros(count, bool)
        self._mount, self._mount_frame = world.batch.camera(name).xpos, world.batch.camera(name).xmat
        self._shapes = world.variants.per_item("geom_type").copy(), world.variants.per_item("geom_size")
        self._shapes[0][:, world.visual_geoms] = BOX
        skins = world.variants.per_item("geom_dataid")[:, world.visual_geoms].max(axis=1, initial=-1)
        self._geoms = world.object_geoms, _occluders(world), world.visual_geoms, *joined_bvh(model, skins)
        self._mask = MaskNoise(parameters, rng, self._resolution, self.blind_m)

        self._position_error, self._rotation_error = np.zeros((count, 3)), np.tile(np.eye(3), (count, 1, 1))
        self._true_focal = np.tile(self._focal, (count, 1))
        self._calibrated = parameters.always_zero(_CALIBRATION_ERRORS)
        self._true_depth = parameters.always_zero(_DEPTH_ERRORS)
        # These ring buffers hold the latest frames, indexed by the step of capture modulo their length.
        self._points = np.zeros((count, latency + 1, SLOTS, 3), np.float32)
        self._depths = np.zeros((count, latency + 1, SLOTS), np.float32)
        self._captured_at = np.zeros((count, latency + 1), int)

    def reset(self, worlds: Array, state: State) -> None:
        self._mask.reset(worlds, state)
        self._points[worlds] = self._depths[worlds] = self._captured_at[worlds] = 0
        if self._name == "body":
            self.blind_m[worlds] = np.maximum(self._parameters["body_blind_m"][worlds], self._own_blind_m)
        if self._name in ("body", "wrist"):  # The two take opposite ends of one draw.
            draw = self._rng.uniform(worlds, Stream.DEAD_CAMERA, 1)[:, 0]
            share = self._parameters[f"dead_{self._name}_camera"][worlds]
            self._dead[worlds] = draw < share if self._name == "body" else draw >= 1 - share
        if self._calibrated:
            return
        errors = 2 * self._uniform(worlds, Stream.MOUNT, 7) - 1
        shift, angle, focal = (self._parameters[name][worlds, None] for name in _CALIBRATION_ERRORS)
        self._position_error[worlds] = shift * errors[:, :3]
        self._rotation_error[worlds] = _rotations(np.radians(angle) * errors[:, 3:6])
        self._true_focal[worlds] = self._focal * (1 + focal * errors[:, 6:])

    def sees(self, points: Array) -> Array:
        """Return whether each world's point is in the field of view, occluded or not."""
        mounted = into(self._mount_frame.reshape(-1, 3, 3), points - self._mount)
        right, up, back = into(self._rotation_error, mounted - self._position_error).T
        (focal_x, focal_y), (width, height) = self._true_focal.T, self._resolution
        offset = np.maximum(np.abs(right) * focal_x / width, np.abs(up) * focal_y / height)
        return np.maximum(2 * offset, self.blind_m) <= -back

    def read(self, worlds: Worlds, state: State) -> tuple[Array, Array, Array]:
        """Take a frame, and return the newest that has arrived: body-frame points, validity and quality."""
        rows, parameters = np.arange(len(self._position_error))[worlds], self._parameters
        step, capacity = self._rng.step[rows], self._captured_at.shape[1]
        lost = self.gives_no_frame(rows)
        current = step % capacity
        if lost.any():  # the frame before stays the newest
            for buffer in (self._points, self._depths, self._captured_at):
                buffer[rows[lost], current[lost]] = buffer[rows[lost], current[lost] - 1]
        self._captured_at[rows[~lost], current[~lost]] = step[~lost]
        self._capture(rows[~lost], current[~lost], state)

        arrived = (step - parameters["latency_steps"][rows].astype(int)) % capacity
        depths = self._depths[rows, arrived]
        age_s = (step - self._captured_at[rows, arrived]) * CONTROL_PERIOD_S
        return self._points[rows, arrived], depths > 0, _quality(depths, age_s)

    def gives_no_frame(self, worlds: Array) -> Array:
        """Return whether this step falls between two frames, or its frame is lost."""
        step, parameters = self._rng.step[worlds], self._parameters
        frames_per_step = parameters["camera_hz"][worlds] * CONTROL_PERIOD_S + 1e-9
        between = np.floor(step * frames_per_step) == np.floor((step - 1) * frames_per_step)
        lost = self._uniform(worlds, Stream.LOSS, 1)[:, 0] < parameters["frames_lost"][worlds]
        return between | lost | self._dead[worlds]

    def in_blackout(self, worlds: Array) -> Array:
        blackout_steps = np.round(self._parameters["blackout_s"][worlds] / CONTROL_PERIOD_S)
        if not blackout_steps.any():
            return np.zeros(len(worlds), bool)
        return self._rng.in_burst(worlds, Stream.BLACKOUT, blackout_steps, BLACKOUT_PERIOD_STEPS)

    def image(self) -> tuple[Array, Array]:
        """Return the first world's depth image through the nominal lens, and the object's mask in it."""
        first = np.array([0])
        lenses = Lenses(
            first, self._mount[first], self._mount_frame[first].reshape(1, 3, 3), self._focal[None]
        )
        depth, bodies = self._render(lenses)
        return depth, (bodies == self.target_body) & (depth >= self.blind_m[0])

    def true_image(self, world: int) -> tuple[Array, Array]:
        """Return a world's depth image through the true lens, and the root body that each pixel shows."""
        return self._render(self._true_lenses(np.array([world])))

    def _render(self, lenses: Lenses) -> tuple[Array, Array]:
        model = self._world.model
        depth, geoms = render(self._scene(), lenses, self._resolution, model.geom("floor").id)
        return depth, model.body_rootid[model.geom_bodyid].take(geoms)

    def _true_lenses(self, worlds: Array) -> Lenses:
        mount, mount_frame = self._mount[worlds], self._mount_frame[worlds].reshape(-1, 3, 3)
        eye = mount + np.einsum("nij,nj->ni", mount_frame, self._position_error[worlds])
        return Lenses(worlds, eye, mount_frame @ self._rotation_error[worlds], self._true_focal[worlds])

    def pixels_of(self, points: Array, state: State) -> Array:
        """Return the column and the row in `image` of each of the first world's body-frame points."""
        in_world = points @ state.base_frame[0].T + state.base[0]
        right, up, back = ((in_world - self._mount[0]) @ self._mount_frame[0].reshape(3, 3)).T
        offsets = np.column_stack([right, -up]) * self._focal / np.maximum(-back, 1e-6)[:, None]
        return offsets + (np.array(self._resolution) - 1) / 2

    def _capture(self, worlds: Array, places: Array, state: State) -> None:
        """Put a new frame at each world's place in the ring buffers."""
        parameters, scene = self._parameters, self._scene()
        if (dark := self.in_blackout(worlds)).any():
            self._points[worlds[dark], places[dark]] = self._depths[worlds[dark], places[dark]] = 0
            worlds, places = worlds[~dark], places[~dark]

        lenses = self._true_lenses(worlds)
        draws = self._uniform(worlds, Stream.PIXELS, 1).ravel()
        holes_px = parameters["outline_holes_px"]
        pixels = sample_pixels(scene, lenses, self._resolution, self.blind_m, holes_px, draws, SLOTS)
        if not self._mask.disabled:
            self._mask.apply(scene, lenses, pixels, self._uniform(worlds, Stream.MASK, 3 * SLOTS + 1))

        depths = pixels[..., 2].copy()
        if not self._true_depth:
            floor, growth, points_lost = (parameters[name][worlds, None] for name in _DEPTH_ERRORS)
            kept = (depths > 0) & (self._uniform(worlds, Stream.LOSS, SLOTS + 1)[:, 1:] >= points_lost)
            depths += (floor + growth * depths**2) * self._normal(worlds, Stream.DEPTH, SLOTS)
            depths *= kept & (depths > 0)
        # Back-projection knows only the nominal mount and focal length.
        mount, mount_frame = self._mount[worlds], self._mount_frame[worlds].reshape(-1, 3, 3)
        base_frame = state.base_frame[worlds]
        to_body = (mount_frame / [*self._focal, -1]).transpose(0, 2, 1) @ base_frame
        origin = into(base_frame, mount - state.base[worlds])
        self._points[worlds, places] = _back_project(pixels, depths, to_body, origin)
        self._depths[worlds, places] = depths

    def _scene(self) -> Scene:
        centres, frames = (self._world.batch.bind(name) for name in ("geom_xpos", "geom_xmat"))
        (types, sizes), variants = self._shapes, self._objects.index
        return Scene(types, sizes, variants, centres, frames, *self._geoms)


@kernel()
def _back_project(pixels: Array, depths: Array, to_body: Array, origin: Array) -> Array:
    """Return the body-frame point of each pixel, or zeros where it has no depth."""
    points = np.zeros(pixels.shape, np.float32)
    for row in range(len(pixels)):
        for slot in range(SLOTS):
            right, up, depth = pixels[row, slot, 0], pixels[row, slot, 1], depths[row, slot]
            for i in range(3):
                ray = right * to_body[row, 0, i] + up * to_body[row, 1, i] + to_body[row, 2, i]
                points[row, slot, i] = depth * ray + origin[row, i] if depth > 0 else 0.0
    return points


@kernel(fastmath=True)
def _quality(depths: Array, age_s: Array) -> Array:
    """Return whether each frame has a point, its age, the fraction of slots filled and the depths' spread."""
    quality = np.zeros((len(depths), 4))
    for row in range(len(depths)):
        filled = total = squares = 0.0
        for slot in range(SLOTS):
            depth = np.float64(depths[row, slot])
            filled, total, squares = filled + (depth > 0), total + depth, squares + depth * depth
        if filled:
            spread = math.sqrt(max(squares / filled - (total / filled) ** 2, 0.0))
            quality[row] = 1.0, age_s[row], filled / SLOTS, spread
    return quality
