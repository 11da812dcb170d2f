"""A stage is one unit of training or evaluation. It is stored under a key that is a digest of its inputs."""

import json
import re
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from aerograsp.pipeline.core.build_info import commit, release
from aerograsp.pipeline.core.digests import as_record, digest_of
from aerograsp.pipeline.core.errors import RunFailed
from aerograsp.pipeline.core.progress import History, Progress
from aerograsp.pipeline.settings.schema import Resources
from aerograsp.pipeline.storage.base import Storage
from aerograsp.policies.files import parse_policy
from aerograsp.policies.networks.policy import Policy

from .identity import code_of, describe_differences, differences, stage_libraries

RESULT_FORMAT_VERSION = 2
# These fields of a recipe do not affect the trained weights.
_VALIDATION = ("validation", "validation_world")
NOT_IDENTITY = (*_VALIDATION, "checkpoints_per_validation")
POLICY_FILE, RESULT_FILE, EPISODES_FILE = "policy.safetensors", "result.json", "episodes.csv"
CHECKPOINT = "checkpoint"
"""The prefix of every checkpoint's file name."""
COLLECTION_CHECKPOINT = 1
"""A student stage collects its shards with the weights of the checkpoint that has this number."""
ERROR_FILE, OUTPUT = "error.txt", "output"
"""A failed stage's traceback, and the prefix of the files that hold what its workers printed."""

Recipe = TypeVar("Recipe")


def checkpoint_name(number: int) -> str:
    return f"{CHECKPOINT}-{number:04}.safetensors"


@dataclass(frozen=True)
class Result:
    """What a finished stage has stored. The result file is written last, so it marks a stage as complete."""

    folder: str
    history: History
    files: list[str]
    weights: str = ""
    """The digest of the trained policy's weights."""
    env_steps: int = 0
    """The env steps since the start of the teacher's first stage, or of the student's."""
    shards: list[str] = field(default_factory=list)
    """The storage keys of all the student's shards (files of labelled rollouts) so far."""

    def policy(self, storage: Storage) -> Policy:
        return storage.load(f"{self.folder}/{POLICY_FILE}", parse_policy)[0]

    @property
    def own_shards(self) -> set[str]:
        """Return the names of the shards that this stage collected. It can collect them again."""
        return {name for name in self.files if f"{self.folder}/{name}" in self.shards}

    @property
    def checkpoint(self) -> str:
        """Return the storage key of the stage's last checkpoint."""
        return next(f"{self.folder}/{name}" for name in self.files if name.startswith(CHECKPOINT))


