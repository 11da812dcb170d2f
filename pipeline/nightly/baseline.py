"""A champion and the episodes that it failed on the day it was promoted."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from aerograsp.envs.utils.arrays import Array
from aerograsp.pipeline.core.build_info import commit
from aerograsp.pipeline.core.errors import BadInput, RunFailed
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.evaluation.lookup import read_policy_file
from aerograsp.pipeline.settings.changes import changes_to_the_world
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import WORLD_FILE_KEYS, load_settings
from aerograsp.pipeline.settings.schema import Locations, Nightly, PaperProtocol, Settings, flatten
from aerograsp.pipeline.settings.trained import is_embedded, trained_settings
from aerograsp.pipeline.tracking.registry import Registry, version_uri
from aerograsp.policies.files import parse_policy, weights_digest
from aerograsp.policies.networks.policy import Policy

BASELINE_FORMAT_VERSION = 1
BASELINE_TAG = "baseline"
"""Of a model version. It names a file of that version's run."""
_IN_THE_POLICY = "(in the policy file)"
SHIPPED = Path(__file__).parent / "shipped"


def nightly_cell(nightly: Nightly, env_configs: EnvConfigs, kind: str) -> Cell:
    env_config = env_configs.scored(nightly.condition, with_cameras=kind == "student")
    return Cell(env_config, [nightly.seed], nightly.episodes, "episodes", PaperProtocol())


@dataclass(frozen=True)
class Baseline:
    weights: str
    commit: str
    words: list[str]
    """Its settings over the defaults, so that a changed default counts as changed code."""
    episodes: int
    failed: list[int]

    @classmethod
    def measure(cls, policy: Policy, settings: Settings, env_configs: EnvConfigs) -> "Baseline":
        wanted, table = (
            settings.nightly,
            nightly_cell(settings.nightly, env_configs, policy.kind).score(policy),
        )
        words = [f"nightly.seed={wanted.seed}", f"nightly.condition={json.dumps(wanted.condition)}"]
        for override in changes_to_the_world(settings):
            key, _, value = override.partition("=")
            words.append(
                f"{key}={_IN_THE_POLICY}" if key in WORLD_FILE_KEYS and is_embedded(value) else override
            )
        failed = table.loc[table["success"] == 0, "episode"].tolist()
        return cls(weights_digest(policy), commit(), words, len(table), failed)

    def settings(self, today: Settings, policy_file: bytes) -> Settings:
        """A file of its world is read from where today's settings have it, which in a job is elsewhere."""
        stored, given = [override.partition("=")[0] for override in self.words], dict(flatten(asdict(today)))
        files = [f"{key}={given[key]}" for key in WORLD_FILE_KEYS if key in stored and given[key]]
        if embedded := [
            override.partition("=")[0] for override in self.words if override.endswith(f"={_IN_THE_POLICY}")
        ]:
            trained = dict(flatten(trained_settings(parse_policy(policy_file)[1], set(), {}, False)))
            files += [f"{key}={trained[key]}" for key in embedded]
        episodes = f"nightly.episodes={min(self.episodes, today.nightly.episodes)}"
        return load_settings([*self.words, *files, episodes])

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


def find_champion(registry: Registry, kind: str, locations: Locations) -> Champion:
    """The shipped policy until one is promoted."""
    if not (version := registry.champion(kind)):
        return Champion(
            kind,
            read_policy_file(kind, locations),
            Baseline.parse((SHIPPED / f"{kind}.json").read_bytes()),
        )
    store, uri = registry.store, version_uri(version)
    run_id, name = version.run_id or "", version.tags.get(BASELINE_TAG, "")
    if not (data := store.retry(lambda: store.get(run_id, name))):
        raise BadInput(f"the champion has no baseline; run `aerograsp promote policy={uri}`")
    return Champion(uri, read_policy_file(uri, locations), Baseline.parse(data))
