"""`nightly`: is the champion's score as it was, and does training still give as good a policy?"""

from dataclasses import asdict
from datetime import UTC, date, datetime

from aerograsp.pipeline.cluster.health import library_versions
from aerograsp.pipeline.core.build_info import commit
from aerograsp.pipeline.core.digests import checksum, digest_of
from aerograsp.pipeline.core.errors import BadInput, Regression, RunFailed
from aerograsp.pipeline.evaluation.lookup import find_policy
from aerograsp.pipeline.evaluation.subject import Facts, describe, policy_facts, world_facts
from aerograsp.pipeline.nightly.baseline import Champion, find_champion
from aerograsp.pipeline.nightly.questions import ask
from aerograsp.pipeline.nightly.verdicts import Verdict, as_metrics, broken, reports, save
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.identity import whole_code_digest
from aerograsp.pipeline.storage.places import open_out, open_storage
from aerograsp.pipeline.tracking.registry import Registry
from aerograsp.pipeline.tune.experiment import NIGHTS, Experiment, open_experiment, run_name


def nightly(settings: Settings, env_configs: EnvConfigs) -> None:
    policy, candidate = (
        find_policy(settings.candidate, settings, env_configs) if settings.candidate else (None, None)
    )
    kind = policy.kind if policy else "student"
    today = datetime.now(UTC).date()
    # A second try on the same day and the same code goes on from the first.
    night = f"nightly-{today}-{digest_of([whole_code_digest(), library_versions()])[:8]}"
    asked = [run_name(settings, env_configs), asdict(settings.nightly), candidate and checksum(candidate)]
    name = f"{night}-{digest_of(asked)[:8]}"
    out = open_out(settings, name)
    facts: dict[str, object] = {
        "scored": {},
        "night": night,
        "commit": commit(),
        "margin_pct": settings.nightly.margin_pct,
    }
    verdicts: list[Verdict] = []
    try:
        with open_experiment(settings, name, night=night) as experiment:
            champion = find_champion(Registry(experiment.tracker.store), kind, settings)
            facts |= {
                "champion": champion.name,
                "scored": _subjects(settings, env_configs, champion, candidate),
            }
            verdicts = ask(experiment, settings, env_configs, night, kind, champion, candidate)
            _publish(
                experiment, f"{kind} {settings.profile} {settings.nightly.condition}", today, verdicts, facts
            )
            if not experiment.failures:
                _forget_other_nights(settings, night)
    except RunFailed as failure:
        verdicts.append(broken(str(failure)))
    except BadInput:
        raise
    except Exception as error:  # or the reports of an earlier night would stand
        save(out, [broken(repr(error))], facts)
        raise
    save(out, verdicts, facts)
    for each in verdicts:
        print(f"{each.outcome:11}{each.question}: {each.message}")
    print(f"Saved in {out.location()}", flush=True)
    if worse := [each.question for each in verdicts if each.outcome == "regression"]:
        raise Regression(f"regression in: {', '.join(worse)}")
    if verdicts[-1].outcome == "error":
        raise RunFailed(verdicts[-1].message)


def _subjects(
    settings: Settings, env_configs: EnvConfigs, champion: Champion, candidate: bytes | None
) -> Facts:
    """Print and return what is scored: the champion in its baseline's world, and the others in tonight's."""
    then = champion.baseline.settings(settings, champion.file)
    promoted = world_facts(EnvConfigs.of(then), then.object) | {"condition": then.nightly.condition}
    subjects = {"champion": policy_facts(champion.name, champion.file) | promoted}
    tonight = world_facts(env_configs, settings.object) | {"condition": settings.nightly.condition}
    if candidate:
        subjects["candidate"] = policy_facts(settings.candidate or "", candidate) | tonight
    if settings.nightly.train:
        subjects["trained"] = tonight
    if len(subjects) > 1:
        find_policy(champion.name, settings, env_configs)  # it must suit tonight's world too
    for question, subject in subjects.items():
        print(f"Scoring {question}: {describe(subject)}", flush=True)
    return subjects


def _publish(
    experiment: Experiment, trend: str, today: date, verdicts: list[Verdict], facts: dict[str, object]
) -> None:
    tracker = experiment.tracker
    failed = [broken(cause) for cause in experiment.failures.values()]
    tracker.publish(reports(verdicts + failed, facts), as_metrics(verdicts))
    lasting = as_metrics([each for each in verdicts if each.question != "candidate"])
    tracker.add_to_trend(NIGHTS, trend, lasting, (today - date(1970, 1, 1)).days)


def _forget_other_nights(settings: Settings, night: str) -> None:
    """MLflow keeps their policies and their episodes."""
    nights = open_storage(settings).within(NIGHTS)
    for key in nights.names(""):
        if key.startswith("nightly-") and not key.startswith(f"{night}/"):
            nights.discard(key)
