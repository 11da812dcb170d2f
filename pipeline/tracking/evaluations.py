"""The MLflow runs of `evaluate`."""

from mlflow.entities import Metric, Param

from aerograsp.pipeline.core.build_info import commit
from aerograsp.pipeline.core.digests import checksum, digest_of
from aerograsp.pipeline.core.paths import writable_folder
from aerograsp.pipeline.settings.schema import Settings

from .address import server_uri
from .keyed_runs import KEY_TAG
from .names import parameter_key
from .runs import PARENT_TAG
from .store import EVALUATIONS, MlflowStore


def create_local_store(settings: Settings) -> None:
    """Create the store in the home, unless a server takes its place. A new one takes a second."""
    if not server_uri():
        _open_store(settings)


def add_score(
    settings: Settings,
    short_name: str,
    parameters: dict[str, str],
    metrics: dict[str, float],
    files: dict[str, bytes],
) -> None:
    """Record a score under `name=`, or else under a name made from its policy, condition and settings."""
    store = _open_store(settings)
    title = store.retry(lambda: _policy_title(store, settings.policy)) or short_name
    name = settings.name or f"{title},{settings.condition},{settings.default_name}".removesuffix(",default")
    store.retry(lambda: _record(store, name, parameters, metrics, files))


def _open_store(settings: Settings) -> MlflowStore:
    if not (store := MlflowStore(settings)).server:
        writable_folder("home", settings.home)
    store.ping()
    return store


def _policy_title(store: MlflowStore, policy: str) -> str:
    """Return `NAME/seed0` for a policy of a run, and an empty text for any other."""
    if not policy.startswith("runs:/"):
        return ""
    run = store.client.get_run(policy.split("/")[1])
    if PARENT_TAG not in run.data.tags:
        return run.info.run_name
    return f"{store.client.get_run(run.data.tags[PARENT_TAG]).info.run_name}/seed{run.data.tags['seed']}"


def _record(
    store: MlflowStore,
    name: str,
    parameters: dict[str, str],
    metrics: dict[str, float],
    files: dict[str, bytes],
) -> None:
    """Log a score as a run. The same score under the same name adds no second run."""
    key = digest_of([name, parameters, [checksum(data) for data in files.values()]])
    run, client = store.find_or_create_run(EVALUATIONS, name, {KEY_TAG: key}), store.client
    if run.status == "FINISHED":
        return
    points = [Metric(metric, value, run.start_time, 0) for metric, value in metrics.items()]
    client.log_batch(
        run.run_id, points, [Param(parameter_key(key), text) for key, text in parameters.items()]
    )
    client.set_tag(run.run_id, "mlflow.source.git.commit", commit())
    for file_name, data in files.items():
        store.put(run.run_id, file_name, data)
    client.set_terminated(run.run_id)
