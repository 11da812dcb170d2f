"""One command's hold on a home: its lock, its MLflow run, and a Ray that starts only if there is work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from aerograsp.pipeline.errors import BadInput, RunFailed
from aerograsp.pipeline.folders import writable_folder
from aerograsp.pipeline.settings.schema import NOT_IDENTITY, Settings

from .agenda import Agenda, Outcome, Plan
from .cluster import local_ray
from .source import source_digest
from .stage import digest_of
from .storage import Storage
from .sweep import run_sweep
from .tracking import Tracker


class Experiment:
    def __init__(self, settings: Settings, home: Path) -> None:
        self.settings, self.storage = settings, Storage(home)
        facts = {name: value for name, value in asdict(settings).items() if name not in NOT_IDENTITY}
        sources = [source_digest(package) for package in ("teacher", "student", "evaluation")]
        name = f"{settings.profile}-{digest_of([facts, sources])}"
        self.out = writable_folder("out", settings.out or str(home / "results" / name))
        self.tracker = Tracker(home, settings, name)
        self.failures: dict[str, str] = {}
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

    def complete(self, plan: Plan[Outcome]) -> Outcome:
        """Run the plan's stages that have no result yet. What builds on a failed one is left out."""
        agenda = Agenda(plan, self.storage)
        self.failures = agenda.failures
        self._report_reuse(agenda)
        if agenda.ready:
            columns = (
                TextColumn("{task.description:42}"),
                BarColumn(),
                TaskProgressColumn(),
                TimeElapsedColumn(),
            )
            with local_ray() as scratch, Progress(*columns, console=self._console) as bars:
                run_sweep(agenda, self.settings, self.tracker, bars, scratch)
            self._report_reuse(agenda)
        for stage in [*agenda.under_way.values(), *agenda.ready]:
            agenda.fail(stage, "it was stopped")
        return agenda.outcome

    def _report_reuse(self, agenda: Agenda) -> None:
        while agenda.reused:
            stage, result = agenda.reused.pop(0)
            self.tracker.finish(stage, result, self.storage)
            self._console.print(f"{stage.title}: already done")


@contextmanager
def open_experiment(settings: Settings) -> Iterator[Experiment]:
    """Raises RunFailed at the end if any trial failed; the other seeds have finished by then."""
    for name, part in (("teacher", settings.teacher), ("student", settings.student)):
        if part.resources.learner_gpus and not torch.cuda.is_available():  # Tune would wait for one for ever
            raise BadInput(f"{name}.resources.learner_gpus must be 0, since PyTorch finds no GPU here")
    home = writable_folder("home", settings.home)
    try:
        held = FileLock(home / "training.lock", timeout=0).acquire()
    except Timeout:
        raise BadInput(
            f"another command is training in {home}; wait for it, or choose another home="
        ) from None
    with held:
        experiment, status = Experiment(settings, home), "FAILED"
        try:
            yield experiment
            if experiment.failures:
                raise RunFailed(
                    "; ".join(experiment.failures.values())
                    + " (tracebacks are in each MLflow run's error.txt)"
                )
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            experiment.tracker.end_running(status)
