"""What one command holds while it trains: the storage lock, its MLflow run, and Ray if there is work."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

from aerograsp.pipeline.cluster.capacity import require_capacity
from aerograsp.pipeline.cluster.health import probe_nodes, require_health
from aerograsp.pipeline.cluster.local import local_ray
from aerograsp.pipeline.cluster.shared import shared_ray
from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.core.display import live_status, log, status, with_elapsed_time
from aerograsp.pipeline.core.errors import Failure, RunFailed
from aerograsp.pipeline.core.paths import writable_folder
from aerograsp.pipeline.core.ray_address import ray_address
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.naming import folder_name
from aerograsp.pipeline.settings.schema import OPTIONS, Settings
from aerograsp.pipeline.stages.identity import code_of, stage_libraries
from aerograsp.pipeline.stages.stage import ERROR_FILE, POLICY_FILE, Result, Stage
from aerograsp.pipeline.storage.base import Storage
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.storage.places import NIGHTLY, open_out, open_storage
from aerograsp.pipeline.tracking.keyed_runs import storage_id
from aerograsp.pipeline.tracking.runs import RunTracker
from aerograsp.pipeline.tracking.seed_runs import ExperimentName
from aerograsp.pipeline.tracking.store import MlflowStore

from .driver import run_stages
from .forecast import forecast
from .in_process import run_stages_in_process
from .reporter import Reporter
from .stage_scheduler import Outcome, Plan, StageScheduler


class Experiment:
    def __init__(
        self, run_stages: Callable[[Reporter], None], storage: Storage, out: Storage, tracker: RunTracker
    ) -> None:
        self._run_stages, self.storage, self.out, self.tracker = run_stages, storage, out, tracker
        self.failures: dict[str, str] = {}

    def complete(self, plan: Plan[Outcome], make_copy: Callable[[], Plan[object]] | None = None) -> Outcome:
        """Run the plan's stages that have no result yet, except those that depend on a failed stage.

        A plan that keeps state needs `make_copy`, which returns a fresh plan for counting the stages.
        """
        try:
            return self._complete(plan, make_copy or (lambda: plan))
        except BaseException:
            self.tracker.store.stop_waiting()  # An MLflow outage must not delay the clean-up.
            raise

    def save_policy(self, name: str, seed: int, result: Result) -> str:
        """Copy a stage's policy to `out=` under a plain name, and return its location."""
        key = f"{name}-seed{seed}.safetensors"
        self.out.write(key, self.storage.read(f"{result.folder}/{POLICY_FILE}"))
        return self.out.location(key)

    def _complete(self, plan: Plan[Outcome], make_copy: Callable[[], Plan[object]]) -> Outcome:
        scheduler = StageScheduler(plan, self.storage, log)
        self.failures = scheduler.failures

        def upcoming() -> list[Stage]:
            stages = forecast(make_copy(), scheduler.known_result)
            return [stage for stage in stages if not scheduler.known_result(stage)]

        reporter = Reporter(scheduler, self.tracker, upcoming)
        reporter.report_reuse()
        if scheduler.ready:
            self._run_stages(reporter)
            reporter.report_reuse()
        for stage in [*scheduler.running.values(), *scheduler.ready]:
            scheduler.fail(stage, "it was stopped")
        return scheduler.outcome


def _run_on_ray(settings: Settings, cluster_scratch: Path | None, reporter: Reporter) -> None:
    with status(reporter.text.describe), ExitStack() as stack:
        scratch = cluster_scratch or stack.enter_context(local_ray(settings.dashboard))
        run_stages(reporter, settings.requested_resources(), scratch)


@contextmanager
def open_experiment(
    settings: Settings, name: ExperimentName, kinds: Sequence[str] = ("teacher", "student"), night: str = ""
) -> Iterator[Experiment]:
    """Yield an Experiment. If a trial failed, raise RunFailed at the end, after the other seeds finish.

    `kinds` are the kinds of stage whose resources must be available. `night` names a nightly run, which has
    its own folder and lock.
    """
    with ExitStack() as stack:
        with live_status(with_elapsed_time("Opening the storage and MLflow")):
            store = MlflowStore(settings)
            scratch = stack.enter_context(shared_ray()) if ray_address() and not settings.debug else None
            for kind in () if settings.debug else kinds:
                require_capacity(settings.requested_resources()[kind], kind)
            storage = open_storage(settings).within(NIGHTLY if night else "")
            out = open_out(settings, name.key)
            if scratch:
                require_health(probe_nodes(storage, {}, {}))
            # Only one command at a time may train with an MLflow store that is a file, so its home is locked.
            locked = [storage] if store.server else [Folder(writable_folder("home", settings.home)), storage]
            for area in dict.fromkeys(locked):
                stack.enter_context(area.locked())
            tracker = RunTracker(store, settings, name, storage_id(storage) if store.server else "")
        run = run_stages_in_process if settings.debug else partial(_run_on_ray, settings, scratch)
        experiment = Experiment(run, storage.within(night), out, tracker)
        try:
            yield experiment
            if experiment.failures:
                causes = "; ".join(experiment.failures.values())
                raise RunFailed(f"{causes} (see {ERROR_FILE} in each one's MLflow run, or try debug=true)")
        except BaseException as error:
            store.stop_waiting()
            with suppress(Failure):  # The first error is the one to report. The next command ends the runs.
                tracker.end_running("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        tracker.end_running("FINISHED")


def name_experiment(
    settings: Settings, env_configs: EnvConfigs, prefix: str = "", *inputs: object
) -> ExperimentName:
    """Name an experiment. Its key also covers the code, and any other `inputs` that decide its results."""
    chosen = {name: value for name, value in asdict(settings).items() if name not in (*OPTIONS, "seeds")}
    code = [code_of(kind) for kind in ("teacher", "student", "evaluation")]
    title = settings.name or f"{prefix}{settings.default_name}".removesuffix("-default")
    # The env config holds the digests of the files that the settings name.
    digest = digest_of([title, chosen, code, stage_libraries(), asdict(env_configs.base), inputs])
    return ExperimentName(title, f"{folder_name(title)}-{digest_of([digest, settings.seeds])[:8]}", digest)
