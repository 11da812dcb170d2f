"""`nightly`: is the champion's score as it was, and does training still give as good a policy?"""

from dataclasses import asdict
from datetime import UTC, date, datetime

from aerograsp.pipeline.cluster.health import library_versions
from aerograsp.pipeline.errors import BadInput, Regression, RunFailed
from aerograsp.pipeline.evaluation.lookup import find_policy_file
from aerograsp.pipeline.evaluation.subject import describe, policy_facts, policy_label, world_facts
from aerograsp.pipeline.experiment.experiment import NIGHTS, Experiment, open_experiment, run_name
from aerograsp.pipeline.experiment.source import commit, whole_source_digest
from aerograsp.pipeline.experiment.stage import digest_of
from aerograsp.pipeline.nightly.baseline import find_champion, kind_of
from aerograsp.pipeline.nightly.questions import ask
from aerograsp.pipeline.nightly.verdicts import Verdict, as_metrics, broken, reports, save
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.storage.base import checksum
from aerograsp.pipeline.storage.places import open_out, open_storage
from aerograsp.pipeline.tracking.registry import Registry


def nightly(settings: Settings) -> None:
    policy, candidate = find_policy_file(settings.candidate, settings) if settings.candidate else (None, None)
    kind = kind_of(policy) if policy else "student"
    today = datetime.now(UTC).date()
    # A second try on the same day and the same code goes on from the first.
    night = f"nightly-{today}-{digest_of([whole_source_digest(), library_versions()])[:8]}"
    asked = [run_name(settings), asdict(settings.nightly), candidate and checksum(candidate)]
    name = f"{night}-{digest_of(asked)[:8]}"
    out = open_out(settings, name)
    subject = world_facts(settings) | {"condition": settings.nightly.condition}
    if candidate:
        subject = policy_facts(settings.candidate or "", candidate) | subject
    facts: dict[str, object] = {
        "scored": subject,
        "night": night,
        "commit": commit(),
        "margin_pct": settings.nightly.margin_pct,
    }
    verdicts: list[Verdict] = []
    try:
        with open_experiment(settings, night=night, name=name) as experiment:
            champion = find_champion(Registry(experiment.tracker.store), kind, settings)
            holder = policy_facts(champion.name, champion.file)
            facts |= {"champion": champion.name, "champion_is_shipped": holder["shipped"]}
            print(f"The champion is {policy_label(holder)}. Comparing {describe(subject)}", flush=True)
            verdicts = ask(experiment, night, kind, champion, candidate)
            _publish(experiment, kind, today, verdicts, facts)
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


def _publish(
    experiment: Experiment, kind: str, today: date, verdicts: list[Verdict], facts: dict[str, object]
) -> None:
    settings, tracker = experiment.settings, experiment.tracker
    failed = [broken(cause) for cause in experiment.failures.values()]
    tracker.publish(reports(verdicts + failed, facts), as_metrics(verdicts))
    trend = f"{kind} {settings.profile} {settings.nightly.condition}"
    lasting = as_metrics([each for each in verdicts if each.question != "candidate"])
    tracker.add_to_trend(NIGHTS, trend, lasting, (today - date(1970, 1, 1)).days)


def _forget_other_nights(settings: Settings, night: str) -> None:
    """MLflow keeps their policies and their episodes."""
    nights = open_storage(settings).within(NIGHTS)
    for key in nights.names(""):
        if key.startswith("nightly-") and not key.startswith(f"{night}/"):
            nights.discard(key)
