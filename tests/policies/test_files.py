import pytest
import safetensors.torch
import torch

from aerograsp.policies.files import (
    POLICY_FORMAT,
    UnreadableFile,
    dump_policy,
    pack,
    parse_policy,
    weights_digest,
)
from aerograsp.policies.networks.policy import InputTerm
from aerograsp.policies.networks.student import Student
from aerograsp.policies.networks.teacher import Teacher
from helpers import STUDENT_TERMS, TEACHER_TERMS

LEAN, GOAL = InputTerm("lean", "lean", 2, False), InputTerm("goal", "goal", 3, True)


@pytest.mark.parametrize(
    "policy",
    [
        *(Teacher(TEACHER_TERMS + optional) for optional in ([], [LEAN], [LEAN, GOAL])),
        *(Student([*STUDENT_TERMS, GOAL], estimator_outputs) for estimator_outputs in (0, 7, 10)),
        Student(STUDENT_TERMS, 8, drift=True),
    ],
)
def test_a_policy_comes_back_with_its_normaliser_and_provenance(policy):
    policy.scale_points.centre[:] = 0.25
    loaded, provenance = parse_policy(dump_policy(policy, {"seed": 3}))
    assert type(loaded) is type(policy) and loaded.terms == policy.terms and provenance == {"seed": 3}
    torch.testing.assert_close(loaded.state_dict(), policy.state_dict(), rtol=0, atol=0)
    assert weights_digest(loaded) == weights_digest(policy) != weights_digest(Teacher(TEACHER_TERMS))


WEIGHTS = Teacher(TEACHER_TERMS).state_dict()
METADATA = {"provenance": {}, "network": {"kind": "teacher", "terms": list(map(vars, TEACHER_TERMS))}}


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "damaged"),
        (dump_policy(Teacher(TEACHER_TERMS), {})[:-10], "damaged"),
        (safetensors.torch.save(WEIGHTS), "damaged or not"),
        (pack(WEIGHTS, ("aerograsp.checkpoint", 1), METADATA), "aerograsp.checkpoint file"),
        (pack(WEIGHTS, ("aerograsp.policy", 3), METADATA), "version 3"),
        (pack({**WEIGHTS, "log_std": torch.zeros(9)}, POLICY_FORMAT, METADATA), "neither"),
        (pack({**WEIGHTS, "log_std": torch.full([8], torch.nan)}, POLICY_FORMAT, METADATA), "not finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_with_the_reason(data, reason):
    with pytest.raises(UnreadableFile, match=reason):
        parse_policy(data)
