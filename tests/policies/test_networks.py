import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aerograsp.policies.networks.linear import Linear
from aerograsp.policies.networks.normaliser import Normaliser
from aerograsp.policies.networks.points import PointEncoder
from aerograsp.policies.networks.precision import mixed_precision
from aerograsp.policies.networks.recurrence import run_gru
from aerograsp.policies.networks.student import Student
from aerograsp.policies.networks.teacher import Teacher
from aerograsp.policies.networks.tile_product import product
from helpers import STUDENT_TERMS, TEACHER_TERMS


def dense(encoder, points, valid):
    features = encoder.output(encoder.hidden(points)).masked_fill(~valid[..., None], -torch.inf).amax(dim=1)
    return torch.where(valid.any(dim=1, keepdim=True), features, 0)


@given(
    st.integers(0, 1000),
    st.integers(1, 150),
    st.sampled_from([0, 0.05, 0.9, 1]),
    st.sampled_from([0, 0.4]),
    st.sampled_from([5, 64, 128]),
)
def test_the_encoder_gives_the_features_and_gradients_of_dense_pytorch(
    seed, clouds, share, disconnected, slots
):
    torch.manual_seed(seed)
    encoder = PointEncoder().double()
    for layer in (encoder.hidden[2], encoder.output):
        layer.weight.data[:, torch.rand(layer.in_features) < disconnected] = 0
    points, valid = torch.randn(clouds, slots, 3).double(), torch.rand(clouds, slots) < share
    weights = torch.randn(clouds, 128).double()
    results = []
    for features in (encoder(points, valid), dense(encoder, points, valid)):
        results.append(
            [features, *torch.autograd.grad((features * weights).sum(), list(encoder.parameters()))]
        )
    torch.testing.assert_close(*results)
    with torch.no_grad():
        torch.testing.assert_close(encoder(points, valid), results[1][0])
        if share == 1:
            torch.testing.assert_close(encoder(points[:, torch.randperm(slots)]), results[1][0])


@torch.no_grad()
def test_disconnecting_silent_units_leaves_the_features_of_those_points_as_they_were():
    torch.manual_seed(0)
    encoder, points = PointEncoder(), 0.2 * torch.randn(9, 64, 3)
    before = encoder(points)
    encoder.disconnect_silent_units(encoder.activity(points))
    firing = encoder.hidden(points).flatten(0, 1).any(dim=0)
    assert torch.equal(encoder.output.weight.any(dim=0), firing) and not firing.all()
    torch.testing.assert_close(encoder(points), before)


@torch.no_grad()
def test_the_teacher_closes_only_once_most_of_its_samples_would():
    teacher = Teacher(TEACHER_TERMS)
    teacher.log_std[:] = torch.tensor(0.3).log()
    for mean, closes in ((-0.45, False), (-0.55, True)):  # 80% and 88% of samples are below -0.2
        teacher.action_head.bias[:] = mean
        action = teacher.act(torch.zeros(1, 128))[0]
        assert (action[7] < -0.2) == closes and (action[:7] == mean).all()


def test_the_normaliser_scales_and_compresses():
    normaliser = Normaliser(2)
    normaliser.centre[:], normaliser.scale[:], normaliser.gain[:], normaliser.compress[1] = 1, 0.5, 3, True
    values = torch.tensor([[2.0, 2.0], [-99, -99]])
    expected = [[6, 3 * torch.asinh(torch.tensor(2.0))], [-600, 3 * torch.asinh(torch.tensor(-200.0))]]
    torch.testing.assert_close(normaliser(values), torch.tensor(expected))


