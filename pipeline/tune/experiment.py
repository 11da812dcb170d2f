"""One command's hold on a storage: its lock, its MLflow run, and a Ray that starts only if there is work."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from rich.console import Console

from aerograsp.pipeline.cluster.capacity import require_room
from aerograsp.pipeline.cluster.health import examine, require_health
from aerograsp.pipeline.cluster.local import local_ray
from aerograsp.pipeline.cluster.shared import shared_ray
from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.core.errors import Failure, RunFailed
from aerograsp.pipeline.core.paths import writable_folder
from aerograsp.pipeline.core.ray_address import ray_address
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import OPTIONS, Resources, Settings
from aerograsp.pipeline.stages.identity import code_of, stage_libraries
from aerograsp.pipeline.stages.stage import POLICY_FILE, Result
from aerograsp.pipeline.storage.base import Storage
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.storage.places import open_out, open_storage
from aerograsp.pipeline.tracking.runs import RunTracker, storage_id
from aerograsp.pipeline.tracking.store import MlflowStore

from .stage_scheduler import Outcome, Plan, StageScheduler
from .sweep import run_sweep

NIGHTS = "nightly"


class Experiment:
    def __init__(
        self,
        resources: dict[str, Resources],
        storage: Storage,
        out: Storage,
        tracker: RunTracker,
        scratch: Path | None,
    ) -> None:
        self._resources, self.storage, self.out, self.tracker = resources, storage, out, tracker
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
        scheduler = StageScheduler(plan, self.storage, self._console.print)
        self.failures = scheduler.failures
        self._report_reuse(scheduler)
        if scheduler.ready:
            with ExitStack() as stack:
                scratch = self._cluster_scratch or stack.enter_context(local_ray())
                run_sweep(scheduler, self._resources, self.tracker, self._console, scratch)
            self._report_reuse(scheduler)
        for stage in [*scheduler.running.values(), *scheduler.ready]:
            scheduler.fail(stage, "it was stopped")
        return scheduler.outcome

    def _report_reuse(self, scheduler: StageScheduler) -> None:
        while scheduler.reused:
            stage, result = scheduler.reused.pop(0)
            self.tracker.finish(stage, result, self.storage)
            self._console.print(f"{stage.title}: already done")


@contextmanager
def open_experiment(
    settings: Settings, name: str, kinds: Sequence[str] = ("teacher", "student"), night: str = ""
) -> Iterator[Experiment]:
    """Raises RunFailed at the end if any trial failed; the other seeds have finished by then.

    `packages` are those whose resources it will ask for. A night has a folder and a lock apart from the
    day's work.
    """
    resources = settings.requested_resources()
    with ExitStack() as stack:
        store = MlflowStore(settings)
        scratch = stack.enter_context(shared_ray()) if ray_address() else None
        for kind in kinds:
            require_room(resources[kind], kind)
        area = open_storage(settings).within(NIGHTS if night else "")
        out = open_out(settings, name)
        if scratch:
            require_health(examine(area, {}, {}))
        # Only one command at a time writes to a store that is a file.
        for place in dict.fromkeys(
            [area] if store.server else [Folder(writable_folder("home", settings.home)), area]
        ):
            stack.enter_context(place.held())
        tracker = RunTracker(store, settings, name, storage_id(area) if store.server else "")
        experiment = Experiment(resources, area.within(night), out, tracker, scratch)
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


def run_name(settings: Settings, env_configs: EnvConfigs) -> str:
    chosen = {name: value for name, value in asdict(settings).items() if name not in OPTIONS}
    code = [code_of(kind) for kind in ("teacher", "student", "evaluation")]
    # The env config holds the digests of the files that the settings name.
    return f"{settings.profile}-{digest_of([chosen, code, stage_libraries(), asdict(env_configs.base)])}"
