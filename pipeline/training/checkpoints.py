"""A stage's checkpoints, numbered by the pieces that they follow."""

import re
from collections.abc import Collection
from functools import partial
from typing import Any

from aerograsp.pipeline.stages.stage import CHECKPOINT
from aerograsp.pipeline.storage.base import Storage
from aerograsp.policies.files import pack, unpack
from aerograsp.policies.networks.policy import Tensors

CHECKPOINT_FORMAT = ("aerograsp.checkpoint", 1)


def checkpoint_name(number: int) -> str:
    return f"{CHECKPOINT}-{number:04}.safetensors"


def read_checkpoint(storage: Storage, key: str) -> tuple[Tensors, dict[str, Any]]:
    return storage.load(key, partial(unpack, file_format=CHECKPOINT_FORMAT))


class Checkpoints:
    def __init__(self, storage: Storage, folder: str) -> None:
        self._storage = storage.within(folder)

    def numbers(self) -> list[int]:
        found = (re.fullmatch(rf"{CHECKPOINT}-(\d+)\.safetensors", name) for name in self._storage.names(""))
        return sorted(int(each[1]) for each in found if each)

    def read(self, number: int) -> tuple[Tensors, dict[str, Any]]:
        return read_checkpoint(self._storage, checkpoint_name(number))

    def write(self, number: int, snapshot: Tensors, facts: dict[str, Any]) -> None:
        self._storage.write(checkpoint_name(number), pack(snapshot, CHECKPOINT_FORMAT, facts))

    def keep_only(self, numbers: Collection[int]) -> None:
        for number in self.numbers():
            if number not in numbers:
                self._storage.discard(checkpoint_name(number))
