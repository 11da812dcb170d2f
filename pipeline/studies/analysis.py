"""A reproduction's runs as tables, for notebooks."""

import io
from dataclasses import asdict

import pandas as pd

from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.settings.changes import as_override
from aerograsp.pipeline.settings.command_keys import reads
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.stages.stage import EPISODES_FILE, POLICY_FILE
from aerograsp.pipeline.tracking.store import MlflowStore

from .catalogue import STUDIES, EvalSpec, StudyRun
from .tracker import StudyTracker


class Analysis:
    """The latest reproduction in a home. A cell is one evaluation of one policy, named by its run's ID."""

    def __init__(self, home: str, profile: str = "fast") -> None:
        self._store = MlflowStore.existing(load_settings([f"home={home}"]))
        self.findings = StudyTracker(self._store).latest(profile)

    def cells(self) -> pd.DataFrame:
        """Return a row for each cell, with all of its metrics."""
        rows = [
            {**asdict(finding.run), "test": evaluation, "run_id": result.run_id, **result.metrics}
            for finding in self.findings.by_run.values()
            for evaluation, result in finding.evaluations.items()
            if "success_pct" in result.metrics
        ]
        return pd.DataFrame(rows).sort_values(["study", "variant", "test", "seed"], ignore_index=True)

    def episodes(self, run_id: str) -> pd.DataFrame:
        self._find_cell(run_id)
        if not (table := self._store.get(run_id, EPISODES_FILE)):
            raise BadInput(f"the run {run_id} has no {EPISODES_FILE} in {self._store.name}")
        return pd.read_csv(io.BytesIO(table))

    def replay_words(self, run_id: str, seed: int, episode: int) -> list[str]:
        """Return the overrides with which `aerograsp play` replays one of a cell's episodes.

        A scanned object's mesh is named without its folder.
        """
        run, name = self._find_cell(run_id)
        spec, setup = STUDIES[run.study].evaluations(run.variant)[name], self.findings.setup
        changes = spec.settings | {f"object.{key}": value for key, value in spec.object.items()}
        field = load_settings(
            [change for change in setup.changes if change.startswith("conditions.")]
        ).conditions["field"]
        changes |= {f"conditions.{spec.condition}.{key}": getattr(field, key) for key in spec.field_keys}
        overrides = [*setup.changes, *(as_override(key, value) for key, value in changes.items())]
        if spec.policy == "given":
            folder = f"{self._store.home}/given/{self.findings.by_run[run].weights}"
        else:
            folder = f"runs:/{StudyTracker(self._store).policy_run(run_id)}"
        return [
            f"profile={setup.profile}",
            *(override for override in overrides if _applies_to(override, spec, overrides)),
            f"condition={spec.condition}",
            f"home={self._store.home}",
            f"policy={folder}/{POLICY_FILE}",
            f"eval_seeds=[{seed}]",
            f"episode={episode}",
        ]

    def _find_cell(self, run_id: str) -> tuple[StudyRun, str]:
        for finding in self.findings.by_run.values():
            for evaluation, result in finding.evaluations.items():
                if result.run_id == run_id:
                    return finding.run, evaluation
        raise BadInput(f"{run_id!r} is not the run of a cell in this reproduction")


def _applies_to(override: str, spec: EvalSpec, overrides: list[str]) -> bool:
    """Say whether `play` would use this override in an episode of the evaluation. It refuses any other."""
    key = override.partition("=")[0]
    if key.startswith("conditions."):
        return key.startswith(f"conditions.{spec.condition}.")
    if key.startswith("shapes."):
        shapes = [other.partition("=")[2] for other in overrides if other.startswith("object.shape=")]
        return any(shape == "random" or key.startswith(f"shapes.{shape}.") for shape in shapes[-1:])
    if key == "cameras":
        return spec.policy != "teacher"
    return reads("play", key)
