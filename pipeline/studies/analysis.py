"""A reproduction's runs as tables, for notebooks."""

import io
from dataclasses import asdict

import pandas as pd

from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.core.paths import user_path
from aerograsp.pipeline.settings.changes import as_override
from aerograsp.pipeline.settings.command_keys import reads
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.stages.stage import EPISODES_FILE, POLICY_FILE
from aerograsp.pipeline.tracking.store import MlflowStore

from .catalogue import STUDIES, Entry, Test
from .tracker import StudyTracker


class Analysis:
    """Of the latest reproduction in a home. A cell is named by the ID of its run."""

    def __init__(self, home: str, profile: str = "fast") -> None:
        self._home = user_path(home)
        self._study_tracker = StudyTracker(MlflowStore.existing(load_settings([f"home={home}"])))
        self.findings = self._study_tracker.latest(profile)

    def cells(self) -> pd.DataFrame:
        """A row for each score, with all of its figures."""
        rows = [
            {**asdict(finding.entry), "test": test, "run_id": measured.run_id, **measured.figures}
            for finding in self.findings.by_entry.values()
            for test, measured in finding.tests.items()
            if "success_pct" in measured.figures
        ]
        return pd.DataFrame(rows).sort_values(["study", "variant", "test", "seed"], ignore_index=True)

    def episodes(self, run_id: str) -> pd.DataFrame:
        self._place(run_id)
        if not (table := self._study_tracker.artifact(run_id, EPISODES_FILE)):
            raise BadInput(f"the run {run_id} has no {EPISODES_FILE} in {self._study_tracker.store.name}")
        return pd.read_csv(io.BytesIO(table))

    def replay_words(self, run_id: str, seed: int, episode: int) -> list[str]:
        """The arguments with which `aerograsp play` flies one of a cell's episodes again.

        A scan is named without its folder.
        """
        entry, name = self._place(run_id)
        test, setup = STUDIES[entry.study].tests(entry.variant)[name], self.findings.setup
        changes = test.settings | {f"object.{key}": value for key, value in test.object.items()}
        overrides = [*setup.changes, *(as_override(key, value) for key, value in changes.items())]
        return [
            f"profile={setup.profile}",
            *(override for override in overrides if _bears_on(override, test, overrides)),
            f"condition={test.condition}",
            f"home={self._home}",
            f"policy=runs:/{self._study_tracker.policy_run(run_id)}/{POLICY_FILE}",
            f"eval_seeds=[{seed}]",
            f"episode={episode}",
        ]

    def _place(self, run_id: str) -> tuple[Entry, str]:
        for finding in self.findings.by_entry.values():
            for test, measured in finding.tests.items():
                if measured.run_id == run_id:
                    return finding.entry, test
        raise BadInput(f"{run_id!r} is no cell of this reproduction")


def _bears_on(override: str, test: Test, overrides: list[str]) -> bool:
    """Say whether `play` would use this word for an episode of the test. It refuses any other."""
    key = override.partition("=")[0]
    if key.startswith("conditions."):
        return key.startswith(f"conditions.{test.condition}.")
    if key.startswith("shapes."):
        shapes = [
            each.removeprefix("object.shape=") for each in overrides if each.startswith("object.shape=")
        ]
        return any(shape == "random" or key.startswith(f"shapes.{shape}.") for shape in shapes[-1:])
    if key == "cameras":
        return test.policy != "teacher"
    return reads("play", key)
