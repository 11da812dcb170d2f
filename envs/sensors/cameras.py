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
from .triangles import NO_BVH, mesh_bvh

SLOTS = 64
_CALIBRATION_ERRORS = ("mount_error_m", "mount_error_deg", "focal_error")


def _rotations(vectors: Array) -> Array:
    """Convert rotation vectors to rotation matrices, by Rodrigues' formula."""
    angle = np.linalg.norm(vectors, axis=1)[:, None, None] / np.pi
    cross = np.cross(np.eye(3), vectors[:, None, :])
    return np.eye(3) + np.sinc(angle) * cross + 0.5 * np.sinc(angle / 2) ** 2 * (cross @ cross)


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
        self._world, self._objects, self._parameters, self._rng = world, objects, parameters, rng
        self._index = CAMERA_NAMES.index(name)
        model, count = world.model, world.batch.nsim
        optics = world.robot.optics[name]
        self._resolution = tuple(optics.resolution.tolist())
        self._focal, self._blind_m = optics.focal, optics.blind_m
        self._mount, self._mount_frame = world.batch.camera(name).xpos, world.batch.camera(name).xmat
        self._shapes = world.variants.per_item("geom_type").copy(), world.variants.per_item("geom_size")
        self._shapes[0][:, world.visual_geoms] = BOX
        visual = world.visual_geoms
        targets = (visual, mesh_bvh(model, visual[0])) if len(visual) else (world.object_geoms, NO_BVH)
        self._scene = *targets, np.append(world.robot.geoms, world.tables.geoms)
        self._mask = MaskNoise(parameters, rng, self._resolution, self._blind_m)

        self._position_error, self._rotation_error = np.zeros((count, 3)), np.tile(np.eye(3), (count, 1, 1))
        self._true_focal = np.tile(self._focal, (count, 1))
        self._calibrated = parameters.always_zero(_CALIBRATION_ERRORS)
        # These ring buffers hold the latest frames, indexed by the step of capture modulo their length.
        self._points = np.zeros((count, latency + 1, SLOTS, 3), np.float32)
        self._depths = np.zeros((count, latency + 1, SLOTS), np.float32)
        self._captured_at = np.zeros((count, latency + 1), int)

    def reset(self, worlds: Array, state: State) -> None:
        self._mask.reset(worlds, state)
        self._points[worlds] = self._depths[worlds] = self._captured_at[worlds] = 0
        if self._calibrated:
            return
        errors = 2 * self._own_draws(self._rng.uniform(worlds, Stream.MOUNT, 7 * len(CAMERA_NAMES))) - 1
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
        return np.maximum(2 * offset, self._blind_m) <= -back

    def read(self, worlds: Worlds, state: State) -> tuple[Array, Array, Array]:
        """Take a frame, and return the newest that has arrived: body-frame points, validity and quality."""
        rows, step = np.arange(len(self._position_error))[worlds], self._rng.step[worlds]
        capacity = self._captured_at.shape[1]
        points, depths, lost = self._capture(worlds, state)
        frames_per_step = self._parameters["camera_hz"][worlds] * CONTROL_PERIOD_S + 1e-9
        lost |= np.floor(step * frames_per_step) == np.floor((step - 1) * frames_per_step)
        current, previous = step % capacity, (step - 1) % capacity
        for buffer, fresh in ((self._points, points), (self._depths, depths), (self._captured_at, step)):
            fresh = fresh.copy()
            fresh[lost] = buffer[rows[lost], previous[lost]]
            buffer[rows, current] = fresh

        arrived = (step - self._parameters["latency_steps"][worlds].astype(int)) % capacity
        points, depths = self._points[rows, arrived], self._depths[rows, arrived]
        valid = depths > 0
        filled = valid.sum(axis=1)
        mean = depths.sum(axis=1) / np.maximum(filled, 1)
        spread = np.sqrt((((depths - mean[:, None]) * valid) ** 2).sum(axis=1) / np.maximum(filled, 1))
        age = (step - self._captured_at[rows, arrived]) * CONTROL_PERIOD_S * (filled > 0)
        return points, valid, np.column_stack([filled > 0, age, filled / SLOTS, spread])

    def image(self) -> tuple[Array, Array]:
        """Return the first world's whole depth image, top row first, and the object's mask in it."""
        first, (width, height) = np.array([0]), self._resolution
        grid = np.meshgrid(np.arange(width) + (1 - width) / 2, (height - 1) / 2 - np.arange(height))
        lens = self._mount[first], self._mount_frame[first].reshape(1, 3, 3), self._focal[None]
        (targets, bvh, occluders), pixels = self._scene, np.dstack(grid).reshape(1, -1, 2)
        depth, unoccluded = (
            depths_at(self._geoms(first), targets, bvh, others, lens, pixels).reshape(height, width)
            for others in (occluders, occluders[:0])
        )
        return depth, (depth == unoccluded) & (depth >= self._blind_m) & np.isfinite(depth)

    def _capture(self, worlds: Worlds, state: State) -> tuple[Array, Array, Array]:
        rng, cameras = self._rng, len(CAMERA_NAMES)
        mount, mount_frame = self._mount[worlds], self._mount_frame[worlds].reshape(-1, 3, 3)
        eye = mount + np.einsum("nij,nj->ni", mount_frame, self._position_error[worlds])
        pixels = self._masked_pixels(
            worlds, (eye, mount_frame @ self._rotation_error[worlds], self._true_focal[worlds])
        )
        floor, growth, points_lost, frames_lost = (
            self._parameters[name][worlds, None]
            for name in ("depth_noise_m", "depth_noise_per_m2", "points_lost", "frames_lost")
        )
        depth = pixels[..., 2]
        losses = self._own_draws(rng.uniform(worlds, Stream.LOSS, (SLOTS + 1) * cameras))
        noise = (floor + growth * depth**2) * self._own_draws(
            rng.normal(worlds, Stream.DEPTH, SLOTS * cameras)
        )
        depth = np.maximum(depth + noise, 0) * ((depth > 0) & (losses[:, 1:] >= points_lost))
        blackout_steps = np.round(self._parameters["blackout_s"][worlds] / CONTROL_PERIOD_S)
        depth[rng.in_burst(worlds, Stream.BLACKOUT, blackout_steps, BLACKOUT_PERIOD_STEPS)] = 0

        # Back-projection knows only the nominal mount and focal length.
        pixels[..., 2] = 1
        base_frame = state.base_frame[worlds]
        to_body = (mount_frame / [*self._focal, -1]).transpose(0, 2, 1) @ base_frame
        points = (pixels * depth[..., None]) @ to_body + into(base_frame, mount - state.base[worlds])[:, None]
        return points * (depth > 0)[..., None], depth, losses[:, 0] < frames_lost[:, 0]

    def _masked_pixels(self, worlds: Worlds, lens: Lens) -> Array:
        rng, cameras = self._rng, len(CAMERA_NAMES)
        draws = self._own_draws(rng.uniform(worlds, Stream.PIXELS, cameras))[:, 0].copy()
        image = self._resolution, self._blind_m
        pixels = sample_pixels(self._geoms(worlds), *self._scene, lens, *image, draws, SLOTS)
        indices = np.arange(len(rng.step))[worlds]
        if (faulty := self._mask.faulty(indices)).any():
            indices, lens = indices[faulty], (lens[0][faulty], lens[1][faulty], lens[2][faulty])
            draws = self._own_draws(rng.uniform(indices, Stream.MASK, (3 * SLOTS + 1) * cameras))
            trace = partial(depths_at, self._geoms(indices), *self._scene, lens)
            pixels[faulty] = self._mask.apply(indices, pixels[faulty], lens, draws, trace)
        return pixels

    def _geoms(self, worlds: Worlds) -> tuple[Array, Array, Array, Array, Array]:
        centres, frames = (self._world.batch.bind(name)[worlds] for name in ("geom_xpos", "geom_xmat"))
        return *self._shapes, self._objects.index[worlds], centres, frames

    def _own_draws(self, draws: Array) -> Array:
        """Return this camera's columns of draws that were made for all cameras."""
        return draws[:, self._index :: len(CAMERA_NAMES)]
