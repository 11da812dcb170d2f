"""How a trial's learners find each other: through Ray's own store, so that no further port waits for them."""

import os
import time
from datetime import timedelta

import psutil
import ray
from ray.experimental import internal_kv
from torch import distributed

_NAMESPACE = b"aerograsp"


class _Board(distributed.Store):
    def __init__(self, meeting: str) -> None:
        super().__init__()
        self._prefix = f"{meeting}/"

    def set(self, key: str, value: str) -> None:
        internal_kv._internal_kv_put(self._prefix + key, value, namespace=_NAMESPACE)

    def get(self, key: str) -> bytes:
        """It waits without limit, since the trial ends the whole crew when one member dies."""
        while (value := internal_kv._internal_kv_get(self._prefix + key, namespace=_NAMESPACE)) is None:
            time.sleep(0.02)
        return value

    def wait(self, keys: list[str], timeout: timedelta | None = None) -> None:
        for key in keys:
            self.get(key)

    def clear(self) -> None:
        internal_kv._internal_kv_del(self._prefix, del_by_prefix=True, namespace=_NAMESPACE)


def meet(meeting: str, rank: int, size: int) -> None:
    """Join the team over the interface that Ray uses: loopback, or the cluster's private network."""
    own = ray.util.get_node_ip_address()
    os.environ["GLOO_SOCKET_IFNAME"] = next(
        name
        for name, addresses in psutil.net_if_addrs().items()
        if own in (each.address for each in addresses)
    )
    board = _Board(meeting)
    # The default of half an hour could end a wait for a learner that is waiting for the storage.
    distributed.init_process_group("gloo", store=board, rank=rank, world_size=size, timeout=timedelta(days=1))
    distributed.barrier()
    if rank == 0:
        board.clear()
