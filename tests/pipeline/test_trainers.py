"""The trainers, run in this process with no Ray."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from aerograsp.envs.config import StartMix
from aerograsp.envs.sim.conditions import Condition
from aerograsp.envs.utils.arrays import into
from aerograsp.pipeline.cluster.local import local_ray
from aerograsp.pipeline.core.errors import BadInput, RetryableError
from aerograsp.pipeline.evaluation.lookup import find_policy
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.training.checkpoints import Checkpoints
from aerograsp.pipeline.training.distillation.collectors import collect_labelled_rollouts
from aerograsp.pipeline.training.distillation.dataset import read_shard, write_shard
from aerograsp.pipeline.training.rollout import Rollout
from helpers import finish, start, student_stage, teacher_stage

UNFROZEN = [
    "teacher.perception.enabled=false",
    "student.perception.enabled=false",
    "student.imitation.feed_estimate=false",
]


@pytest.fixture(scope="module")
def teacher_in(tmp_path_factory):
    """Return a function that copies one finished teacher stage into a folder and gives its result."""
    source = tmp_path_factory.mktemp("teacher")
    result = finish(start(teacher_stage(), source))

    def copy(folder):
        shutil.copytree(source, folder, dirs_exist_ok=True)
        return result

    return copy


@pytest.mark.slow
def test_a_seed_gives_the_same_weights_with_a_remote_runner_and_another_seed_does_not(tmp_path):
    local = finish(start(teacher_stage(), tmp_path / "a"))
    with local_ray():
        remote = finish(start(teacher_stage(), tmp_path / "b", runners=1))
    other = finish(start(teacher_stage(seed=1), tmp_path / "c"))
    assert local.weights == remote.weights != other.weights


def test_a_stage_starts_from_its_parents_weights_optimiser_and_step_count(tmp_path):
    first = start(teacher_stage(), tmp_path)
    result = finish(first)
    second = start(teacher_stage("closure", previous=result), tmp_path)
    torch.testing.assert_close(second.learner.snapshot(), first.learner.snapshot(), rtol=0, atol=0)
    assert finish(second).env_steps == result.env_steps + 1024 == 256 + 2048


@pytest.mark.slow
def test_a_student_stopped_after_every_iteration_ends_as_if_it_never_had_been(teacher_in, tmp_path):
    results = []
    for folder, interrupted in ((tmp_path / "a", False), (tmp_path / "b", True)):
        stage = student_stage("bc", teacher=teacher_in(folder))
        if interrupted:
            while not next(start(stage, folder)).done:
                pass
        results.append(stage.result(Folder(folder)) if interrupted else finish(start(stage, folder)))
    assert results[0] == results[1]


def test_a_deleted_shard_is_collected_again_as_it_was_and_nothing_is_trained_again(teacher_in, tmp_path):
    stage = student_stage("bc", teacher=teacher_in(tmp_path))
    first = finish(start(stage, tmp_path))
    shard = tmp_path / first.shards[0]
    before = shard.read_bytes()
    shard.unlink()
    assert next(start(stage, tmp_path)).done
    assert stage.result(Folder(tmp_path)) == first and shard.read_bytes() == before


def checkpoints(folder, stage):
    return [int(path.stem[-4:]) for path in sorted((folder / stage.folder).glob("checkpoint-*.safetensors"))]


def test_only_the_checkpoints_that_something_may_need_are_kept(tmp_path):
    args = ["student.bc.epochs=4"]
    teacher = teacher_stage()
    stage = student_stage("bc", args, teacher=finish(start(teacher, tmp_path)))
    trainer, kept = start(stage, tmp_path), []
    while not next(trainer).done:
        kept.append(checkpoints(tmp_path, stage))
    # The first has the weights that flew the shards. The last two are for a restart.
    assert kept == [[1], [1, 2], [1, 2, 3], [1, 3, 4], [1, 4, 5], [1, 5, 6]]
    assert (checkpoints(tmp_path, stage), checkpoints(tmp_path, teacher)) == ([1, 5, 6], [2, 3])


@pytest.mark.parametrize("name", ["checkpoint-0003.safetensors", "shard-0000.safetensors"])
@pytest.mark.slow
def test_a_truncated_file_is_named_and_the_stage_ends_as_it_would_have(teacher_in, tmp_path, name):
    results = []
    for folder in (tmp_path / "whole", tmp_path / "truncated"):
        stage = student_stage("bc", teacher=teacher_in(folder))
        trainer = start(stage, folder)
        for _ in range(3):
            next(trainer)
        if folder.name == "truncated":
            os.truncate(folder / stage.file(name), 1000)
            with pytest.raises(RetryableError, match=f"{name} is damaged"):
                next(start(stage, folder))
            trainer = start(stage, folder)
            assert trainer.iteration == (3 if "shard" in name else 2)
        results.append(finish(trainer))
    assert results[0] == results[1]


def test_a_refitted_encoder_gets_no_shard_of_the_one_before(teacher_in, tmp_path):
    stage = student_stage("bc", teacher=teacher_in(tmp_path))
    first, storage = finish(start(stage, tmp_path)), Folder(tmp_path)
    rollouts = read_shard(storage, first.shards[0])
    write_shard(storage, first.shards[0], rollouts | {"inputs": -rollouts["inputs"]})
    Checkpoints(storage, stage.folder).keep_only([])
    assert finish(start(stage, tmp_path)) == first


@pytest.mark.parametrize(("args", "learns"), [([], False), (UNFROZEN, True)], ids=["fast", "paper"])
def test_the_encoder_keeps_learning_only_where_it_is_not_fitted_first(tmp_path, args, learns):
    storage = Folder(tmp_path)
    approach = finish(start(teacher_stage(args=args), tmp_path))
    closure = finish(start(teacher_stage("closure", args, previous=approach), tmp_path))
    cloned = finish(start(student_stage("bc", args, teacher=closure), tmp_path))
    aggregated = finish(start(student_stage("dagger1", args, teacher=closure, previous=cloned), tmp_path))
    assert aggregated.shards[:1] == cloned.shards and len(aggregated.shards) == 2
    for pair in ((approach, closure), (cloned, aggregated)):
        before, after = (result.policy(storage) for result in pair)
        assert not torch.equal(before.gru.weight_hh, after.gru.weight_hh)
        assert torch.equal(before.encoder.output.weight, after.encoder.output.weight) != learns


def test_a_student_without_memory_stays_so_through_its_stages(teacher_in, tmp_path):
    teacher, args = teacher_in(tmp_path), ["student.imitation.memory=false"]
    cloned = finish(start(student_stage("bc", args, teacher=teacher), tmp_path))
    later = finish(start(student_stage("dagger1", args, teacher=teacher, previous=cloned), tmp_path))
    before, after = (result.policy(Folder(tmp_path)) for result in (cloned, later))
    inputs, starts = torch.randn(1, 5, 164).expand(2, -1, -1), torch.zeros(2, 5, dtype=torch.bool)
    one, other = after.unroll(inputs, torch.randn(2, 128), starts)
    assert torch.equal(one, other) and not torch.equal(before.gru.weight_ih, after.gru.weight_ih)


@pytest.mark.parametrize("copied", [True, False])
def test_a_student_starts_from_its_teachers_weights_unless_told_not_to(teacher_in, tmp_path, copied):
    result = teacher_in(tmp_path)
    stage = student_stage("bc", [f"student.imitation.start_from_teacher={copied}"], teacher=result)
    student, teacher = start(stage, tmp_path).learner.policy, result.policy(Folder(tmp_path))
    for name in ("gru.weight_hh", "encoder.output.weight", "fusion.2.weight"):
        assert torch.equal(student.get_parameter(name), teacher.get_parameter(name)) == copied
    assert torch.equal(student.scale_proprioception.scale, teacher.scale_proprioception.scale)


def test_a_student_with_slow_units_is_taught_the_bias_of_its_velocity_estimate(teacher_in, tmp_path):
    args, storage = (
        ["student.imitation.slow_units=8", "student.imitation.loss.drift=0.3", "student.bc.error_cutoff_m=2"],
        Folder(tmp_path),
    )
    teacher = teacher_in(tmp_path)
    stage = student_stage("bc", args, teacher=teacher)
    student = finish(start(stage, tmp_path)).policy(storage)
    assert student.drift_head.weight.any()
    assert (student.gru.bias_hh[128:] > 2).nonzero().flatten().tolist() == list(range(8))

    world = replace(stage.recipe.env_config, conditions=[(Condition(velocity_drift_m_s=0.5), 1)])
    rollout, seen = Rollout(world, 2, 0), []
    observe = student.encode_observation

    def encode_observation(observation):
        state = rollout.env.simulation.now.state
        seen.append(
            observation["proprioception"][:, :3].numpy() - into(state.base_frame, state.base_velocity)
        )
        return observe(observation)

    student.encode_observation = encode_observation
    labels = next(
        collect_labelled_rollouts(
            rollout, student, torch.Generator(), teacher=teacher.policy(storage), recipe=stage.recipe
        )
    )
    assert labels["velocity_bias"].std() > 0.05
    assert labels["velocity_bias"].numpy() == pytest.approx(np.stack(seen, axis=1), abs=1e-5)


def test_shards_take_the_grasp_models_in_turn(teacher_in, tmp_path):
    teacher, storage = teacher_in(tmp_path), Folder(tmp_path)

    def rollouts(*args):
        stage = student_stage("bc", ["student.bc.frames=1024", *args], teacher=teacher)
        trainer = start(stage, tmp_path)
        trainer.iteration = 1  # with the teacher's encoder, since the fit depends on the run's grasp model
        return [read_shard(storage, key)["target_error"] for key in finish(trainer).shards]

    mixed, latched = rollouts("student.imitation.grasps=[latch,contact]"), rollouts()
    by_contact = rollouts("grasp=contact")
    assert torch.equal(mixed[0], latched[0]) and torch.equal(mixed[1], by_contact[1])
    assert not torch.equal(mixed[1], latched[1])


def test_a_carrying_pair_reads_the_goal_and_is_taught_to_open_there(tmp_path):
    args = [
        "task=carry",
        "teacher.lean=true",
        "teacher.stages.approach.starts.carrying=1",
        "validation.episodes=1",
    ]
    teacher = finish(start(teacher_stage(args=args), tmp_path))
    result = finish(start(student_stage("bc", args, teacher=teacher), tmp_path))
    student = result.policy(Folder(tmp_path))
    assert (
        "lean" in teacher.policy(Folder(tmp_path)).observation_keys and "lean" not in student.observation_keys
    )
    assert "goal" in student.observation_keys and "train/success_by_start/carrying" in teacher.history[-2][1]
    with pytest.raises(BadInput, match="needs task=carry"):
        find_policy(
            str(tmp_path / result.folder / "policy.safetensors"),
            load_settings(),
            EnvConfigs.of(load_settings()),
        )

    recipe = student_stage("bc", args).recipe
    rollout = Rollout(replace(recipe.env_config, starts=StartMix(normal=0, lifting=1)), 2, 0)
    world = rollout.env.simulation.world
    # The first object is as if it were at its goal already.
    rollout.env.simulation.task.goal[0] = world.object_qpos[0, :3] - [0, 0, 0.0675]
    world.tables.height[0] = rollout.env.simulation.task.goal[0, 2]
    labels = collect_labelled_rollouts(
        rollout, student, torch.Generator(), teacher=teacher.policy(Folder(tmp_path)), recipe=recipe
    )
    assert next(labels)["close"][:, 6].tolist() == [False, True]


def test_validation_along_the_way_adds_points_and_changes_no_weight(tmp_path):
    seldom, often = (
        finish(
            start(teacher_stage(args=[f"teacher.checkpoints_per_validation={every}"]), tmp_path / str(every))
        )
        for every in (9, 1)
    )
    steps = [[step for step, row in each.history if "validation/success" in row] for each in (seldom, often)]
    assert steps == [[1280], [768, 1280]] and seldom.weights == often.weights


def test_training_goes_on_after_a_world_diverges(tmp_path):
    trainer = start(teacher_stage(), tmp_path)
    next(trainer), next(trainer)
    trainer.env_runners.local._rollout.env.simulation.world.base_qvel[3] = float("nan")
    result = finish(trainer)
    assert result.history[2][1]["train/end/numerical"] > 0
    assert all(value.isfinite().all() for value in result.policy(Folder(tmp_path)).parameters())
