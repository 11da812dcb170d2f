"""A stage's checkpoints, each numbered by how many iterations came before it."""

import re
from collections.abc import Collection
from functools import partial
from typing import Any

from aerograsp.pipeline.stages.stage import CHECKPOINT, checkpoint_name
from aerograsp.pipeline.storage.base import Storage
from aerograsp.policies.files import pack, unpack
from aerograsp.policies.networks.policy import Tensors

CHECKPOINT_FORMAT = ("aerograsp.checkpoint", 2)


def read_checkpoint(storage: Storage, key: str) -> tuple[Tensors, dict[str, Any]]:
    return storage.load(key, partial(unpack, file_format=CHECKPOINT_FORMAT))


class Checkpoints:
    def __init__(self, storage: Storage, folder: str) -> None:
        self._storage = storage.within(folder)

    def numbers(self) -> list[int]:
        pattern = rf"{CHECKPOINT}-(\d+)\.safetensors"
        matches = (re.fullmatch(pattern, name) for name in self._storage.names(""))
        return sorted(int(match[1]) for match in matches if match)

    def read(self, number: int) -> tuple[Tensors, dict[str, Any]]:
        return read_checkpoint(self._storage, checkpoint_name(number))

    def write(self, number: int, snapshot: Tensors, metadata: dict[str, Any]) -> None:
        self._storage.write(checkpoint_name(number), pack(snapshot, CHECKPOINT_FORMAT, metadata))

    def keep_only(self, numbers: Collection[int]) -> None:
        for number in self.numbers():
            if number not in numbers:
                self._storage.discard(checkpoint_name(number))
