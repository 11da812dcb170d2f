"""PPO and distillation improve a policy, and PPO's learning rate follows the KL divergence."""

import numpy as np
import pytest
import torch

from aerograsp.pipeline.stages.stage import POLICY_FILE, Result
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.training.distillation.collectors import collect_labelled_rollouts
from aerograsp.pipeline.training.rollout import Actor, Rollout
from aerograsp.policies.config import shipped_policies
from helpers import finish, start, student_stage, teacher_stage


@torch.no_grad()
def climb_rate(policy, env_config):
    """Return the mean vertical velocity, in m/s, after half a second of flights that training never saw."""
    rollout = Rollout(env_config, 16, seed=1)
    list(rollout.run(Actor(policy, 16).act, 25))
    return rollout.env.simulation.now.state.base_velocity[:, 2].mean()


@pytest.mark.parametrize("sign", [1, -1])
def test_ppo_learns_to_climb_or_to_sink_as_it_is_paid(tmp_path, sign):
    (plugin := tmp_path / "climb.py").write_text(
        "from aerograsp.envs.plugins import term\n@term\ndef climb(now): return now.state.base_velocity[:, 2]"
    )
    args = [f"plugins=[{plugin}]", f"teacher.reward.climb={20 * sign}", "teacher.ppo.worlds=64"]
    args += ["teacher.stages.approach.env_steps=12288", "teacher.ppo.updates_per_checkpoint=99"]
    stage = teacher_stage(args=args)
    trainer = start(stage, tmp_path)
    before = climb_rate(trainer.learner.policy, stage.recipe.env_config)
    after = climb_rate(finish(trainer).policy(Folder(tmp_path)), stage.recipe.env_config)
    assert sign * (after - before) > 0.2


@pytest.mark.parametrize(("kl_target", "factor"), [(1e-9, 1 / 1.3), (100, 1.15)])
def test_the_learning_rate_falls_above_the_kl_target_and_rises_below_it(tmp_path, kl_target, factor):
    args = [f"teacher.stages.approach.kl_target=[{kl_target},{kl_target}]", "teacher.ppo.learning_rate=3e-4"]
    result = finish(start(teacher_stage(args=[*args, "teacher.ppo.updates_per_checkpoint=1"]), tmp_path))
    rates = [row["learning_rate"] for _, row in result.history if "learning_rate" in row]
    assert rates == pytest.approx(3e-4 * factor ** np.arange(1, 5))


@torch.no_grad()
def unexplained_variance(student, teacher, recipe):
    """Return the student's squared error over the best constant action's, on flights of another seed."""
    rollout = Rollout(recipe.env_config, 8, seed=1)
    flights = next(
        collect_labelled_rollouts(rollout, student, torch.Generator(), teacher=teacher, recipe=recipe)
    )
    actions = student.flight_arm(student.unroll_batch(flights | {"initial_state": student.initial_state(8)}))
    reference = flights["teacher_action"]
    return float((actions - reference).square().mean() / reference.var(dim=(0, 1)).mean())


def test_distillation_brings_a_student_near_its_teacher_on_flights_that_it_never_saw(tmp_path):
    storage, teacher = Folder(tmp_path), Result("teacher", [], [POLICY_FILE])
    storage.write(f"teacher/{POLICY_FILE}", shipped_policies()["teacher"].read_bytes())
    args = ["student.imitation.start_from_teacher=false", "student.bc.frames=4096", "student.bc.epochs=12"]
    stage = student_stage("bc", args, teacher=teacher)
    trainer = start(stage, tmp_path)
    before = unexplained_variance(trainer.learner.policy, teacher.policy(storage), stage.recipe)
    after = unexplained_variance(finish(trainer).policy(storage), teacher.policy(storage), stage.recipe)
    assert after < 0.6 < 1 < before
