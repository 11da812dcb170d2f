"""Benchmarks of the env, the encoder and the cameras, each on one thread. Each returns (ours, peer)."""

import time
from functools import partial
from itertools import product

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch

from aerograsp.pipeline.training.rollout import policy_inputs

from .rollouts import shipped_policy, warm_rollout
from .timing import in_turns, rate_of, rates

_CAMERAS = ["body", "wrist"]
_WORLDS, _STEPS = 256, 100
_WIDTH, _HEIGHT = 424, 240


def env_vs_physics() -> tuple[float, float]:
    """Measure env steps a second. The peer is a bare MuJoCo batch that repeats each step in one call."""
    rollout, actor = warm_rollout(_WORLDS)
    env, world = rollout.env, rollout.env.simulation.world
    bare = Batch(world.model, _WORLDS, nthread=1, persistent=True)
    episodes = np.full(_WORLDS, -1)
    env_s = bare_s = 0.0
    for step in range(-20, _STEPS):
        # Writing to a sleeping object would wake it, so the object is copied only where it moves.
        moving = (env.simulation.rng.episode != episodes) | env.simulation.grasp.acquired
        bare.state[moving], episodes = world.batch.state[moving], env.simulation.rng.episode.copy()
        # The object's free joint comes last, so the other columns are the robot's.
        bare.qpos[:, :-7], bare.qvel[:, :-6] = world.qpos[:, :-7], world.batch.qvel[:, :-6]
        bare.ctrl[:], bare.expand("eq_data")[:] = world.ctrl, world.batch.expand("eq_data")
        action = actor.act(env.observation, rollout.episode_starts).numpy()

        start = time.perf_counter()
        rollout.episode_starts = env.advance(action).done
        between = time.perf_counter()
        bare.step(nstep=world.substeps)
        if step >= 0:
            env_s, bare_s = env_s + between - start, bare_s + time.perf_counter() - between
    return _WORLDS * _STEPS / env_s, _WORLDS * _STEPS / bare_s


def encoder_vs_dense() -> tuple[float, float]:
    """Measure point clouds a second through the student's encoder, forward and backward."""
    student = shipped_policy("student")
    rollout, actor = warm_rollout(64, _CAMERAS)
    frames = [policy_inputs(student, step.observation) for step in rollout.run(actor.act, 160)][::20]
    points = student.scale_points(torch.cat([frame["points"] for frame in frames]))
    valid = torch.cat([frame["valid"] for frame in frames])
    encoder, upstream = student.encoder.requires_grad_(), torch.randn(len(points), 128)
    for parameter in encoder.parameters():  # In training every unit is connected, so none may be skipped.
        parameter.data[parameter == 0] = 1e-6

    def sparse() -> list[torch.Tensor | None]:
        encoder.zero_grad()
        encoder(points, valid).backward(upstream)
        return [parameter.grad for parameter in encoder.parameters()]

    def dense(clouds: int) -> list[torch.Tensor | None]:
        encoder.zero_grad()
        chunks = (tensor.split(clouds) for tensor in (points, valid, upstream))
        for part, mask, gradient in zip(*chunks, strict=True):
            features = encoder.output(encoder.hidden(part)).masked_fill_(~mask[..., None], -1e30)
            (features.max(dim=1).values * mask.any(dim=1, keepdim=True)).backward(gradient)
        return [parameter.grad for parameter in encoder.parameters()]

    # In single precision, rounding can hand a near tie to another point.
    encoder, points, upstream = encoder.double(), points.double(), upstream.double()
    torch.testing.assert_close(sparse(), dense(8))
    encoder, points, upstream = encoder.float(), points.float(), upstream.float()
    by_chunk_size = [partial(dense, clouds) for clouds in (4, 8, 16, 32, 64)]
    ours, *chunked = rates([sparse, *by_chunk_size], len(points), 9)
    return ours, max(chunked)


def cameras_vs_render() -> tuple[float, float]:
    """Measure pairs of views a second. The renderer draws depth and mask in one pass, and makes no points."""
    simulation = warm_rollout(_WORLDS, _CAMERAS)[0].env.simulation

    def read() -> None:
        for sensor in simulation.cameras.values():
            sensor.read(slice(None), simulation.now.state)

    model, scenes = simulation.world.model, [simulation.world.batch.get_data(world) for world in range(8)]
    model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
    gl = mujoco.GLContext(_WIDTH, _HEIGHT)
    gl.make_current()
    context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
    scene = mujoco.MjvScene(model, 200)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    scene.flags[:] = 0
    for flag in ("SEGMENT", "IDCOLOR", "CULL_FACE"):
        scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{flag}")] = 1
    view, options, camera = mujoco.MjrRect(0, 0, _WIDTH, _HEIGHT), mujoco.MjvOption(), mujoco.MjvCamera()
    camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
    segments, depths = np.empty((_HEIGHT, _WIDTH, 3), np.uint8), np.empty((_HEIGHT, _WIDTH), np.float32)

    def render() -> None:
        for data, name in product(scenes, _CAMERAS):
            camera.fixedcamid = model.camera(name).id
            mujoco.mjv_updateScene(model, data, options, None, camera, mujoco.mjtCatBit.mjCAT_ALL, scene)
            mujoco.mjr_render(view, scene, context)
            mujoco.mjr_readPixels(segments, depths, view, context)

    ours, peer = in_turns([partial(rate_of, read, _WORLDS), partial(rate_of, render, len(scenes))], 9)
    assert segments.any() and depths.std() > 0, "the renderer drew nothing"
    return ours, peer
