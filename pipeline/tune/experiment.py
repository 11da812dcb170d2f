"""What one command holds while it trains: the storage lock, its MLflow run, and Ray if there is work."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from rich.console import Console

from aerograsp.pipeline.cluster.capacity import require_capacity
from aerograsp.pipeline.cluster.health import probe_nodes, require_health
from aerograsp.pipeline.cluster.local import local_ray
from aerograsp.pipeline.cluster.shared import shared_ray
from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.core.errors import Failure, RunFailed
from aerograsp.pipeline.core.paths import writable_folder
from aerograsp.pipeline.core.ray_address import ray_address
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import OPTIONS, ResourceRequest, Settings
from aerograsp.pipeline.stages.identity import code_of, stage_libraries
from aerograsp.pipeline.stages.stage import POLICY_FILE, Result
from aerograsp.pipeline.storage.base import Storage
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.storage.places import open_out, open_storage
from aerograsp.pipeline.tracking.runs import RunTracker, storage_id
from aerograsp.pipeline.tracking.store import MlflowStore

from .driver import run_stages
from .stage_scheduler import Outcome, Plan, StageScheduler

NIGHTLY = "nightly"


class Experiment:
    def __init__(
        self,
        resources: dict[str, ResourceRequest],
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
        """Run the plan's stages that have no result yet, except those that depend on a failed stage."""
        try:
            return self._complete(plan)
        except BaseException:
            self.tracker.store.stop_waiting()  # An MLflow outage must not delay the clean-up.
            raise

    def save_policy(self, name: str, seed: int, result: Result) -> str:
        """Copy a stage's policy to `out=` under a plain name, and return its location."""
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
                run_stages(scheduler, self._resources, self.tracker, self._console, scratch)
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
    """Yield an Experiment. If a trial failed, raise RunFailed at the end, after the other seeds finish.

    `kinds` are the kinds of stage whose resources must be available. `night` names a nightly run, which has
    its own folder and lock.
    """
    resources = settings.requested_resources()
    with ExitStack() as stack:
        store = MlflowStore(settings)
        scratch = stack.enter_context(shared_ray()) if ray_address() else None
        for kind in kinds:
            require_capacity(resources[kind], kind)
        storage = open_storage(settings).within(NIGHTLY if night else "")
        out = open_out(settings, name)
        if scratch:
            require_health(probe_nodes(storage, {}, {}))
        # Only one command at a time may write to an MLflow store that is a file, so its home is locked too.
        locked = [storage] if store.server else [Folder(writable_folder("home", settings.home)), storage]
        for area in dict.fromkeys(locked):
            stack.enter_context(area.locked())
        tracker = RunTracker(store, settings, name, storage_id(storage) if store.server else "")
        experiment = Experiment(resources, storage.within(night), out, tracker, scratch)
        try:
            yield experiment
            if experiment.failures:
                causes = "; ".join(experiment.failures.values())
                raise RunFailed(f"{causes} (tracebacks are in each MLflow run's error.txt)")
        except BaseException as error:
            store.stop_waiting()
            with suppress(Failure):  # The first error is the one to report. The next command ends the runs.
                tracker.end_running("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        tracker.end_running("FINISHED")


def run_name(settings: Settings, env_configs: EnvConfigs) -> str:
    chosen = {name: value for name, value in asdict(settings).items() if name not in OPTIONS}
    code = [code_of(kind) for kind in ("teacher", "student", "evaluation")]
    # The env config holds the digests of the files that the settings name.
    return f"{settings.profile}-{digest_of([chosen, code, stage_libraries(), asdict(env_configs.base)])}"
