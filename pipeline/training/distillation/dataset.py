"""The student's data. A shard is a file of labelled rollouts, and training reads a few at a time."""

from collections.abc import Iterator

import torch
from torch import Tensor

from aerograsp.pipeline.settings.schema import Imitation
from aerograsp.pipeline.storage.base import Storage
from aerograsp.pipeline.training import process_group
from aerograsp.policies.files import pack, unpack
from aerograsp.policies.networks.policy import Policy, Tensors
from aerograsp.policies.networks.precision import mixed_precision

SHARD_FORMAT = ("aerograsp.shard", 2)
_FORMAT_1_NAMES = {"starts": "episode_starts", "reference": "teacher_action"}
_SHARDS_IN_MEMORY = 8


def write_shard(storage: Storage, key: str, rollouts: Tensors) -> None:
    storage.write(key, pack(rollouts, SHARD_FORMAT, {}))


def read_shard(storage: Storage, key: str) -> dict[str, Tensor]:
    rollouts = storage.load(key, lambda data: unpack(data, SHARD_FORMAT)[0])
    return {_FORMAT_1_NAMES.get(name, name): values for name, values in rollouts.items()}


def sample_weights(rollouts: Tensors, imitation: Imitation) -> Tensor:
    near = rollouts["target_error"].norm(dim=-1) < imitation.near_m
    weight = torch.where(
        rollouts["acquired"], imitation.acquired_weight, torch.where(near, imitation.near_weight, 1.0)
    )
    return weight * rollouts["labelled"]


@torch.no_grad()
def cut_into_sequences(rollouts: Tensors, policy: Policy, steps: int) -> dict[str, Tensor]:
    """Cut rollouts into sequences, each with the initial hidden state that the current policy gives it."""
    device = policy.gru.weight_hh.device
    worlds, length = rollouts["episode_starts"].shape
    hidden_states = [policy.initial_state(worlds)]
    for first in range(0, length - steps, steps):
        part = {name: values[:, first : first + steps].to(device) for name, values in rollouts.items()}
        with mixed_precision():
            hidden_states.append(policy.unroll_batch(part | {"initial_state": hidden_states[-1]})[:, -1])
    rows = {name: values.reshape(-1, steps, *values.shape[2:]) for name, values in rollouts.items()}
    return rows | {"initial_state": torch.stack(hidden_states, dim=1).flatten(0, 1).cpu()}


def _own_rollouts(rollouts: Tensors) -> dict[str, Tensor]:
    """Return this learner's part of a shard. All learners draw one permutation, so no two parts overlap."""
    count = len(rollouts["episode_starts"])
    rows = torch.randperm(count)[process_group.rank() :: process_group.size()][: process_group.part(count)]
    return {name: values[rows] for name, values in rollouts.items()}


def epoch(
    storage: Storage, shards: list[str], policy: Policy, imitation: Imitation
) -> Iterator[dict[str, Tensor]]:
    """Yield shuffled batches of a bounded size. Over all the learners, each sequence appears once."""
    for group in torch.randperm(len(shards)).tensor_split(-(-len(shards) // _SHARDS_IN_MEMORY)):
        rollouts = (_own_rollouts(read_shard(storage, shards[i])) for i in group)
        parts = [cut_into_sequences(shard, policy, imitation.sequence_steps) for shard in rollouts]
        order = torch.randperm(sum(len(part["episode_starts"]) for part in parts))
        rows = {name: torch.cat([part.pop(name) for part in parts])[order] for name in list(parts[0])}
        yield rows | {"weight": sample_weights(rows, imitation)}
