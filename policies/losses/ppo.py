"""PPO's advantages and losses, on sequences shaped [rows, steps]."""

import torch
from torch import Tensor
from torch.distributions import Normal


def advantages(
    reward: Tensor,
    value: Tensor,
    last_value: Tensor,
    done: Tensor,
    final_value: Tensor,
    gamma: float,
    lam: float,
) -> Tensor:
    """Return generalised advantage estimates (GAE).

    Where `done`, the future is worth `final_value`: the value of the final observation after a
    truncation, and 0 after a termination.
    """
    next_value = torch.where(done, final_value, torch.cat([value[:, 1:], last_value[:, None]], dim=1))
    result = reward + gamma * next_value - value
    for step in reversed(range(reward.shape[1] - 1)):
        result[:, step] += gamma * lam * ~done[:, step] * result[:, step + 1]
    return result


def clipped_surrogate(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    ratio = log_ratio.exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


def out_of_bounds(actions: Normal) -> Tensor:
    """Penalise action means beyond ±1. The env clips there, so no other gradient would bring them back."""
    return (actions.mean.abs() - 1).relu().square().sum(dim=-1).mean()
