"""The two depth cameras: their true optics, their faults, and the point clouds that they deliver."""

from functools import partial

import numpy as np

from aerograsp.envs.objects.episode_objects import Objects
from aerograsp.envs.sim.conditions import BLACKOUT_PERIOD_STEPS, EpisodeParameters
from aerograsp.envs.utils.arrays import Array, Worlds, into
from aerograsp.envs.utils.constants import CAMERA_NAMES, CONTROL_PERIOD_S
from aerograsp.envs.utils.geometry import BOX
from aerograsp.envs.utils.rng import EpisodeRng, Stream
from aerograsp.envs.world import State, World

from .mask_noise import Lens, MaskNoise
from .ray_casting import depths_at, sample_pixels
from .triangles import NO_TREE, tree_of

SLOTS = 64
_FLAWS = ("mount_error_m", "mount_error_deg", "focal_error")


def _rotations(vectors: Array) -> Array:
    """Rotation matrices from rotation vectors, by Rodrigues' formula."""
    angle = np.linalg.norm(vectors, axis=1)[:, None, None] / np.pi
    cross = np.cross(np.eye(3), vectors[:, None, :])
    return np.eye(3) + np.sinc(angle) * cross + 0.5 * np.sinc(angle / 2) ** 2 * (cross @ cross)