@dataclass(frozen=True)
class Stage(Generic[Recipe]):
    kind: str
    """One of `teacher`, `student` and `evaluation`."""
    name: str
    seed: int
    recipe: Recipe
    """A dataclass with all the settings that the stage reads."""
    parents: dict[str, Result]
    """What the stage starts from, by role: `previous`, `shorter`, `init`, `teacher` or `policy`."""
    label: str = ""
    """The label tells the stage from others of the same name. It is not part of the stage's identity."""
    night: str = ""
    """The nightly run that the stage belongs to. A nightly run shares no stage with any other work."""

    @property
    def title(self) -> str:
        return f"{self.label} {self.kind}/{self.name} seed {self.seed}".lstrip()

    @cached_property
    def record(self) -> dict[str, Any]:
        """Return all the stage's inputs as plain data. Its result and its policy file store them."""
        record = {
            "stage": f"{self.kind}/{self.name}",
            "seed": self.seed,
            "recipe": as_record(self.recipe),
            "parents": {role: parent.weights for role, parent in self.parents.items()},
            "libraries": stage_libraries(),
            "code": code_of(self.kind),
        }
        return json.loads(json.dumps(record | ({"night": self.night} if self.night else {})))

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Return the inputs that decide the weights or the episodes. Equal identities mean one stage."""
        recipe = {name: value for name, value in self.record["recipe"].items() if name not in NOT_IDENTITY}
        return self.record | {"recipe": recipe, "code": digest_of(self.record["code"])}

    @cached_property
    def key(self) -> str:
        return digest_of(self.identity)

    @property
    def folder(self) -> str:
        return f"stages/seed-{self.seed}/{self.kind}-{self.name}-{self.key}"

    def file(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def provenance(self) -> dict[str, Any]:
        return {**self.identity, "recipe": self.record["recipe"], "commit": commit(), "aerograsp": release()}

    def finish(self, storage: Storage, result: Result) -> None:
        stored = {"version": RESULT_FORMAT_VERSION, **asdict(result), "record": self.record}
        storage.write(self.file(RESULT_FILE), json.dumps(stored).encode())

    def result(self, storage: Storage, any_validation: bool = False) -> Result | None:
        """Return the stored result, or None if the stage is unfinished, has lost a file or needs validating.

        With `any_validation`, a result that was validated with other settings is accepted. Shards may be
        missing, since only a later stage that has yet to train reads them.
        """
        present = set(storage.names(self.folder))
        if RESULT_FILE not in present:
            return None
        result, record = read_result(storage, self.file(RESULT_FILE))
        validated = all(
            record.get("recipe", {}).get(name) == self.record["recipe"].get(name) for name in _VALIDATION
        )
        return (
            result
            if present >= set(result.files) - result.own_shards and (validated or any_validation)
            else None
        )

    def namesakes(self, storage: Storage) -> Iterator[tuple[Result, dict[str, Any]]]:
        """Yield the result and the record of each finished stage with this one's kind, name and seed."""
        seed_folder, _, name = self.folder.removesuffix(self.key).rpartition("/")
        for key in storage.names(seed_folder):
            if re.fullmatch(rf"{re.escape(name)}[0-9a-f]+/{RESULT_FILE}", key):
                with suppress(RunFailed):
                    yield read_result(storage, f"{seed_folder}/{key}")

    def reason_to_run_again(self, storage: Storage) -> str:
        """Say how the stage differs from the most similar finished one of its name and seed, if any."""
        found = []
        for result, record in self.namesakes(storage):
            changed = differences(record, self.record) if record else ["the release"]
            if result.folder == self.folder:
                return f"validating again, since {describe_differences(changed)} changed" if changed else ""
            found.append(changed)
        if shorter := self.parents.get("shorter"):
            return f"going on from the end of a shorter run of it, at env step {shorter.env_steps:,}"
        return f"running again, since {describe_differences(min(found, key=len))} changed" if found else ""


def read_result(storage: Storage, key: str) -> tuple[Result, dict[str, Any]]:
    """Return a result and its stage's record. Format version 1 stored no record."""
    stored = storage.load(key, json.loads)
    try:
        if (version := stored.pop("version")) not in range(1, RESULT_FORMAT_VERSION + 1):
            raise ValueError(f"format version {version}")
        record = stored.pop("record", {})
        return Result(**stored), record
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RunFailed(
            f"cannot read {storage.location(key)} ({error}); delete it to redo the stage"
        ) from error


@dataclass(frozen=True)
class StageJob(Generic[Recipe]):
    """Everything that a process needs to run a stage."""

    stage: Stage[Recipe]
    storage: Storage
    resources: Resources = field(
        default_factory=lambda: Resources(learners=1, learner_cpus=1, learner_gpus=0, runners=0)
    )


class StageRun(Iterator[Progress]):
    """A stage under way in this process. Each `next` runs one iteration, and the last stores the result."""

    def __init__(self, job: StageJob) -> None:
        self.stage, self.recipe = job.stage, job.stage.recipe
        self.storage, self.resources = job.storage, job.resources
        self._done = False

    @abstractmethod
    def run_iteration(self) -> Progress: ...

    def __next__(self) -> Progress:
        if self._done:
            raise StopIteration
        start = time.monotonic()
        progress = self.run_iteration()
        self._done = progress.done
        return replace(progress, seconds=time.monotonic() - start)