def test_the_hidden_state_is_that_of_pytorchs_gru_reset_at_each_episode_start():
    torch.manual_seed(0)
    teacher, gru = Teacher(TEACHER_TERMS), torch.nn.GRU(128, 128, batch_first=True)
    gru.load_state_dict({f"{name}_l0": value for name, value in teacher.gru.state_dict().items()})
    inputs, hidden_state, episode_starts = (
        torch.randn(2, 9, 161),
        torch.randn(2, 128),
        torch.zeros(2, 9, dtype=torch.bool),
    )
    episode_starts[1, 4] = True
    fused = teacher.fusion(inputs)
    expected = gru(fused, hidden_state[None])[0]
    expected[1, 4:] = gru(fused[1:, 4:])[0][0]
    torch.testing.assert_close(teacher.unroll(inputs, hidden_state, episode_starts), expected)


@given(st.integers(0, 1000), st.integers(1, 12))
def test_the_hand_written_gru_gradient_is_autograds(seed, steps):
    torch.manual_seed(seed)
    cell, episode_starts = torch.nn.GRUCell(5, 64).double(), torch.rand(3, steps) < 0.2
    inputs, first, weights = (
        torch.randn(shape).double().requires_grad_() for shape in ((3, steps, 5), (3, 64), (3, steps, 64))
    )
    plain = [first]
    for step in range(steps):
        plain.append(cell(inputs[:, step], plain[-1] * ~episode_starts[:, step, None]))
    leaves = [inputs, first, *cell.parameters()]
    ways = run_gru(cell, inputs, first, episode_starts), torch.stack(plain[1:], dim=1)
    torch.testing.assert_close(*(torch.autograd.grad((states * weights).sum(), leaves) for states in ways))


@pytest.mark.parametrize("spread", [0.01, 1, 30, 1e4])
@torch.no_grad()
def test_the_compiled_gru_has_single_precision_however_far_its_gates_saturate(spread):
    torch.manual_seed(0)
    cell, inputs, first = torch.nn.GRUCell(1, 128), spread * torch.randn(200, 1), torch.rand(200, 128)
    state = run_gru(cell, inputs[:, None], first, torch.zeros(200, 1, dtype=torch.bool))[:, 0]
    expected = cell.double()(inputs.double(), first.double())
    torch.testing.assert_close(state.double(), expected, atol=3e-6, rtol=0)


@given(st.integers(0, 1000), st.integers(1, 12), st.integers(1, 128), st.integers(0, 9))
def test_the_tiled_product_is_numpys_over_the_chosen_terms(seed, rows, columns, count):
    rng = np.random.default_rng(seed)
    a, b, out = rng.normal(size=(9, 12)).T, rng.normal(size=(9, 128)), np.zeros((12, 128))
    terms = rng.permutation(9)[:count]
    product(a, b, terms, rows, columns, out)
    np.testing.assert_allclose(out[:rows, :columns], a[:rows, terms] @ b[terms, :columns], atol=1e-12)
    with pytest.raises(AssertionError):
        product(a, b, terms, 13, columns, out)


@pytest.mark.parametrize("shape", [(1, 161), (300, 161), (101, 1, 161), (3, 9, 161)])
@torch.no_grad()
def test_inference_keeps_single_precision_at_any_batch_size(shape):
    torch.manual_seed(0)
    layer, inputs = Linear(161, 256), torch.randn(shape)
    expected = inputs.double() @ layer.weight.double().T + layer.bias
    torch.testing.assert_close(layer(inputs).double(), expected, atol=1e-5, rtol=0)


def test_mixed_precision_keeps_the_hidden_state_in_float32_and_the_gradients_within_two_percent():
    torch.manual_seed(0)
    teacher = Teacher(TEACHER_TERMS)
    arguments = torch.randn(8, 32, 161), torch.randn(8, 128), torch.rand(8, 32) < 0.05
    with mixed_precision():
        mixed = teacher.unroll(*arguments)
    assert mixed.dtype == torch.float32
    parameters = [*teacher.fusion.parameters(), *teacher.gru.parameters()]
    rough, exact = (
        torch.autograd.grad(h.square().sum(), parameters) for h in (mixed, teacher.unroll(*arguments))
    )
    assert all((a - b).norm() < 0.02 * b.norm() for a, b in zip(rough, exact, strict=True))


