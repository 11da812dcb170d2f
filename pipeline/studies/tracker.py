"""Findings in MLflow: an experiment for each study, in which each variant and seed is one run."""

import time
from dataclasses import asdict, replace

from mlflow.entities import Metric, Param, Run

from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.core.errors import BadInput, RunFailed
from aerograsp.pipeline.tracking.keyed_runs import STORAGE_TAG, KeyedRuns
from aerograsp.pipeline.tracking.store import MlflowStore, retried

from .catalogue import STUDIES
from .findings import Finding, Findings, Setup

_FILE = "finding.json"
_SETUP, _SLOT, _CONTENT, _RECORDED = (
    f"aerograsp.{name}" for name in ("setup", "slot", "content", "recorded")
)
_HEADLINE_METRICS = ("success_pct", "alignment_p90_mm")


def _time_ms(run: Run) -> int:
    return int(run.data.tags[_RECORDED]) // 1_000_000


class StudyTracker:
    def __init__(self, store: MlflowStore) -> None:
        store.ping()
        self.store, self._client = store, store.client

    @retried
    def record(self, setup: Setup, finding: Finding) -> None:
        """Log a finding as a run. The run counts only once it has its `recorded` tag, which is set last."""
        client, experiment = self._client, self.store.experiment_id(finding.run.study)
        slot = digest_of([asdict(setup), asdict(finding.run)])
        content = digest_of(replace(finding, commit="").as_record())
        runs = client.search_runs([experiment], f"tags.`{_SLOT}` = '{slot}'")
        run = next((run for run in runs if run.data.tags[_CONTENT] == content), None)
        current = max((other for other in runs if _RECORDED in other.data.tags), key=_time_ms, default=None)
        if current and (current is run or not finding.replaces(self._read(current)[1])):
            return
        tags = {_SETUP: digest_of(asdict(setup)), _SLOT: slot, _CONTENT: content}
        run = run or client.create_run(experiment, tags=tags | {"mlflow.source.git.commit": finding.commit})
        if _RECORDED not in run.data.tags:
            self._log_finding(run, setup, replace(finding, run_id=run.info.run_id))
        name = f"{finding.run.variant} seed {finding.run.seed}"
        for other in runs:
            if other is not run:
                status = other.info.status.replace("RUNNING", "KILLED")
                client.update_run(other.info.run_id, status, f"{name} (superseded)")
        client.update_run(run.info.run_id, name=name)
        status = "FINISHED" if finding.complete else "FAILED" if finding.failure else "KILLED"
        client.set_terminated(run.info.run_id, status)
        client.set_tag(run.info.run_id, _RECORDED, time.time_ns())

    @retried
    def latest(self, profile: str) -> Findings:
        """Return the latest reproduction with this profile, or the latest of any if it has none."""
        runs = self._recorded()
        if not runs:
            raise BadInput(
                f"{self.store.name} holds no reproduction; run `reproduce` first, or choose another home="
            )
        last = [run for run in runs if run.data.params["profile"] == profile][-1:] or runs[-1:]
        return self._findings(self._read(last[0])[0], runs)

    @retried
    def findings(self, setup: Setup) -> Findings:
        return self._findings(setup, self._recorded())

    @retried
    def policy_run(self, cell_run_id: str) -> str:
        """Return the ID of the run of the stage whose policy a cell scored."""
        cell = self._client.get_run(cell_run_id)
        folder = cell.data.tags["input.policy"]
        stages = KeyedRuns(self.store, cell.info.experiment_id, cell.data.tags.get(STORAGE_TAG, ""))
        if not (run := stages.find(folder.rpartition("-")[2])):
            raise BadInput(f"the run of {folder} is no longer in {self.store.name}")
        return run.info.run_id

    def _findings(self, setup: Setup, runs: list[Run]) -> Findings:
        setup_digest = digest_of(asdict(setup))
        latest = {run.data.tags[_SLOT]: run for run in runs if run.data.tags[_SETUP] == setup_digest}
        return Findings(setup, (self._read(run)[1] for run in latest.values()))

    def _recorded(self) -> list[Run]:
        """Return the recorded runs of every study, oldest first."""
        studies = filter(None, map(self._client.get_experiment_by_name, STUDIES))
        experiments = [study.experiment_id for study in studies if study.lifecycle_stage == "active"]
        runs = self._client.search_runs(experiments, f"tags.`{_RECORDED}` != ''", max_results=50_000)
        return sorted(runs, key=_time_ms)

    def _read(self, run: Run) -> tuple[Setup, Finding]:
        try:
            findings = Findings.parse(self.store.get(run.info.run_id, _FILE) or b"")
            (finding,) = findings.by_run.values()
            return findings.setup, replace(finding, recorded_ms=_time_ms(run))
        except ValueError as error:
            raise RunFailed(
                f"cannot read {run.info.artifact_uri}/{_FILE} ({error}); delete that run and reproduce it"
            ) from error

    def _log_finding(self, run: Run, setup: Setup, finding: Finding) -> None:
        """Log the finding, with only a few parameters and metrics, so that runs are easy to compare."""
        params = {
            "variant": finding.run.variant,
            "seed": finding.run.seed,
            "env_steps": finding.env_steps,
            "profile": setup.profile,
            "changes": ", ".join(setup.changes) or "none",
        }
        at = run.info.start_time
        metrics = [Metric("validation_success_pct", 100 * rate, at, steps) for steps, rate in finding.curve]
        metrics += [
            Metric(f"{name}/{evaluation}", result.metrics[name], at, finding.env_steps)
            for evaluation, result in finding.evaluations.items()
            for name in _HEADLINE_METRICS
            if name in result.metrics
        ]
        self._client.log_batch(run.info.run_id, metrics, [Param(key, str(params[key])) for key in params])
        self._client.log_text(run.info.run_id, Findings(setup, [finding]).dump(), _FILE)
