from itertools import product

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
from aerograsp.policies.student import Student
from aerograsp.policies.teacher import Teacher


@pytest.mark.parametrize(
    "policy",
    [
        *(Teacher(*flags) for flags in product([False, True], repeat=3)),
        *map(Student, [0, 7, 10]),
        Student(8, drift=True),
    ],
)
def test_a_policy_comes_back_with_its_normaliser_and_provenance(policy):
    policy.scale_points.centre[:] = 0.25
    loaded, provenance = parse_policy(dump_policy(policy, {"seed": 3}))
    assert type(loaded) is type(policy) and provenance == {"seed": 3}
    torch.testing.assert_close(loaded.state_dict(), policy.state_dict(), rtol=0, atol=0)
    assert weights_digest(loaded) == weights_digest(policy) != weights_digest(Teacher())


WEIGHTS = Teacher().state_dict()
FACTS = {"provenance": {}}


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "damaged"),
        (dump_policy(Teacher(), {})[:-10], "damaged"),
        (safetensors.torch.save(WEIGHTS), "damaged or not"),
        (pack(WEIGHTS, ("aerograsp.checkpoint", 1), FACTS), "aerograsp.checkpoint file"),
        (pack(WEIGHTS, ("aerograsp.policy", 2), FACTS), "version 2"),
        (pack({**WEIGHTS, "log_std": torch.zeros(9)}, POLICY_FORMAT, FACTS), "neither"),
        (pack({**WEIGHTS, "log_std": torch.full([8], torch.nan)}, POLICY_FORMAT, FACTS), "not finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_with_the_reason(data, reason):
    with pytest.raises(UnreadableFile, match=reason):
        parse_policy(data)
