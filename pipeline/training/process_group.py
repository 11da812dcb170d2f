"""The learners of one trial. Each runs the same code on its own part of the worlds and the data.

They average their gradients, and so keep the same weights. A process that has joined no team is a team
of one.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from aerograsp.pipeline.core.errors import WorkerDied

Item = TypeVar("Item")


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def is_rank_zero() -> bool:
    """True for the one learner that writes what all of them know."""
    return rank() == 0


def part(count: int) -> int:
    """Equal for all, since a learner with one minibatch more would wait for ever for the others."""
    return max(count // size(), 1)


def my_share(items: Sequence[Item]) -> Sequence[Item]:
    return items[rank() :: size()]


@contextmanager
def exchange() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise WorkerDied("a learner was lost") from error


def gather(items: list[Item]) -> list[Item]:
    """Every learner's items, in order of rank."""
    if size() == 1:
        return items
    lists: list[Any] = [None] * size()
    with exchange():
        distributed.all_gather_object(lists, items)
    return [item for each in lists for item in each]


@torch.no_grad()
def average(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor by its mean over the learners."""
    if size() == 1:
        return
    flat = torch.nn.utils.parameters_to_vector(tensors)  # one exchange, since latency is most of the cost
    with exchange():
        distributed.all_reduce(flat)
    for tensor, total in zip(tensors, flat.split([each.numel() for each in tensors]), strict=True):
        torch.div(total.view_as(tensor), size(), out=tensor)