class Camera:
    """It looks along its own -z, with x to the right and y up, as MuJoCo's cameras do."""

    def __init__(
        self,
        name: str,
        world: World,
        objects: Objects,
        parameters: EpisodeParameters,
        rng: EpisodeRng,
        latency: int,
    ) -> None:
        self._world, self._objects, self._parameters, self._rng = world, objects, parameters, rng
        self._index = CAMERA_NAMES.index(name)
        model, count = world.model, world.batch.nsim
        optics = world.robot.optics[name]
        self._resolution, self._focal, self._blind_m = (
            tuple(optics.resolution.tolist()),
            optics.focal,
            optics.blind_m,
        )
        self._mount, self._mount_frame = world.batch.camera(name).xpos, world.batch.camera(name).xmat
        self._shapes = world.variants.every("geom_type").copy(), world.variants.every("geom_size")
        self._shapes[0][:, world.skin] = BOX
        targets = (
            (world.skin, tree_of(model, world.skin[0])) if len(world.skin) else (world.object_geoms, NO_TREE)
        )
        self._scene = *targets, np.append(world.robot.geoms, world.tables.geoms)
        self._mask = MaskNoise(parameters, rng, self._resolution, self._blind_m)

        self._shift, self._twist = np.zeros((count, 3)), np.tile(np.eye(3), (count, 1, 1))
        self._true_focal = np.tile(self._focal, (count, 1))
        self._flawless = parameters.always_zero(_FLAWS)
        # The latest frames, indexed by the step of capture modulo their number.
        self._points = np.zeros((count, latency + 1, SLOTS, 3), np.float32)
        self._depths = np.zeros((count, latency + 1, SLOTS), np.float32)
        self._taken_at = np.zeros((count, latency + 1), int)

    def reset(self, worlds: Array, state: State) -> None:
        self._mask.reset(worlds, state)
        self._points[worlds] = self._depths[worlds] = self._taken_at[worlds] = 0
        if self._flawless:
            return
        errors = 2 * self._mine(self._rng.uniform(worlds, Stream.MOUNT, 7 * len(CAMERA_NAMES))) - 1
        shift, twist, focal = (self._parameters[name][worlds, None] for name in _FLAWS)
        self._shift[worlds] = shift * errors[:, :3]
        self._twist[worlds] = _rotations(np.radians(twist) * errors[:, 3:6])
        self._true_focal[worlds] = self._focal * (1 + focal * errors[:, 6:])

    def sees(self, points: Array) -> Array:
        """Whether each world's point is in the field of view, occluded or not."""
        mounted = into(self._mount_frame.reshape(-1, 3, 3), points - self._mount)
        right, up, back = into(self._twist, mounted - self._shift).T
        (focal_x, focal_y), (width, height) = self._true_focal.T, self._resolution
        offset = np.maximum(np.abs(right) * focal_x / width, np.abs(up) * focal_y / height)
        return np.maximum(2 * offset, self._blind_m) <= -back

    def read(self, worlds: Worlds, state: State) -> tuple[Array, Array, Array]:
        """Take a frame, and return the newest that has arrived: body-frame points, validity and quality."""
        rows, step = np.arange(len(self._shift))[worlds], self._rng.step[worlds]
        kept = self._taken_at.shape[1]
        points, depths, lost = self._capture(worlds, state)
        frames_a_step = self._parameters["camera_hz"][worlds] * CONTROL_PERIOD_S + 1e-9
        lost |= np.floor(step * frames_a_step) == np.floor((step - 1) * frames_a_step)
        now, before = step % kept, (step - 1) % kept
        for store, fresh in ((self._points, points), (self._depths, depths), (self._taken_at, step)):
            fresh = fresh.copy()
            fresh[lost] = store[rows[lost], before[lost]]
            store[rows, now] = fresh

        arrived = (step - self._parameters["latency_steps"][worlds].astype(int)) % kept
        points, depths = self._points[rows, arrived], self._depths[rows, arrived]
        valid = depths > 0
        filled = valid.sum(axis=1)
        mean = depths.sum(axis=1) / np.maximum(filled, 1)
        spread = np.sqrt((((depths - mean[:, None]) * valid) ** 2).sum(axis=1) / np.maximum(filled, 1))
        age = (step - self._taken_at[rows, arrived]) * CONTROL_PERIOD_S * (filled > 0)
        return points, valid, np.column_stack([filled > 0, age, filled / SLOTS, spread])

    def image(self) -> tuple[Array, Array]:
        """The first world's whole depth image, top row first, and where the object shows in it."""
        first, (width, height) = np.array([0]), self._resolution
        grid = np.meshgrid(np.arange(width) + (1 - width) / 2, (height - 1) / 2 - np.arange(height))
        lens = self._mount[first], self._mount_frame[first].reshape(1, 3, 3), self._focal[None]
        (targets, skin, occluders), pixels = self._scene, np.dstack(grid).reshape(1, -1, 2)
        depth, alone = (
            depths_at(self._geoms(first), targets, skin, others, lens, pixels).reshape(height, width)
            for others in (occluders, occluders[:0])
        )
        return depth, (depth == alone) & (depth >= self._blind_m) & np.isfinite(depth)

    def _capture(self, worlds: Worlds, state: State) -> tuple[Array, Array, Array]:
        rng, cameras = self._rng, len(CAMERA_NAMES)
        mount, mount_frame = self._mount[worlds], self._mount_frame[worlds].reshape(-1, 3, 3)
        eye = mount + np.einsum("nij,nj->ni", mount_frame, self._shift[worlds])
        pixels = self._masked_pixels(
            worlds, (eye, mount_frame @ self._twist[worlds], self._true_focal[worlds])
        )
        floor, growth, points_lost, frames_lost = (
            self._parameters[name][worlds, None]
            for name in ("depth_noise_m", "depth_noise_per_m2", "points_lost", "frames_lost")
        )
        depth = pixels[..., 2]
        losses = self._mine(rng.uniform(worlds, Stream.LOSS, (SLOTS + 1) * cameras))
        noise = (floor + growth * depth**2) * self._mine(rng.normal(worlds, Stream.DEPTH, SLOTS * cameras))
        depth = np.maximum(depth + noise, 0) * ((depth > 0) & (losses[:, 1:] >= points_lost))
        dark_steps = np.round(self._parameters["blackout_s"][worlds] / CONTROL_PERIOD_S)
        depth[rng.spell(worlds, Stream.BLACKOUT, dark_steps, BLACKOUT_PERIOD_STEPS)] = 0

        # Back-projection knows only the nominal mount and focal length.
        pixels[..., 2] = 1
        base_frame = state.base_frame[worlds]
        to_body = (mount_frame / [*self._focal, -1]).transpose(0, 2, 1) @ base_frame
        points = (pixels * depth[..., None]) @ to_body + into(base_frame, mount - state.base[worlds])[:, None]
        return points * (depth > 0)[..., None], depth, losses[:, 0] < frames_lost[:, 0]

    def _masked_pixels(self, worlds: Worlds, lens: Lens) -> Array:
        rng, cameras = self._rng, len(CAMERA_NAMES)
        draws = self._mine(rng.uniform(worlds, Stream.PIXELS, cameras))[:, 0].copy()
        image = self._resolution, self._blind_m
        pixels = sample_pixels(self._geoms(worlds), *self._scene, lens, *image, draws, SLOTS)
        numbers = np.arange(len(rng.step))[worlds]
        if (faulty := self._mask.faulty(numbers)).any():
            numbers, lens = numbers[faulty], (lens[0][faulty], lens[1][faulty], lens[2][faulty])
            draws = self._mine(rng.uniform(numbers, Stream.MASK, (3 * SLOTS + 1) * cameras))
            trace = partial(depths_at, self._geoms(numbers), *self._scene, lens)
            pixels[faulty] = self._mask.apply(numbers, pixels[faulty], lens, draws, trace)
        return pixels

    def _geoms(self, worlds: Worlds) -> tuple[Array, Array, Array, Array, Array]:
        centres, frames = (self._world.batch.bind(name)[worlds] for name in ("geom_xpos", "geom_xmat"))
        return *self._shapes, self._objects.index[worlds], centres, frames

    def _mine(self, draws: Array) -> Array:
        """This camera's part of draws made for all of them."""
        return draws[:, self._index :: len(CAMERA_NAMES)]
