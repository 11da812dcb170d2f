"""`evaluate` scores a policy or a controller without Ray, and adds the score to MLflow."""

import json
from dataclasses import asdict

import pandas as pd

from aerograsp.pipeline.core.background import call_in_background, start_in_background
from aerograsp.pipeline.core.digests import as_record, digest_of
from aerograsp.pipeline.core.display import live_status, log, with_elapsed_time
from aerograsp.pipeline.core.errors import Failure, without_secrets
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.evaluation.metadata import (
    describe,
    policy_label,
)
from aerograsp.pipeline.evaluation.subject import Subject, find_subject
from aerograsp.pipeline.evaluation.summary import summarise, summarise_objects
from aerograsp.pipeline.evaluation.table import markdown, object_table
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.naming import changed_settings
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.stage import EPISODES_FILE
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.storage.places import local_out

from .invocation import Suggestion
from .scoring_progress import score_with_progress

SUMMARY_FORMAT_VERSION = 1
_TRACKING = "aerograsp.pipeline.tracking.evaluations"  # It is not imported here, since MLflow loads slowly.


def evaluate(settings: Settings, env_configs: EnvConfigs) -> Suggestion | None:
    subject, cell, out = prepare(settings, env_configs, "evaluate")
    start_in_background(f"{_TRACKING}:create_local_store", settings)  # `_track` reports any failure.
    episodes = score_with_progress(cell, subject.agent)
    metrics, objects = summarise(episodes), summarise_objects(episodes)
    summary = {
        "version": SUMMARY_FORMAT_VERSION,
        "scored": subject.metadata,
        "weights": subject.digest,
        "cell": as_record(cell),
        **metrics,
        **({"objects": objects} if objects else {}),
    }
    files = {
        EPISODES_FILE: episodes.to_csv(index=False).encode(),
        "summary.json": json.dumps(summary, indent=2).encode(),
    }
    out.write_all(files)
    label = policy_label(subject.metadata | {"policy": subject.short_name})
    print(markdown(pd.DataFrame([{"policy": label, "condition": settings.condition, **metrics}])))
    if objects:
        print(object_table(objects), end="\n\n")
    print(f"Saved in {out.location()}", flush=True)
    _track(settings, subject, metrics, files)
    return _replay_of_first_failure(settings, episodes)


def _track(settings: Settings, subject: Subject, metrics: dict[str, float], files: dict[str, bytes]) -> None:
    """Add the score to MLflow. The result is saved already, so a store that refuses it fails nothing."""
    with live_status(with_elapsed_time("Adding the score to MLflow")):
        described = {key: str(value) for key, value in subject.metadata.items() if key != "object"}
        parameters = described | {"weights": subject.digest} | changed_settings(settings)
        try:
            call_in_background(
                f"{_TRACKING}:add_score", settings, subject.short_name, parameters, metrics, files
            )
        except Failure as failure:
            log(without_secrets(f"The score was not added to MLflow: {failure}"))


def _replay_of_first_failure(settings: Settings, episodes: pd.DataFrame) -> Suggestion | None:
    failures = episodes[episodes["success"] == 0]
    if failures.empty:
        return None
    seed, episode, end = failures[["seed", "episode", "end"]].iloc[0]
    chosen: dict[str, object] = {} if settings.controller else {"policy": settings.policy}
    chosen |= {"eval_seeds": [int(seed)], "episode": episode}
    return Suggestion(f"To replay the first failure ({end})", "play", chosen)


def prepare(settings: Settings, env_configs: EnvConfigs, label: str) -> tuple[Subject, Cell, Folder]:
    """Announce what will run, and return it with its cell and the output folder."""
    subject = find_subject(settings, env_configs)
    cell = Cell.of(env_configs.scored(settings.condition, subject.agent.uses_cameras), settings)
    # The default folder is named for what goes into it, so that no other result is overwritten.
    out = local_out(settings, f"{label}-{digest_of([subject.digest, asdict(cell), settings.runtime])}")
    print(f"Running {describe(subject.metadata)}\n", flush=True)
    return subject, cell, out
