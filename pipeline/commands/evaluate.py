"""`evaluate` scores one policy on this machine, without Ray."""

import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from aerograsp.pipeline.core.digests import as_record, digest_of
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.evaluation.lookup import find_policy
from aerograsp.pipeline.evaluation.metadata import (
    Metadata,
    describe,
    env_metadata,
    policy_label,
    policy_metadata,
)
from aerograsp.pipeline.evaluation.summary import summarise
from aerograsp.pipeline.evaluation.table import markdown
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.stage import EPISODES_FILE
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.storage.places import local_out
from aerograsp.policies.files import weights_digest
from aerograsp.policies.networks.policy import Policy

SUMMARY_FORMAT_VERSION = 1


def evaluate(settings: Settings, env_configs: EnvConfigs) -> None:
    policy, cell, metadata, out = prepare(settings, env_configs, "evaluate")
    episodes = cell.score(policy)
    out.write(EPISODES_FILE, episodes.to_csv(index=False).encode())
    metrics = summarise(episodes)
    summary = {
        "version": SUMMARY_FORMAT_VERSION,
        "scored": metadata,
        "weights": weights_digest(policy),
        "cell": as_record(cell),
        **metrics,
    }
    out.write("summary.json", json.dumps(summary, indent=2).encode())
    label = policy_label(metadata | {"policy": Path(settings.policy).name.removesuffix(".safetensors")})
    print(markdown(pd.DataFrame([{"policy": label, "condition": settings.condition, **metrics}])))
    print(f"Saved in {out.location()}")


def prepare(settings: Settings, env_configs: EnvConfigs, label: str) -> tuple[Policy, Cell, Metadata, Folder]:
    """Announce what will run, and return the policy, its cell, their metadata and the output folder."""
    policy, file = find_policy(settings.policy, settings, env_configs)
    cell = Cell.of(env_configs.scored(settings.condition, policy.uses_cameras), settings)
    # The default folder is named for what goes into it, so that no other result is overwritten.
    out = local_out(settings, f"{label}-{digest_of([weights_digest(policy), asdict(cell)])}")
    metadata = (
        policy_metadata(settings.policy, file)
        | env_metadata(env_configs, settings.object)
        | {"condition": settings.condition}
    )
    print(f"Running {describe(metadata)}\n", flush=True)
    return policy, cell, metadata, out
