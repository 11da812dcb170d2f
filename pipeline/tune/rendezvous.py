"""Joining a trial's learners into one torch.distributed process group.

Ray Train and `ray.util.collective` do this through PyTorch's TCPStore, which listens on every interface.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from typing import Any

import psutil
import ray
from torch import distributed

from aerograsp.pipeline.training import process_group


class _ActorStore(distributed.Store):
    def __init__(self, actor: Any) -> None:
        super().__init__()
        self._actor = actor

    def set(self, key: str, value: str) -> None:
        ray.get(self._actor.put.remote(key, value))

    def get(self, key: str) -> bytes:
        """Wait for the key with no timeout, since a trial ends all its workers when one dies."""
        while (value := ray.get(self._actor.get.remote(key))) is None:
            time.sleep(0.02)
        return value

    def wait(self, keys: list[str], timeout: timedelta | None = None) -> None:
        for key in keys:
            self.get(key)


@contextmanager
def _threads_without_preemption() -> Iterator[None]:
    """Give the threads that start in this block Linux's batch policy, so that they preempt no other.

    Gloo's polling thread spins while another thread holds a socket's lock. If it has just preempted that
    thread, it spins for a whole time slice, and an exchange takes four times as long.
    """
    with ExitStack() as stack:
        with suppress(OSError):  # A sandbox may refuse the call.
            if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


def join_process_group(key_value_actor: Any, rank: int, size: int) -> None:
    """Join over the interface that Ray uses: loopback, or the cluster's private network."""
    node_ip = ray.util.get_node_ip_address()
    interfaces = psutil.net_if_addrs().items()
    os.environ["GLOO_SOCKET_IFNAME"] = next(
        name for name, addresses in interfaces if node_ip in (entry.address for entry in addresses)
    )
    store = _ActorStore(key_value_actor)
    # The default timeout of half an hour could expire while another learner waits out a storage outage.
    with process_group.collective_errors(), _threads_without_preemption():
        distributed.init_process_group(
            "gloo", store=store, rank=rank, world_size=size, timeout=timedelta(days=1)
        )
        distributed.barrier()
