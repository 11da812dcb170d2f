"""A small Ray actor through which a trial's learners exchange their addresses. It imports no PyTorch."""

import ray


@ray.remote(num_cpus=0)
class KeyValueActor:
    def __init__(self) -> None:
        self._values: dict[str, bytes] = {}

    def put(self, key: str, value: bytes) -> None:
        self._values[key] = value

    def get(self, key: str) -> bytes | None:
        return self._values.get(key)
