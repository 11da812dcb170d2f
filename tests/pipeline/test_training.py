from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from aerograsp.envs.config import EnvConfig, Rules
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.training.distillation.collectors import collect_labelled_rollouts
from aerograsp.pipeline.training.distillation.dataset import (
    cut_into_sequences,
    epoch,
    sample_weights,
    write_shard,
)
from aerograsp.pipeline.training.perception import fit_perception
from aerograsp.pipeline.training.ppo.collectors import collect_experience
from aerograsp.pipeline.training.rollout import Actor, Rollout
from aerograsp.pipeline.tune.plans import Recipes
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.files import parse_policy
from aerograsp.policies.networks.precision import mixed_precision
from aerograsp.policies.networks.student import Student
from aerograsp.policies.networks.teacher import Teacher
from helpers import STUDENT_TERMS, TEACHER_TERMS

SETTINGS = load_settings(["profile=smoke"])


def shipped(name):
    return parse_policy(shipped_policies()[name].read_bytes())[0]


@torch.no_grad()
def batches(collector, policy, world, worlds=3, count=1):
    rollout = Rollout(world, worlds, seed=4)
    stream = collector(rollout, policy, torch.Generator().manual_seed(0))
    return [next(stream) for _ in range(count)], rollout.episodes()


@pytest.mark.parametrize("cached", [True, False])
def test_the_ppo_ratio_is_one_before_the_first_update_across_resets_and_batches(cached):
    teacher, world = shipped("teacher"), EnvConfig(rules=Rules(time_limit_steps=11))
    recorded, _ = batches(
        partial(collect_experience, ppo=SETTINGS.teacher.ppo, cached=cached), teacher, world, count=2
    )
    for batch in recorded:
        assert batch["episode_starts"][:, 1:].any()
        with mixed_precision():
            hidden_states = teacher.unroll_batch(batch)
        log_prob = teacher.distribution(hidden_states).log_prob(batch["action"]).sum(dim=-1)
        torch.testing.assert_close(log_prob, batch["log_prob"], atol=2e-3, rtol=0)


@torch.no_grad()
def test_timeout_bootstraps_from_the_final_observation_and_a_crash_does_not():
    teacher = shipped("teacher")
    ppo = replace(SETTINGS.teacher.ppo, rollout_steps=40, reward_scale=1, gamma=0.5)
    record = partial(collect_experience, ppo=ppo, cached=True)
    (cut,), _ = batches(record, teacher, EnvConfig(rules=Rules(time_limit_steps=5), reward={"alive": 1}))
    (whole,), _ = batches(record, teacher, EnvConfig(reward={"alive": 1}))
    # Without the limit the same flight goes on, so its sixth step holds the final observation.
    with mixed_precision():
        hidden_states = teacher.unroll_batch(whole)
    final_state = teacher.unroll(
        whole["inputs"][:, 5:6], hidden_states[:, 4], whole["episode_starts"][:, 5:6]
    )
    torch.testing.assert_close(cut["return"][:, 4], 1 + 0.5 * teacher.value(final_state)[:, 0])

    teacher.action_head.bias[1] = 50
    (crashed,), episodes = batches(record, teacher, EnvConfig(reward={"failure": -3}), worlds=1)
    assert episodes["end"][0] == "crash"
    assert crashed["return"][0, episodes["steps"][0] - 1] == pytest.approx(-3, abs=1e-5)


def test_the_student_is_blind_to_privileged_values():
    rollout = Rollout(EnvConfig(cameras=["body", "wrist"]), 2, seed=0)
    seen = rollout.env.observation
    blinded = seen | {name: np.full_like(seen[name], np.nan) for name in ("privileged", "surface")}
    actions = [
        Actor(shipped("student"), 2).act(observation, rollout.episode_starts)
        for observation in (seen, blinded)
    ]
    assert torch.equal(*actions)


@pytest.fixture(scope="module")
def rollouts():
    recipe = Recipes.of(SETTINGS).student["bc"]
    recipe = replace(recipe, imitation=replace(recipe.imitation, rollout_steps=256, action_noise=0))
    record = partial(collect_labelled_rollouts, teacher=shipped("teacher"), recipe=recipe)
    return batches(record, shipped("student"), recipe.env_config, worlds=4)[0][0]


