"""One command's hold on a home: its lock, its MLflow run, and a Ray that starts only if there is work."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from aerograsp.pipeline.errors import BadInput, RunFailed
from aerograsp.pipeline.folders import writable_folder
from aerograsp.pipeline.settings.schema import Settings

from .cluster import local_ray
from .jobs import run_job
from .source import source_digest
from .stage import Result, Stage, digest_of
from .storage import Storage
from .tracking import Tracker

# These choose what a command does with an experiment, not which experiment it is.
_NOT_IDENTITY = ("stage", "policy", "episode", "condition", "out", "home", "port")


class Experiment:
    def __init__(self, settings: Settings, home: Path, cleanup: ExitStack) -> None:
        self.settings, self.storage, self._cleanup = settings, Storage(home), cleanup
        facts = {name: value for name, value in asdict(settings).items() if name not in _NOT_IDENTITY}
        sources = [source_digest(package) for package in ("teacher", "student", "evaluation")]
        name = f"{settings.profile}-{digest_of([facts, sources])}"
        self.out = writable_folder("out", settings.out or str(home / "results" / name))
        self.tracker = Tracker(home, settings, name)
        self.failures: list[str] = []
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

    @cached_property
    def _scratch(self) -> Path:
        return self._cleanup.enter_context(local_ray())

    def complete(
        self, trainable: type | Callable[..., Any], shared: dict[str, Any], stages: list[Stage]
    ) -> dict[str, Result]:
        """Run the stages that have no result yet. Returns every result that there then is, by stage key."""
        missing = []
        for stage in stages:
            if result := stage.result(self.storage):
                self.tracker.finish(stage, result, self.storage)
                self._console.print(f"{stage.title}: already done")
            else:
                missing.append(stage)
        if missing:
            columns = (
                TextColumn("{task.description:42}"),
                BarColumn(),
                TaskProgressColumn(),
                TimeElapsedColumn(),
            )
            with Progress(*columns, console=self._console) as bars:
                errors = run_job(trainable, shared, missing, self.storage, self.tracker, bars, self._scratch)
            unfinished = [stage for stage in missing if not stage.result(self.storage)]
            self.failures += [
                f"{stage.title} failed: {errors.get(stage.key, 'it was stopped')}" for stage in unfinished
            ]
        return {stage.key: result for stage in stages if (result := stage.result(self.storage))}


@contextmanager
def open_experiment(settings: Settings) -> Iterator[Experiment]:
    """Raises RunFailed at the end if any trial failed; the other seeds have finished by then."""
    for name, part in (("teacher", settings.teacher), ("student", settings.student)):
        if part.resources.learner_gpus and not torch.cuda.is_available():  # Tune would wait for one for ever
            raise BadInput(f"{name}.resources.learner_gpus must be 0, since PyTorch finds no GPU here")
    home = writable_folder("home", settings.home)
    with ExitStack() as cleanup:
        try:
            cleanup.enter_context(FileLock(home / "training.lock", timeout=0))
        except Timeout:
            raise BadInput(
                f"another command is training in {home}; wait for it, or choose another home="
            ) from None
        experiment, status = Experiment(settings, home, cleanup), "FAILED"
        try:
            yield experiment
            if experiment.failures:
                raise RunFailed(
                    "; ".join(experiment.failures) + " (tracebacks are in each MLflow run's error.txt)"
                )
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            experiment.tracker.end_running(status)
