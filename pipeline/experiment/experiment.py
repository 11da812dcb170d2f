"""One command's hold on a storage: its lock, its MLflow run, and a Ray that starts only if there is work."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from rich.console import Console

from aerograsp.pipeline.cluster.address import ray_address
from aerograsp.pipeline.cluster.capacity import require_room
from aerograsp.pipeline.cluster.health import examine, require_health
from aerograsp.pipeline.cluster.local import local_ray
from aerograsp.pipeline.cluster.shared import shared_ray
from aerograsp.pipeline.errors import Failure, RunFailed
from aerograsp.pipeline.folders import writable_folder
from aerograsp.pipeline.settings.schema import NOT_IDENTITY, Settings
from aerograsp.pipeline.settings.worlds import stage_world
from aerograsp.pipeline.storage.base import Storage
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.storage.places import open_out, open_storage
from aerograsp.pipeline.tracking.runs import Tracker, storage_id
from aerograsp.pipeline.tracking.store import Store

from .agenda import Agenda, Outcome, Plan
from .source import source_digest
from .stage import POLICY_FILE, Result, digest_of
from .sweep import run_sweep

NIGHTS = "nightly"


class Experiment:
    def __init__(
        self, settings: Settings, storage: Storage, out: Storage, tracker: Tracker, scratch: Path | None
    ) -> None:
        self.settings, self.storage, self.out, self.tracker = settings, storage, out, tracker
        self.failures: dict[str, str] = {}
        self._cluster_scratch = scratch
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

    def complete(self, plan: Plan[Outcome]) -> Outcome:
        """Run the plan's stages that have no result yet. What builds on a failed one is left out."""
        try:
            return self._complete(plan)
        except BaseException:
            self.tracker.store.stop_waiting()  # so that no outage holds up the clearing up
            raise

    def deliver(self, name: str, seed: int, result: Result) -> str:
        """Copy a policy to where the user asked, under a plain name. Returns that place."""
        key = f"{name}-seed{seed}.safetensors"
        self.out.write(key, self.storage.read(f"{result.folder}/{POLICY_FILE}"))
        return self.out.location(key)

    def _complete(self, plan: Plan[Outcome]) -> Outcome:
        agenda = Agenda(plan, self.storage, self._console.print)
        self.failures = agenda.failures
        self._report_reuse(agenda)
        if agenda.ready:
            with ExitStack() as stack:
                scratch = self._cluster_scratch or stack.enter_context(local_ray())
                run_sweep(agenda, self.settings, self.tracker, self._console, scratch)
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
def open_experiment(
    settings: Settings, packages: Sequence[str] = ("teacher", "student"), night: str = "", name: str = ""
) -> Iterator[Experiment]:
    """Raises RunFailed at the end if any trial failed; the other seeds have finished by then.

    `packages` are those whose resources it will ask for. A night has a folder and a lock apart from the
    day's work.
    """
    name = name or run_name(settings)
    with ExitStack() as stack:
        store = Store(settings)
        scratch = stack.enter_context(shared_ray()) if ray_address() else None
        for package in packages:
            require_room(settings, package)
        area = open_storage(settings).within(NIGHTS if night else "")
        out = open_out(settings, name)
        if scratch:
            require_health(examine(area, {}, {}))
        # Only one command at a time writes to a store that is a file.
        for place in dict.fromkeys(
            [area] if store.server else [Folder(writable_folder("home", settings.home)), area]
        ):
            stack.enter_context(place.held())
        tracker = Tracker(store, settings, name, storage_id(area) if store.server else "")
        experiment = Experiment(settings, area.within(night), out, tracker, scratch)
        try:
            yield experiment
            if experiment.failures:
                causes = "; ".join(experiment.failures.values())
                raise RunFailed(f"{causes} (tracebacks are in each MLflow run's error.txt)")
        except BaseException as error:
            store.stop_waiting()
            with suppress(Failure):  # the next command ends them, and this one tells its first cause
                tracker.end_running("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        tracker.end_running("FINISHED")


def run_name(settings: Settings) -> str:
    facts = {name: value for name, value in asdict(settings).items() if name not in NOT_IDENTITY}
    sources = [source_digest(package) for package in ("teacher", "student", "evaluation")]
    # They hold the digests of the files that the settings name.
    worlds = [asdict(stage_world(settings, name)) for name in settings.teacher.curriculum]
    return f"{settings.profile}-{digest_of([facts, sources, worlds])}"
