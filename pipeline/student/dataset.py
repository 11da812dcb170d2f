"""The student's data: shards of labelled flights, read a few at a time as shuffled sequences."""

from collections.abc import Iterator

import torch
from torch import Tensor

from aerograsp.pipeline.settings.schema import Imitation
from aerograsp.pipeline.storage.base import Storage
from aerograsp.pipeline.training import team
from aerograsp.policies.files import pack, unpack
from aerograsp.policies.policy import MEMORY, Policy, Tensors

SHARD_FORMAT = ("aerograsp.shard", 1)
_SHARDS_IN_MEMORY = 8


def write_shard(storage: Storage, key: str, flights: Tensors) -> None:
    storage.write(key, pack(flights, SHARD_FORMAT, {}))


def read_shard(storage: Storage, key: str) -> dict[str, Tensor]:
    return storage.load(key, lambda data: unpack(data, SHARD_FORMAT)[0])


def sample_weights(flights: Tensors, imitation: Imitation) -> Tensor:
    near = flights["target_error"].norm(dim=-1) < imitation.near_m
    weight = torch.where(
        flights["acquired"], imitation.acquired_weight, torch.where(near, imitation.near_weight, 1.0)
    )
    return weight * flights["labelled"]


@torch.no_grad()
def cut_into_sequences(flights: Tensors, policy: Policy, steps: int) -> dict[str, Tensor]:
    """Short rows, each with the memory that the policy, as it is now, would begin it with."""
    device = policy.gru.weight_hh.device
    worlds, length = flights["starts"].shape
    memories = [torch.zeros(worlds, MEMORY, device=device)]
    for first in range(0, length - steps, steps):
        part = {name: values[:, first : first + steps].to(device) for name, values in flights.items()}
        memories.append(policy.replay(part | {"memory": memories[-1]})[:, -1])
    rows = {name: values.reshape(-1, steps, *values.shape[2:]) for name, values in flights.items()}
    return rows | {"memory": torch.stack(memories, dim=1).flatten(0, 1).cpu()}


def _my_flights(flights: Tensors) -> dict[str, Tensor]:
    """All the learners draw the same order, so no two take the same flight."""
    count = len(flights["starts"])
    rows = torch.randperm(count)[team.rank() :: team.size()][: team.part(count)]
    return {name: values[rows] for name, values in flights.items()}


def epoch(
    storage: Storage, shards: list[str], policy: Policy, imitation: Imitation
) -> Iterator[dict[str, Tensor]]:
    """Every sequence once over all the learners, in shuffled batches of a bounded size."""
    for group in torch.randperm(len(shards)).tensor_split(-(-len(shards) // _SHARDS_IN_MEMORY)):
        parts = [
            cut_into_sequences(_my_flights(read_shard(storage, shards[i])), policy, imitation.sequence_steps)
            for i in group
        ]
        order = torch.randperm(sum(len(part["starts"]) for part in parts))
        rows = {name: torch.cat([part.pop(name) for part in parts])[order] for name in list(parts[0])}
        yield rows | {"weight": sample_weights(rows, imitation)}
