"""The env, the encoder and the cameras, each on one thread."""

import time
from functools import partial
from itertools import product

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch

from aerograsp.envs.utils.constants import CAMERA_NAMES
from aerograsp.pipeline.training.rollout import policy_inputs

from .rollouts import in_flight, shipped
from .timing import in_turns, rate_of, rates

_WORLDS, _STEPS = 256, 100
_WIDTH, _HEIGHT = 424, 240


def env_vs_physics() -> tuple[float, float]:
    """Env steps a second. The bare batch repeats the env's own steps, binds nothing and makes one call."""
    rollout, actor = in_flight(_WORLDS)
    env, world = rollout.env, rollout.env.simulation.world
    bare = Batch(world.model, _WORLDS, nthread=1, persistent=True)
    episodes = np.full(_WORLDS, -1)
    robot = [slice(0, len(field[0]) - size) for field, size in ((bare.qpos, 7), (bare.qvel, 6))]
    ours = theirs = 0.0
    for step in range(-20, _STEPS):
        # Writing to a sleeping object would wake it, so the object is copied only where it moves.
        moving = (env.simulation.rng.episode != episodes) | env.simulation.grasp.acquired
        bare.state[moving], episodes = world.batch.state[moving], env.simulation.rng.episode.copy()
        bare.qpos[:, robot[0]], bare.qvel[:, robot[1]] = (
            world.qpos[:, robot[0]],
            world.batch.qvel[:, robot[1]],
        )
        bare.ctrl[:], bare.expand("eq_data")[:] = world.ctrl, world.batch.expand("eq_data")
        action = actor.act(env.observation, rollout.episode_starts).numpy()

        began = time.perf_counter()
        rollout.episode_starts = env.advance(action).done
        between = time.perf_counter()
        bare.step(nstep=world.substeps)
        if step >= 0:
            ours, theirs = ours + between - began, theirs + time.perf_counter() - between
    return _WORLDS * _STEPS / ours, _WORLDS * _STEPS / theirs


def encoder_vs_dense() -> tuple[float, float]:
    """Clouds a second, forward and backward, on the student's encoder and its cameras' points."""
    student = shipped("student")
    rollout, actor = in_flight(64, list(CAMERA_NAMES))
    frames = [policy_inputs(student, each.observation) for each in rollout.run(actor.act, 160)][::20]
    points = student.scale_points(torch.cat([frame["points"] for frame in frames]))
    valid = torch.cat([frame["valid"] for frame in frames])
    encoder, upstream = student.encoder.requires_grad_(), torch.randn(len(points), 128)
    for parameter in encoder.parameters():  # while it trains every unit is connected, so none is left out
        parameter.data[parameter == 0] = 1e-6

    def sparse() -> list[torch.Tensor | None]:
        encoder.zero_grad()
        encoder(points, valid).backward(upstream)
        return [parameter.grad for parameter in encoder.parameters()]

    def dense(clouds: int) -> list[torch.Tensor | None]:
        encoder.zero_grad()
        for part, mask, gradient in zip(
            *(each.split(clouds) for each in (points, valid, upstream)), strict=True
        ):
            features = encoder.output(encoder.hidden(part)).masked_fill_(~mask[..., None], -1e30)
            (features.max(dim=1).values * mask.any(dim=1, keepdim=True)).backward(gradient)
        return [parameter.grad for parameter in encoder.parameters()]

    # In single precision, rounding can hand a near tie to another point.
    encoder, points, upstream = encoder.double(), points.double(), upstream.double()
    torch.testing.assert_close(sparse(), dense(8))
    encoder, points, upstream = encoder.float(), points.float(), upstream.float()
    ours, *chunked = rates(
        [sparse, *(partial(dense, clouds) for clouds in (4, 8, 16, 32, 64))], len(points), 9
    )
    return ours, max(chunked)


def cameras_vs_render() -> tuple[float, float]:
    """Pairs of views a second. The renderer draws both images in one pass, and makes no points of them."""
    simulation = in_flight(_WORLDS, list(CAMERA_NAMES))[0].env.simulation

    def read() -> None:
        for each in simulation.cameras.values():
            each.read(slice(None), simulation.now.state)

    model, scenes = simulation.world.model, [simulation.world.batch.get_data(world) for world in range(8)]
    model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
    gl = mujoco.GLContext(_WIDTH, _HEIGHT)
    gl.make_current()
    context, scene = (
        mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100),
        mujoco.MjvScene(model, 200),
    )
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    scene.flags[:] = 0
    for flag in ("SEGMENT", "IDCOLOR", "CULL_FACE"):
        scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{flag}")] = 1
    view, options, camera = mujoco.MjrRect(0, 0, _WIDTH, _HEIGHT), mujoco.MjvOption(), mujoco.MjvCamera()
    camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
    segments, depths = np.empty((_HEIGHT, _WIDTH, 3), np.uint8), np.empty((_HEIGHT, _WIDTH), np.float32)

    def render() -> None:
        for data, name in product(scenes, CAMERA_NAMES):
            camera.fixedcamid = model.camera(name).id
            mujoco.mjv_updateScene(model, data, options, None, camera, mujoco.mjtCatBit.mjCAT_ALL, scene)
            mujoco.mjr_render(view, scene, context)
            mujoco.mjr_readPixels(segments, depths, view, context)

    ours, peer = in_turns([partial(rate_of, read, _WORLDS), partial(rate_of, render, len(scenes))], 9)
    assert segments.any() and depths.std() > 0, "the renderer drew nothing"
    return ours, peer
