"""One MLflow run for each training seed, with its curves across the stages, its scores and its policy."""

import re
from dataclasses import asdict, dataclass

import pandas as pd
from mlflow.entities import Metric

from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.core.progress import History
from aerograsp.pipeline.settings.naming import changed_settings
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.stage import POLICY_FILE, Stage

from .curves import CurveLog
from .keyed_runs import KeyedRuns
from .store import MlflowStore, retried

LAST_STUDENT_STAGE = "student/consolidation"
_CURVES = re.compile(
    r"(train|validation)/(success|acquired|return|episode_steps|alignment_p90_mm)|loss/(?!perception).*|kl"
)
_POLICY_TAG, _TABLE_FILE = "policy", "table3.json"


@dataclass(frozen=True)
class ExperimentName:
    title: str
    """The name that users see."""
    key: str
    """A name that no other experiment has. It finds the experiment's run, and names its results folder."""
    settings_digest: str
    """A digest of the title, the code and all the settings but the training seeds."""


class SeedRun:
    """The run of one seed. Later commands with the same settings add to it."""

    def __init__(
        self, store: MlflowStore, runs: KeyedRuns, settings: Settings, name: ExperimentName, seed: int
    ) -> None:
        self.store, self._client, self._runs = store, store.client, runs
        self._key, self._title = digest_of([name.settings_digest, seed]), f"{name.title}/seed{seed}"
        self._parameters = {"name": name.title, "seed": seed, "profile": settings.profile} | changed_settings(
            settings
        )
        self._config = asdict(settings) | {"seeds": [seed]}
        self._policy_order = [
            *(f"teacher/{stage}" for stage in settings.teacher.curriculum),
            LAST_STUDENT_STAGE,
        ]
        self._histories: dict[str, History] = {}
        self._logs: dict[str, CurveLog] = {}
        self._policy: tuple[str, bytes] | None = None
        self._open()

    def restart(self, stage: Stage) -> None:
        """Forget how much of a stage's history was sent, since it may resume from an earlier checkpoint."""
        self._logs.pop(stage.identity["stage"], None)

    @retried
    def log(self, stage: Stage, history: History) -> None:
        name = stage.identity["stage"]
        self._histories[name] = history
        if not self._send(name):  # The stage was trained afresh, so the run's curves are another policy's.
            self._runs.supersede(self._run.info.run_id, self._key, self._title)
            # It would count twice in its group. Its stages' runs keep all of it, and MLflow can restore it.
            self._client.delete_run(self._run.info.run_id)
            self._open()
            for earlier in self._histories:
                self._send(earlier)
            if self._policy:
                self.add_policy(*self._policy)

    @retried
    def add_policy(self, stage_name: str, file: bytes) -> None:
        """Store a stage's policy, unless the run has that of a later stage."""
        stored = self._client.get_run(self._run.info.run_id).data.tags.get(_POLICY_TAG)
        later = self._policy_order[self._policy_order.index(stored) + 1 :] if stored else self._policy_order
        if stage_name in self._policy_order:
            self._policy = stage_name, file
        if stage_name in later:
            self.store.put(self._run.info.run_id, POLICY_FILE, file)
            self._client.set_tag(self._run.info.run_id, _POLICY_TAG, stage_name)

    @retried
    def publish(self, table: pd.DataFrame, text: str) -> None:
        """Log the seed's rows of Table III. MLflow's tables only grow, so the table waits for every score."""
        info, scored = self._run.info, table.reindex(columns=["policy", "condition", "success_pct"]).dropna()
        points = [
            Metric(f"success_pct/{row.policy}/{row.condition}", row.success_pct, info.start_time, 0)
            for row in scored.itertuples()
        ]
        self._client.log_batch(info.run_id, points)
        self._client.log_text(info.run_id, text, "table3.md")
        stored = [artifact.path for artifact in self._client.list_artifacts(info.run_id)]
        if len(scored) == len(table) and _TABLE_FILE not in stored:
            self._client.log_table(info.run_id, table, _TABLE_FILE)

    @retried
    def end(self, status: str) -> None:
        self._client.set_terminated(self._run.info.run_id, status)

    def _open(self) -> None:
        self._run = self._runs.open(self._key, self._title, self._parameters, self._config, {})
        self._logs.clear()

    def _send(self, name: str) -> bool:
        if name not in self._logs:
            self._logs[name] = CurveLog(self._client, self._run.info.run_id, f"mlflow.aerograsp.rows.{name}")
        return self._logs[name].send(self._curves(name))

    def _curves(self, name: str) -> History:
        """Return a stage's main metrics under its kind's prefix, with epochs counted across the stages."""
        kind, earlier = name.partition("/")[0], list(self._histories)
        epochs_before = sum(
            _is_epoch(other, values)
            for other in earlier[: earlier.index(name)]
            for _, values in self._histories[other]
        )
        return [
            (
                step + epochs_before if _is_epoch(name, values) else step,
                {f"{kind}/{key}": value for key, value in values.items() if _CURVES.fullmatch(key)},
            )
            for step, values in self._histories[name]
        ]


def _is_epoch(stage_name: str, values: dict[str, float]) -> bool:
    """Say whether a row of a stage's history is an epoch of imitation, whose step is the epoch's number."""
    return stage_name.startswith("student/") and "learning_rate" in values
