"""The process group of a trial's learners. Each runs the same code on its part of the worlds and data.

They average their gradients, and so keep the same weights. Without a process group, a process acts as rank 0
of a group of one.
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
    """Return whether this is the one learner that writes the shared results."""
    return rank() == 0


def part(count: int) -> int:
    """Return each learner's part of `count`. Parts are equal, since an extra minibatch would deadlock."""
    return max(count // size(), 1)


def items_for_rank(items: Sequence[Item]) -> Sequence[Item]:
    return items[rank() :: size()]


@contextmanager
def collective_errors() -> Iterator[None]:
    """Turn a failed collective operation into WorkerDied."""
    try:
        yield
    except RuntimeError as error:
        raise WorkerDied("a learner was lost") from error


def gather(items: list[Item]) -> list[Item]:
    """Return every learner's items, in order of rank."""
    if size() == 1:
        return items
    lists: list[Any] = [None] * size()
    with collective_errors():
        distributed.all_gather_object(lists, items)
    return [item for rank_items in lists for item in rank_items]


@torch.no_grad()
def average(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor by its mean over the learners."""
    if size() == 1:
        return
    if len(tensors) == 1:
        with collective_errors():
            distributed.all_reduce(tensors[0])
        tensors[0].div_(size())
        return
    average([flat := torch.nn.utils.parameters_to_vector(tensors)])  # latency is the main cost
    for tensor, mean in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
        tensor.copy_(mean.view_as(tensor))
