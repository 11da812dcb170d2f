"""A policy that no stage of the command trains, in the form of a stage's result."""

from dataclasses import dataclass
from functools import cached_property

from aerograsp.pipeline.storage.base import Storage
from aerograsp.policies.files import file_weights_digest

from .stage import POLICY_FILE, Result


@dataclass(frozen=True)
class GivenPolicy:
    file: bytes

    @cached_property
    def result(self) -> Result:
        weights = file_weights_digest(self.file)
        return Result(f"given/{weights}", [], [POLICY_FILE], weights)

    def store(self, storage: Storage) -> Result:
        """Write the file where the workers can read it."""
        storage.write(f"{self.result.folder}/{POLICY_FILE}", self.file)
        return self.result
