"""A champion and the episodes that it failed on the day it was promoted."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from aerograsp.envs.arrays import Array
from aerograsp.pipeline.errors import BadInput, RunFailed
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.evaluation.lookup import find_policy_file
from aerograsp.pipeline.experiment.source import commit
from aerograsp.pipeline.settings.changes import changes_to_the_world
from aerograsp.pipeline.settings.load import WORLD_FILE_KEYS, load_settings
from aerograsp.pipeline.settings.schema import Settings, flatten
from aerograsp.pipeline.settings.trained import is_embedded, trained_settings
from aerograsp.pipeline.tracking.registry import Registry, version_uri
from aerograsp.policies.files import parse_policy, weights_digest
from aerograsp.policies.policy import Policy

BASELINE_FORMAT_VERSION = 1
BASELINE_TAG = "baseline"
"""Of a model version. It names a file of that version's run."""
_IN_THE_POLICY = "(in the policy file)"
SHIPPED = Path(__file__).parent / "shipped"


def kind_of(policy: Policy) -> str:
    return "student" if policy.sighted else "teacher"


def nightly_cell(settings: Settings, kind: str) -> Cell:
    wanted = settings.nightly
    scoring = replace(settings, eval_seeds=[wanted.seed], episodes=wanted.episodes, protocol="episodes")
    return Cell.of(scoring, wanted.condition, with_cameras=kind == "student")


@dataclass(frozen=True)
class Baseline:
    weights: str
    commit: str
    words: list[str]
    """Its settings over the defaults, so that a changed default counts as changed code."""
    episodes: int
    failed: list[int]

    @classmethod
    def measure(cls, policy: Policy, settings: Settings) -> "Baseline":
        wanted, table = settings.nightly, nightly_cell(settings, kind_of(policy)).score(policy)
        words = [f"nightly.seed={wanted.seed}", f"nightly.condition={json.dumps(wanted.condition)}"]
        for word in changes_to_the_world(settings):
            key, _, value = word.partition("=")
            words.append(f"{key}={_IN_THE_POLICY}" if key in WORLD_FILE_KEYS and is_embedded(value) else word)
        failed = table.loc[table["success"] == 0, "episode"].tolist()
        return cls(weights_digest(policy), commit(), words, len(table), failed)

    def cell(self, kind: str, today: Settings, policy_file: bytes) -> Cell:
        """A file of its world is read from where today's settings have it, which in a job is elsewhere."""
        stored, given = [word.partition("=")[0] for word in self.words], dict(flatten(asdict(today)))
        files = [f"{key}={given[key]}" for key in WORLD_FILE_KEYS if key in stored and given[key]]
        if embedded := [word.partition("=")[0] for word in self.words if word.endswith(f"={_IN_THE_POLICY}")]:
            trained = dict(flatten(trained_settings(parse_policy(policy_file)[1], set(), {}, False)))
            files += [f"{key}={trained[key]}" for key in embedded]
        episodes = f"nightly.episodes={min(self.episodes, today.nightly.episodes)}"
        return nightly_cell(load_settings([*self.words, *files, episodes]), kind)

    @property
    def successes(self) -> Array:
        return ~np.isin(np.arange(self.episodes), self.failed)

    def dump(self) -> bytes:
        return json.dumps({"version": BASELINE_FORMAT_VERSION, **asdict(self)}).encode() + b"\n"

    @classmethod
    def parse(cls, data: bytes) -> "Baseline":
        facts = json.loads(data)
        if (found := facts.pop("version")) != BASELINE_FORMAT_VERSION:
            raise RunFailed(
                f"the baseline has format version {found}; this release reads {BASELINE_FORMAT_VERSION}"
            )
        return cls(**facts)


@dataclass(frozen=True)
class Champion:
    name: str
    """As `policy=` takes it."""
    file: bytes
    baseline: Baseline


def find_champion(registry: Registry, kind: str, settings: Settings) -> Champion:
    """The shipped policy until one is promoted."""
    if not (version := registry.champion(kind)):
        return Champion(
            kind, find_policy_file(kind, settings)[1], Baseline.parse((SHIPPED / f"{kind}.json").read_bytes())
        )
    store, uri = registry.store, version_uri(version)
    run_id, name = version.run_id or "", version.tags.get(BASELINE_TAG, "")
    if not (data := store.insist(lambda: store.get(run_id, name))):
        raise BadInput(f"the champion has no baseline; run `aerograsp promote policy={uri}`")
    return Champion(uri, find_policy_file(uri, settings)[1], Baseline.parse(data))
