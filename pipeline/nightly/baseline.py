"""The champion, which is the promoted policy, and its baseline: the episodes it failed when promoted."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from aerograsp.envs.robot.parts import Parts
from aerograsp.envs.utils.arrays import Array
from aerograsp.pipeline.core.build_info import commit
from aerograsp.pipeline.core.errors import BadInput, RunFailed
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.evaluation.lookup import read_policy_file
from aerograsp.pipeline.settings.changes import as_override, env_overrides
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import ENV_FILE_KEYS, load_settings
from aerograsp.pipeline.settings.schema import Nightly, PaperProtocol, Settings, flatten
from aerograsp.pipeline.settings.trained import is_embedded, trained_settings
from aerograsp.pipeline.tracking.registry import BASELINE_TAG, Registry, version_uri
from aerograsp.pipeline.tracking.store import MlflowStore
from aerograsp.policies.files import parse_policy, weights_digest
from aerograsp.policies.networks.policy import Policy

BASELINE_FORMAT_VERSION = 1
_IN_THE_POLICY = "(in the policy file)"
SHIPPED = Path(__file__).parent / "shipped"


def nightly_cell(nightly: Nightly, env_configs: EnvConfigs, kind: str) -> Cell:
    env_config = env_configs.scored(nightly.condition, with_cameras=kind == "student")
    return Cell(env_config, [nightly.seed], nightly.episodes, "episodes", PaperProtocol())


@dataclass(frozen=True)
class Baseline:
    weights: str
    commit: str
    overrides: list[str]
    """The overrides that it was measured with. Defaults are left out, so that `nightly` tests them too."""
    episodes: int
    failed: list[int]

    @classmethod
    def measure(cls, policy: Policy, settings: Settings, env_configs: EnvConfigs) -> "Baseline":
        nightly = settings.nightly
        table = nightly_cell(nightly, env_configs, policy.kind).score(policy)
        overrides = [f"nightly.seed={nightly.seed}", f"nightly.condition={json.dumps(nightly.condition)}"]
        for override in env_overrides(settings):
            key, _, value = override.partition("=")
            embedded = key in ENV_FILE_KEYS and is_embedded(value)
            overrides.append(f"{key}={_IN_THE_POLICY}" if embedded else override)
        failed = table.loc[table["success"] == 0, "episode"].tolist()
        return cls(weights_digest(policy), commit(), overrides, len(table), failed)

    def settings(self, today: Settings, policy_file: bytes) -> Settings:
        """Return the baseline's settings, with today's paths for its files, since a job moves them.

        Its plugins are today's too, so that a baseline never runs code that the user did not name.
        """
        stored = dict(override.split("=", 1) for override in self.overrides)
        given = dict(flatten(asdict(today)))
        overrides = self.overrides
        files = [as_override(key, given[key]) for key in ENV_FILE_KEYS if key in stored and given[key]]
        if (
            today.robot.mjcf
            and today.robot.parts == Parts()
            and any(key.startswith("robot.parts.") for key in stored)
        ):
            # A job gets a maker's robot as one file, with its parts already added.
            overrides = [override for override in overrides if not override.startswith("robot.")]
            files.append(f"robot.mjcf={today.robot.mjcf}")
        if embedded := [key for key, value in stored.items() if value == _IN_THE_POLICY]:
            trained = dict(flatten(trained_settings(parse_policy(policy_file)[1], set(), {}, False)))
            files += [f"{key}={trained[key]}" for key in embedded]
        episodes = f"nightly.episodes={min(self.episodes, today.nightly.episodes)}"
        return load_settings([*overrides, *files, episodes, as_override("plugins", today.plugins)])

    @property
    def successes(self) -> Array:
        return ~np.isin(np.arange(self.episodes), self.failed)

    def dump(self) -> bytes:
        """Return the baseline's file, in which `overrides` has the key `words`."""
        fields = {"words" if name == "overrides" else name: value for name, value in asdict(self).items()}
        return json.dumps({"version": BASELINE_FORMAT_VERSION, **fields}).encode() + b"\n"

    @classmethod
    def parse(cls, data: bytes) -> "Baseline":
        fields = json.loads(data)
        if (version := fields.pop("version")) != BASELINE_FORMAT_VERSION:
            raise RunFailed(
                f"the baseline has format version {version}; this release reads {BASELINE_FORMAT_VERSION}"
            )
        return cls(overrides=fields.pop("words"), **fields)


@dataclass(frozen=True)
class Champion:
    name: str
    """The value of `policy=` that loads the champion."""
    file: bytes
    baseline: Baseline
    settings: Settings
    """The settings that the baseline was measured with."""
    env_configs: EnvConfigs


def find_champion(store: MlflowStore, kind: str, today: Settings) -> Champion:
    """Return the promoted policy of this kind, or the shipped one if none has been promoted."""
    if version := Registry(store).champion(kind):
        name, data = version_uri(version), store.get(version.run_id or "", version.tags.get(BASELINE_TAG, ""))
    else:
        name, data = kind, (SHIPPED / f"{kind}.json").read_bytes()
    if not data:
        raise BadInput(f"the champion has no baseline; run `aerograsp promote policy={name}`")
    file, baseline = read_policy_file(name, today), Baseline.parse(data)
    settings = baseline.settings(today, file)
    return Champion(name, file, baseline, settings, EnvConfigs.of(settings))