def test_closure_labels_turn_on_shortly_before_acquisition(rollouts):
    acquisition, first_label = rollouts["acquired"].int().argmax(dim=1), rollouts["close"].int().argmax(dim=1)
    assert (acquisition > 30).all()
    # The latch allows a moment of haste and a label does not, so now and then none comes ahead.
    lead = acquisition - first_label
    assert ((lead >= 0) & (lead < 40)).all() and lead.median() >= 3
    assert rollouts["close"][rollouts["acquired"]].all()


def test_the_teachers_share_decides_who_flies():
    idle, teacher = Student(STUDENT_TERMS, estimator_outputs=0), shipped("teacher")
    for share, succeeds in ((1, True), (0, False)):
        recipe = Recipes.of(SETTINGS).student["bc"]
        recipe = replace(recipe, teacher_share=share, imitation=replace(recipe.imitation, rollout_steps=350))
        _, episodes = batches(
            partial(collect_labelled_rollouts, teacher=teacher, recipe=recipe), idle, recipe.env_config
        )
        assert episodes["success"].any() == succeeds


@torch.no_grad()
@mixed_precision()
def test_short_sequences_replay_as_the_whole_flight_does(rollouts):
    student = shipped("student")
    whole = student.unroll_batch(rollouts | {"initial_state": torch.zeros(4, 128)})
    torch.testing.assert_close(
        student.unroll_batch(cut_into_sequences(rollouts, student, 32)).reshape(whole.shape),
        whole,
        atol=1e-4,
        rtol=0,
    )


def test_sample_weights_stress_the_grasp_and_drop_unlabelled_steps():
    steps = {
        "target_error": torch.tensor([[0.5, 0, 0], [0.01, 0, 0], [0.01, 0, 0], [0.01, 0, 0]]),
        "acquired": torch.tensor([False, False, True, True]),
        "labelled": torch.tensor([True, True, True, False]),
    }
    imitation = replace(SETTINGS.student.imitation, near_weight=3.0, acquired_weight=2.0)
    assert sample_weights(steps, imitation).tolist() == [1, 3, 2, 0]


def test_an_epoch_meets_every_sequence_once_without_holding_every_shard(rollouts, tmp_path):
    storage, keys = Folder(tmp_path), [f"shard-{i}" for i in range(20)]
    for i, key in enumerate(keys):
        write_shard(storage, key, rollouts | {"number": 1024 * i + torch.arange(1024).reshape(4, 256)})
    parts = [
        batch["number"] for batch in epoch(storage, keys, shipped("student"), SETTINGS.student.imitation)
    ]
    assert torch.equal(torch.cat(parts).flatten().sort().values, torch.arange(20 * 1024))
    assert max(part.numel() for part in parts) <= 8 * 1024


def fitted(activity_weight):
    torch.manual_seed(0)
    student, centres = (
        Student.from_teacher(Teacher(TEACHER_TERMS), STUDENT_TERMS, feeds_estimate=True),
        torch.randn(500, 3),
    )
    frames = {
        "points": centres[:, None] + 0.05 * torch.randn(500, 4, 3),
        "valid": torch.ones(500, 4, dtype=torch.bool),
        "proprioception": torch.zeros(500, 26),
        "quality": torch.zeros(500, 10),
    }
    target = centres.repeat(1, 3)[:, :7]
    fit = replace(SETTINGS.student.perception, updates=200, activity_weight=activity_weight)
    fit_perception(student, frames, target, fit)
    return student, frames, target


def test_a_fitted_encoder_is_frozen_and_its_estimate_survives_standardising():
    student, frames, target = fitted(0)
    inputs = student.encode_observation(frames)
    assert not inputs.requires_grad
    assert (student.estimator(inputs) - target).abs().mean() < 0.1


def test_a_cost_on_activity_leaves_fewer_units_to_compute():
    free, charged = (fitted(weight)[0].encoder.output.weight.any(dim=0).sum() for weight in (0, 1))
    assert charged < free / 2
