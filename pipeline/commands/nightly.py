"""`nightly` checks that the champion still scores as it did, and that training gives as good a policy."""

from dataclasses import asdict
from datetime import UTC, date, datetime

from aerograsp.pipeline.cluster.health import library_versions
from aerograsp.pipeline.core.build_info import commit
from aerograsp.pipeline.core.digests import checksum, digest_of
from aerograsp.pipeline.core.errors import BadInput, Regression, RunFailed
from aerograsp.pipeline.evaluation.lookup import checked_policy, find_policy
from aerograsp.pipeline.evaluation.metadata import Metadata, describe, env_metadata, policy_metadata
from aerograsp.pipeline.nightly.baseline import Champion, find_champion
from aerograsp.pipeline.nightly.comparisons import run_comparisons
from aerograsp.pipeline.nightly.verdicts import Verdict, as_metrics, error_verdict, reports, save_reports
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.identity import whole_code_digest
from aerograsp.pipeline.storage.places import NIGHTLY, open_out, open_storage
from aerograsp.pipeline.tune.experiment import Experiment, name_experiment, open_experiment


def nightly(settings: Settings, env_configs: EnvConfigs) -> None:
    kind, candidate = "student", None
    if settings.candidate:
        policy, candidate = find_policy(settings.candidate, settings, env_configs)
        kind = policy.kind
    today = datetime.now(UTC).date()
    # A second run on the same day and with the same code resumes the first.
    night = f"nightly-{today}-{digest_of([whole_code_digest(), library_versions()])[:8]}"
    name = name_experiment(
        settings, env_configs, f"{night}-", asdict(settings.nightly), candidate and checksum(candidate)
    )
    out = open_out(settings, name.key)
    metadata: dict[str, object] = {
        "scored": {},
        "night": night,
        "commit": commit(),
        "margin_pct": settings.nightly.margin_pct,
    }
    verdicts: list[Verdict] = []
    try:
        with open_experiment(settings, name, night=night) as experiment:
            champion = find_champion(experiment.tracker.store, kind, settings)
            if candidate or settings.nightly.train:
                checked_policy(champion.name, champion.file, env_configs)  # It must suit tonight's env too.
            scored = _announce(settings, env_configs, champion, candidate)
            metadata |= {"champion": champion.name, "scored": scored}
            verdicts = run_comparisons(experiment, settings, env_configs, night, kind, champion, candidate)
            trend = f"{kind} {settings.profile} {settings.nightly.condition}"
            _publish(experiment, trend, today, verdicts, metadata)
            if not experiment.failures:
                _delete_other_nights(settings, night)
    except RunFailed as failure:
        verdicts.append(error_verdict(str(failure)))
    except BadInput:
        raise
    except Exception as error:  # Otherwise an earlier run's reports would remain.
        save_reports(out, [error_verdict(repr(error))], metadata)
        raise
    save_reports(out, verdicts, metadata)
    for verdict in verdicts:
        print(f"{verdict.outcome:11}{verdict.question}: {verdict.message}")
    print(f"Saved in {out.location()}", flush=True)
    if worse := [verdict.question for verdict in verdicts if verdict.outcome == "regression"]:
        raise Regression(f"regression in: {', '.join(worse)}")
    if verdicts[-1].outcome == "error":
        raise RunFailed(verdicts[-1].message)


def _announce(
    settings: Settings, env_configs: EnvConfigs, champion: Champion, candidate: bytes | None
) -> Metadata:
    """Print and return what is scored: the champion in its baseline's env, and the others in tonight's."""
    as_promoted = env_metadata(champion.env_configs, champion.settings.object)
    as_promoted["condition"] = champion.settings.nightly.condition
    scored = {"champion": policy_metadata(champion.name, champion.file) | as_promoted}
    tonight = env_metadata(env_configs, settings.object) | {"condition": settings.nightly.condition}
    if candidate:
        scored["candidate"] = policy_metadata(settings.candidate or "", candidate) | tonight
    if settings.nightly.train:
        scored["trained"] = tonight
    for question, metadata in scored.items():
        print(f"Scoring {question}: {describe(metadata)}", flush=True)
    return scored


def _publish(
    experiment: Experiment, trend: str, today: date, verdicts: list[Verdict], metadata: dict[str, object]
) -> None:
    tracker = experiment.tracker
    failed = [error_verdict(cause) for cause in experiment.failures.values()]
    tracker.publish(reports(verdicts + failed, metadata), as_metrics(verdicts))
    trend_metrics = as_metrics([verdict for verdict in verdicts if verdict.question != "candidate"])
    tracker.add_to_trend(NIGHTLY, trend, trend_metrics, (today - date(1970, 1, 1)).days)


def _delete_other_nights(settings: Settings, night: str) -> None:
    """Delete the stages of other nightly runs. MLflow keeps their policies and their episodes."""
    nights = open_storage(settings).within(NIGHTLY)
    for key in nights.names(""):
        if key.startswith("nightly-") and not key.startswith(f"{night}/"):
            nights.discard(key)
