import math

import pytest
import torch

from aerograsp.policies.losses.imitation import ImitationWeights, closure_labels, imitation_losses
from aerograsp.policies.losses.ppo import advantages, clipped_surrogate
from aerograsp.policies.networks.student import Student
from helpers import STUDENT_TERMS


def flags(text):
    return torch.tensor([[mark == "1" for mark in text]])


@pytest.mark.parametrize(("final", "expected"), [(8.0, [2.25, 5.0, 2.0]), (0.0, [1.25, 1.0, 2.0])])
def test_advantages_stop_at_an_episodes_end_and_use_its_final_value(final, expected):
    reward, value = torch.tensor([[1.0, 3, 1]]), torch.tensor([[1.0, 2, 4]])
    result = advantages(
        reward, value, torch.tensor([10.0]), flags("010"), torch.tensor([[0, final, 0]]), 0.5, 0.5
    )
    # The TD errors are 1 + 1 - 1, 3 + final / 2 - 2 and 1 + 5 - 4; a quarter of the second reaches the first.
    assert result[0].tolist() == expected


def test_the_surrogate_clips_gains_but_not_losses():
    ratio, advantage = torch.tensor([1.5, 1.5, 0.5, 0.5]), torch.tensor([1.0, -1, 1, -1])
    assert clipped_surrogate(ratio.log(), advantage, 0.2) == pytest.approx(-(1.2 - 1.5 + 0.5 - 0.8) / 4)


@pytest.mark.parametrize(
    ("acquired", "ready_next", "done", "first_age", "expected"),
    [
        ("00000000", "01111010", "00000000", 9, "011000"),
        ("00011111", "00000000", "00000000", 9, "000111"),
        ("00000000", "11111111", "00010000", 9, "110011"),
        ("11111111", "11111111", "00000000", 2, "000111"),
    ],
    ids=["three ready steps ahead", "acquired", "never across episodes", "open for the first five"],
)
def test_closure_labels_look_ahead(acquired, ready_next, done, first_age, expected):
    close, known = closure_labels(
        flags(acquired), flags(ready_next), flags(done), first_age + torch.arange(8)[None]
    )
    assert torch.equal(known, flags("11111100"))
    assert torch.equal(close[:, :6], flags(expected))


def test_with_no_look_ahead_the_label_is_the_readiness_of_the_present_state():
    close, _ = closure_labels(
        flags("00000001"), flags("01011000"), flags("00010000"), 9 + torch.arange(8)[None], look_ahead=False
    )
    assert torch.equal(close, flags("00100101"))  # the step after the episode's end is another episode's


def test_the_losses_match_values_worked_by_hand():
    student = Student(STUDENT_TERMS, estimator_outputs=0, drift=True)
    for parameter in student.parameters():
        parameter.data.zero_()
    reference = torch.zeros(1, 4, 7)
    reference[0, :, 0] = torch.tensor([0.1, 0.3, 0.5, 9])
    batch = {
        "teacher_action": reference,
        "weight": torch.tensor([[1.0, 2, 1, 0]]),
        "episode_starts": flags("1010"),
        "close": flags("0101"),
        "acquired": flags("0100"),
        "target_error": torch.tensor([[[0.1, 0, 0], [0.2, 0, 0], [0.31, 0, 0], [0.2, 0, 0]]]),
        "velocity_bias": torch.tensor([[[0.12, 0, 0], [0, 0.04, -0.04], [1, 1, 1], [1, 1, 1]]]),
    }
    losses = imitation_losses(
        student, torch.zeros(1, 4, 128), batch, ImitationWeights(drift=0.3), error_cutoff_m=0.3
    )
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(
        {
            "action": 4 * (0.01 + 2 * 0.09 + 0.25) / 4,
            "action_change": 0.2 * 0.2**2,  # only the first pair is valid and within one episode
            "gripper": 0.5 * math.log(2) * (1 + 2 * 3 + 1) / 4,
            "error": (20 * 0.1) ** 2,  # the others are acquired, too far and masked
            "drift": 0.3 * (9 / 3 + 2 * 2 / 3) / 3,  # in units of 4 cm/s, and after acquisition too
        }
    )
