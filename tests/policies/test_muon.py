import pytest
import torch

from aerograsp.policies.muon import Muon


def exact_step(momentum):
    """Return the matrix with all its singular values set to 1, scaled to a root mean square of 0.2."""
    left, _, right = torch.linalg.svd(momentum, full_matrices=False)
    return 0.2 * (unit := left @ right) / unit.square().mean().sqrt()


@pytest.mark.parametrize("shape", [(96, 32), (32, 48), (384, 128)])
def test_steps_follow_the_orthogonalised_nesterov_momentum(shape):
    torch.manual_seed(0)
    matrix, frozen, momentum = torch.zeros(shape, requires_grad=True), torch.ones(4, 4), torch.zeros(shape)
    muon = Muon([matrix, frozen], 0.01)
    for _ in range(5):
        before, matrix.grad = matrix.detach().clone(), torch.randn(shape)
        momentum = 0.9 * momentum + 0.1 * matrix.grad
        expected = 0.01 * exact_step(0.9 * momentum + 0.1 * matrix.grad)
        muon.step()
        assert (before - matrix - expected).norm() < 0.1 * expected.norm()
    assert (frozen == 1).all()


def test_directions_thirty_times_apart_get_steps_of_one_size():
    matrix = torch.zeros(8, 25, requires_grad=True)
    matrix.grad = torch.eye(8, 25) * torch.logspace(0, -1.48, 8)[:, None]
    Muon([matrix], 1).step()  # 0.2 times the root of 25 is 1
    assert -matrix.detach().diagonal() == pytest.approx(torch.ones(8), abs=0.15)
