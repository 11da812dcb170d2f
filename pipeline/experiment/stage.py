"""A unit of work, its identity, and what it leaves behind."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from aerograsp.pipeline.errors import RunFailed
from aerograsp.pipeline.storage.base import Storage
from aerograsp.policies.files import parse_policy
from aerograsp.policies.policy import Policy

from .source import commit, release, source_digest

RESULT_FORMAT_VERSION = 1
POLICY_FILE, RESULT_FILE, EPISODES_FILE = "policy.safetensors", "result.json", "episodes.csv"
CHECKPOINT = "checkpoint"
"""How the name of each begins."""

Recipe = TypeVar("Recipe")
History = list[tuple[int, dict[str, float]]]
"""Metrics in the order in which they were made, each with its step."""


def digest_of(facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Result:
    """Written last, so that a stage which has one is whole."""

    folder: str
    history: History
    files: list[str]
    weights: str = ""
    """The digest of its policy's weights."""
    env_steps: int = 0
    """Counted from the teacher's first stage, or the student's."""
    shards: list[str] = field(default_factory=list)
    """The keys of all the student's data so far."""

    def policy(self, storage: Storage) -> Policy:
        return storage.load(f"{self.folder}/{POLICY_FILE}", parse_policy)[0]

    @property
    def checkpoint(self) -> str:
        """The key of its last."""
        return next(f"{self.folder}/{name}" for name in self.files if name.startswith(CHECKPOINT))


@dataclass(frozen=True)
class Stage(Generic[Recipe]):
    package: str
    """The sub-package that runs it: teacher, student or evaluation."""
    name: str
    seed: int
    recipe: Recipe
    parents: dict[str, Result]
    label: str = ""
    """Tells it from others of its name. It is no part of the identity."""
    night: str = ""
    """The nightly run that it belongs to, which shares no stage with any other."""

    @property
    def title(self) -> str:
        return f"{self.label} {self.package}/{self.name} seed {self.seed}".lstrip()

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that the result depends on. Stages with the same identity are the same stage."""
        return {
            "stage": f"{self.package}/{self.name}",
            "seed": self.seed,
            "recipe": asdict(self.recipe),  # type: ignore[call-overload]
            "parents": {role: parent.weights for role, parent in self.parents.items()},
            "source": source_digest(self.package),
        } | ({"night": self.night} if self.night else {})

    @cached_property
    def key(self) -> str:
        return digest_of(self.identity)

    @property
    def folder(self) -> str:
        return f"stages/seed-{self.seed}/{self.package}-{self.name}-{self.key}"

    def file(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def provenance(self) -> dict[str, Any]:
        return {**self.identity, "commit": commit(), "aerograsp": release()}

    def derive_seed(self, purpose: str) -> int:
        """A seed that no other stage, training seed or purpose shares, nor any evaluation."""
        entropy = int(digest_of([self.package, self.name, self.seed, purpose]), 16)
        return int(np.random.default_rng(entropy).integers(2**32, 2**63))

    def finish(self, storage: Storage, result: Result) -> None:
        storage.write(
            self.file(RESULT_FILE), json.dumps({"version": RESULT_FORMAT_VERSION, **asdict(result)}).encode()
        )

    def result(self, storage: Storage) -> Result | None:
        """None until it has finished, and again if one of its files has been deleted."""
        key, present = self.file(RESULT_FILE), set(storage.names(self.folder))
        if RESULT_FILE not in present:
            return None
        facts = storage.load(key, json.loads)
        try:
            if (found := facts.pop("version")) != RESULT_FORMAT_VERSION:
                raise ValueError(f"format version {found}")
            result = Result(**facts)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise RunFailed(
                f"cannot read {storage.location(key)} ({error}); delete it to redo the stage"
            ) from error
        return result if present.issuperset(result.files) else None


@dataclass(frozen=True)
class Job(Generic[Recipe]):
    """What a trial is given."""

    stage: Stage[Recipe]
    storage: Storage
    provenance: dict[str, Any]


@dataclass(frozen=True)
class Report:
    """What a trial says after each piece of its stage."""

    progress: float
    history: History

    @property
    def done(self) -> bool:
        return self.progress == 1
