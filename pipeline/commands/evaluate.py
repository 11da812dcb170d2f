"""`evaluate` scores one policy on this machine, without Ray, and adds the score to MLflow."""

import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from aerograsp.pipeline.core.digests import as_record, digest_of
from aerograsp.pipeline.core.display import live_status, log, with_elapsed_time
from aerograsp.pipeline.core.errors import Failure, without_secrets
from aerograsp.pipeline.core.paths import writable_folder
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.evaluation.lookup import MLFLOW_SCHEMES, find_policy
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
from aerograsp.pipeline.settings.naming import changed_settings, joined, short_changes
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.stage import EPISODES_FILE
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.storage.places import local_out
from aerograsp.policies.files import weights_digest
from aerograsp.policies.networks.policy import Policy

from .invocation import Suggestion
from .scoring_progress import score_with_progress

SUMMARY_FORMAT_VERSION = 1


def evaluate(settings: Settings, env_configs: EnvConfigs) -> Suggestion | None:
    policy, cell, metadata, out = prepare(settings, env_configs, "evaluate")
    episodes = score_with_progress(cell, policy)
    metrics = summarise(episodes)
    summary = {
        "version": SUMMARY_FORMAT_VERSION,
        "scored": metadata,
        "weights": weights_digest(policy),
        "cell": as_record(cell),
        **metrics,
    }
    files = {
        EPISODES_FILE: episodes.to_csv(index=False).encode(),
        "summary.json": json.dumps(summary, indent=2).encode(),
    }
    out.write_all(files)
    short_name = Path(settings.policy).name.removesuffix(".safetensors")
    if settings.policy.startswith(MLFLOW_SCHEMES):
        short_name = policy.kind
    label = policy_label(metadata | {"policy": short_name})
    print(markdown(pd.DataFrame([{"policy": label, "condition": settings.condition, **metrics}])))
    print(f"Saved in {out.location()}", flush=True)
    _track(settings, short_name, {"weights": weights_digest(policy)}, metrics, files)
    return _replay_of_first_failure(settings, episodes)


def _track(
    settings: Settings,
    policy_name: str,
    parameters: dict[str, str],
    metrics: dict[str, float],
    files: dict[str, bytes],
) -> None:
    """Add the score to MLflow. The result is saved already, so a store that refuses it fails nothing."""
    with live_status(with_elapsed_time("Adding the score to MLflow")):
        from aerograsp.pipeline.tracking.evaluations import record_evaluation
        from aerograsp.pipeline.tracking.store import MlflowStore

        name = settings.name or joined([policy_name, settings.condition, *short_changes(settings)])
        parameters = (
            parameters
            | {"policy": settings.policy, "condition": settings.condition}
            | changed_settings(settings)
        )
        try:
            if not (store := MlflowStore(settings)).server:
                writable_folder("home", settings.home)
            store.retry(lambda: record_evaluation(store, name, parameters, metrics, files))
        except Failure as failure:
            log(without_secrets(f"The score was not added to MLflow: {failure}"))


def _replay_of_first_failure(settings: Settings, episodes: pd.DataFrame) -> Suggestion | None:
    failures = episodes[episodes["success"] == 0]
    if failures.empty:
        return None
    seed, episode, end = failures[["seed", "episode", "end"]].iloc[0]
    chosen = {"policy": settings.policy, "eval_seeds": [int(seed)], "episode": episode}
    return Suggestion(f"To replay the first failure ({end})", "play", chosen)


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
