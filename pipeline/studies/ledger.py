"""Findings in MLflow: an experiment for each study, in which each variant and seed is one run."""

import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run

from aerograsp.pipeline.errors import BadInput
from aerograsp.pipeline.experiment.interrupts import uninterrupted
from aerograsp.pipeline.experiment.stage import digest_of
from aerograsp.pipeline.experiment.tracking import experiment_id, open_store

from .catalogue import STUDIES
from .findings import Finding, Findings, Setup

_FILE = "finding.json"
_SETUP, _SLOT, _CONTENT, _RECORDED = (
    f"aerograsp.{name}" for name in ("setup", "slot", "content", "recorded")
)
_HEADLINES = ("success_pct", "alignment_p90_mm")


class Ledger:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._client: MlflowClient = open_store(home)

    @uninterrupted()
    def record(self, setup: Setup, finding: Finding) -> None:
        """A run counts once it has its time of recording, which is written last."""
        client, entry = self._client, finding.entry
        experiment = experiment_id(client, self._home, entry.study)
        slot = digest_of([asdict(setup), asdict(entry)])
        content = digest_of(asdict(replace(finding, commit="")))
        runs = client.search_runs([experiment], f"tags.`{_SLOT}` = '{slot}'")
        name = f"{entry.variant} seed {entry.seed}"
        tags = {_SETUP: digest_of(asdict(setup)), _SLOT: slot, _CONTENT: content}
        run = next((run for run in runs if run.data.tags[_CONTENT] == content), None) or client.create_run(
            experiment, tags=tags | {"mlflow.source.git.commit": finding.commit}
        )
        if _RECORDED not in run.data.tags:
            self._fill(run, setup, replace(finding, run_id=run.info.run_id))
        for other in runs:
            if other is not run:
                status = other.info.status.replace("RUNNING", "KILLED")
                client.update_run(other.info.run_id, status, f"{name} (superseded)")
        client.update_run(run.info.run_id, name=name)
        client.set_terminated(run.info.run_id, "FAILED" if finding.failure else "FINISHED")
        client.set_tag(run.info.run_id, _RECORDED, time.time_ns())

    def read(self, profile: str | None) -> Findings:
        """Of the latest reproduction: the latest with this profile, if there is one."""
        found = map(self._client.get_experiment_by_name, STUDIES)
        experiments = [each.experiment_id for each in found if each and each.lifecycle_stage == "active"]
        runs = self._client.search_runs(experiments, f"tags.`{_RECORDED}` != ''", max_results=50_000)
        if not runs:
            raise BadInput(
                f"{self._home} holds no reproduction; run `reproduce` first, or choose another home="
            )
        runs.sort(key=lambda run: (run.data.params["profile"] == profile, int(run.data.tags[_RECORDED])))
        setup = runs[-1].data.tags[_SETUP]
        latest = {run.data.tags[_SLOT]: run for run in runs if run.data.tags[_SETUP] == setup}
        parts = [Findings.parse(self.artifact(run.info.run_id, _FILE) or b"") for run in latest.values()]
        return Findings.of(parts[0].setup, (finding for part in parts for finding in part.by_entry.values()))

    def artifact(self, run_id: str, name: str) -> bytes | None:
        if not self._client.search_runs(self._all_experiments(), f"attributes.run_id = '{run_id}'"):
            return None
        if name not in (each.path for each in self._client.list_artifacts(run_id)):
            return None
        with tempfile.TemporaryDirectory() as folder:
            return Path(self._client.download_artifacts(run_id, name, folder)).read_bytes()

    def _all_experiments(self) -> list[str]:
        return [each.experiment_id for each in self._client.search_experiments()]

    def _fill(self, run: Run, setup: Setup, finding: Finding) -> None:
        """Few parameters and metrics, so that MLflow's comparison of the runs shows what matters."""
        facts = {
            "variant": finding.entry.variant,
            "seed": finding.entry.seed,
            "env_steps": finding.env_steps,
            "profile": setup.profile,
            "changes": ", ".join(setup.changes) or "none",
        }
        at = run.info.start_time
        metrics = [Metric("validation_success_pct", 100 * share, at, steps) for steps, share in finding.curve]
        metrics += [
            Metric(f"{name}/{test}", measured.figures[name], at, finding.env_steps)
            for test, measured in finding.tests.items()
            for name in _HEADLINES
            if name in measured.figures
        ]
        self._client.log_batch(run.info.run_id, metrics, [Param(key, str(facts[key])) for key in facts])
        self._client.log_text(run.info.run_id, Findings.of(setup, [finding]).dump(), _FILE)