def test_the_plain_pytorch_that_a_gpu_runs_gives_what_the_cpus_kernels_give(monkeypatch):
    torch.manual_seed(0)
    student = Student(STUDENT_TERMS, estimator_outputs=7)
    batch = {
        "proprioception": torch.randn(3, 6, 26),
        "quality": torch.randn(3, 6, 10),
        "points": torch.randn(3, 6, 128, 3),
        "valid": torch.rand(3, 6, 128) < 0.02,
        "episode_starts": torch.rand(3, 6) < 0.2,
        "initial_state": torch.randn(3, 128),
    }
    compiled = student.unroll_batch(batch)
    monkeypatch.setattr("torch.compiler.is_exporting", lambda: True)
    torch.testing.assert_close(student.unroll_batch(batch), compiled)


def test_the_networks_have_the_papers_sizes():
    shapes = {
        name: tuple(value.shape)
        for name, value in Student(STUDENT_TERMS, estimator_outputs=0).named_parameters()
    }
    assert [shapes[f"encoder.{layer}.weight"] for layer in ("hidden.0", "hidden.2", "output")] == [
        (64, 3),
        (128, 64),
        (128, 128),
    ]
    assert (shapes["fusion.0.weight"], shapes["fusion.2.weight"]) == ((256, 128 + 36), (128, 256))
    assert Teacher(TEACHER_TERMS).fusion[0].in_features == 128 + 33


@pytest.mark.parametrize("feeds_estimate", [False, True])
def test_a_new_student_acts_as_its_teacher_would_without_privileged_values(feeds_estimate):
    torch.manual_seed(1)
    teacher = Teacher(TEACHER_TERMS)
    teacher.action_head.weight.data *= 4
    teacher.scale_proprioception.centre[:] = 0.3
    student = Student.from_teacher(teacher, STUDENT_TERMS, feeds_estimate)
    body, points = torch.randn(50, 26), torch.randn(50, 64, 3)
    seen = student.encode_observation(
        {
            "proprioception": body,
            "quality": torch.randn(50, 10),
            "points": points.repeat(1, 2, 1),
            "valid": torch.ones(50, 128) > 0,
        }
    )
    errors = student.estimator(seen) if feeds_estimate else torch.zeros(50, 7)
    known = teacher.encode_observation({"proprioception": body, "privileged": errors, "surface": points})
    first = torch.zeros(50, 128), torch.ones(50, 1, dtype=torch.bool)
    expected = teacher.action_head(teacher.unroll(known[:, None], *first))[:, 0]
    action = student.act(student.unroll(seen[:, None], *first))[:, 0]
    torch.testing.assert_close(action[:, :7], expected[:, :7].tanh())
    assert 0 < (expected[:, 7] < -0.2).sum() < 50
    assert torch.equal(action[:, 7], torch.where(expected[:, 7] < -0.2, -1.0, 1.0))


def test_slow_units_fade_over_12_to_75_steps_and_change_nothing_until_they_are_trained():
    torch.manual_seed(2)
    student = Student(STUDENT_TERMS, estimator_outputs=0)
    student.add_slow_units(5)
    hidden_state = torch.zeros(2, 128)
    hidden_state[1, :5] = 1
    empty, full = student.unroll(
        torch.randn(1, 20, 164).expand(2, -1, -1), hidden_state, torch.zeros(2, 20) > 0
    )
    kept = (full - empty)[-1]
    assert kept[[0, 4]].tolist() == pytest.approx([(12 / 13) ** 20, (75 / 76) ** 20], abs=1e-4)
    assert empty[-1, :5].abs().min() > 0 and not kept[5:].any()
    assert torch.equal(student.act(empty), student.act(full))


def test_the_estimate_ignores_velocities_and_previous_flight_actions():
    torch.manual_seed(0)
    estimator, inputs = (
        Student(STUDENT_TERMS, estimator_outputs=7).estimator,
        torch.randn(164, requires_grad=True),
    )
    estimator(inputs).sum().backward()
    assert (inputs.grad == 0).nonzero()[:, 0].tolist() == [*range(6), *range(18, 25)]
