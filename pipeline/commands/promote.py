"""`promote` is the only command that changes the champion and its baseline."""

from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.core.paths import writable_folder
from aerograsp.pipeline.evaluation.lookup import find_policy
from aerograsp.pipeline.evaluation.metadata import describe, env_metadata, policy_metadata
from aerograsp.pipeline.nightly.baseline import Baseline
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.storage.places import open_out
from aerograsp.pipeline.tracking.registry import Registry, version_uri
from aerograsp.pipeline.tracking.store import MlflowStore


def promote(settings: Settings, env_configs: EnvConfigs) -> None:
    (policy, file), store = find_policy(settings.policy, settings, env_configs), MlflowStore(settings)
    if not store.server:
        writable_folder("home", settings.home)
    store.ping()
    out = open_out(settings, "") if settings.out else None
    kind, registry, baseline = policy.kind, Registry(store), Baseline.measure(policy, settings, env_configs)

    version = registry.find(kind, baseline.weights) or registry.adopt(kind, baseline.weights, file)
    # Each baseline gets a new file name, so that the alias and the baseline each change atomically.
    text = baseline.dump()
    name = f"baseline-{digest_of(text.decode())}.json"
    store.retry(lambda: store.put(version.run_id or "", name, text))
    registry.set_champion(version, name)
    if out:
        out.write(f"{kind}.json", text)
    metadata = policy_metadata(settings.policy, file) | env_metadata(env_configs, settings.object)
    print(f"Scored {describe(metadata | {'condition': settings.nightly.condition})}")
    print(f"{version_uri(version)} is the champion: {baseline.successes.sum()}/{baseline.episodes} episodes")
