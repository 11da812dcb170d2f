import torch

from aerograsp.policies.muon import Muon


def test_steps_are_those_of_pytorchs_own_muon_up_to_its_rounding():
    torch.manual_seed(0)
    shapes = [(96, 32), (32, 48)]
    ours, theirs = ([torch.zeros(shape, requires_grad=True) for shape in shapes] for _ in range(2))
    reference = torch.optim.Muon(theirs, 0.01, weight_decay=0, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    frozen = torch.ones(4, 4)
    muon = Muon([*ours, frozen], 0.01)
    for _ in range(5):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = other.grad = torch.randn_like(mine)
        muon.step(), reference.step()
    for mine, other in zip(ours, theirs, strict=True):
        assert (mine - other).norm() < 0.04 * other.norm()
    assert (frozen == 1).all()
