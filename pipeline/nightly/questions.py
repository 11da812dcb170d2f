"""The stages that a night needs, and the verdicts that they give."""

from dataclasses import replace

from aerograsp.envs.utils.arrays import Array
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.evaluation.summary import stored_episodes
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.stage import POLICY_FILE, Result, Stage
from aerograsp.pipeline.storage.base import Storage
from aerograsp.pipeline.tune.experiment import Experiment
from aerograsp.pipeline.tune.plans import Recipes, Results, all_policies, teacher_policy
from aerograsp.pipeline.tune.stage_scheduler import RequestStage
from aerograsp.policies.files import parse_policy, weights_digest

from .baseline import Champion, nightly_cell
from .paired import compare
from .verdicts import Verdict

_AS_PROMOTED, _TO_BEAT = "as promoted", "to beat"


def ask(
    experiment: Experiment,
    settings: Settings,
    env_configs: EnvConfigs,
    night: str,
    kind: str,
    champion: Champion,
    candidate: bytes | None,
) -> list[Verdict]:
    """A question whose stages failed gets no verdict."""
    storage, recipes = experiment.storage, Recipes.of(settings, env_configs)
    wanted, cell, holder = (
        settings.nightly,
        nightly_cell(settings.nightly, env_configs, kind),
        _given(storage, champion.file),
    )
    given = {"candidate": _given(storage, candidate)} if candidate else {}

    then = champion.baseline.settings(settings, champion.file)
    as_promoted = nightly_cell(then.nightly, EnvConfigs.of(then), kind)

    def plan(request_any: RequestStage) -> Results:
        def request(stage: Stage) -> Result | None:
            return request_any(replace(stage, night=night))

        def score(label: str, policy: Result, cell: Cell) -> Result | None:
            return request(Stage("evaluation", f"{kind}-nightly", 0, cell, {"policy": policy}, label))

        scores = {_AS_PROMOTED: score("champion", holder, as_promoted)}
        if given or wanted.train:
            scores[_TO_BEAT] = score("champion", holder, cell)
        challengers = dict(given)
        for seed in settings.seeds if wanted.train else []:
            trained = (teacher_policy if kind == "teacher" else all_policies)(request, recipes, seed)
            challengers |= {f"trained/seed{seed}": trained[kind]} if kind in trained else {}
        scores |= {name: score(name, policy, cell) for name, policy in challengers.items()}
        return {name: result for name, result in scores.items() if result}

    successes = {name: _successes(storage, result) for name, result in experiment.complete(plan).items()}
    verdicts, margin = [], wanted.margin_pct
    if (today := successes.pop(_AS_PROMOTED, None)) is not None:
        drift = compare(champion.baseline.successes[: len(today)], today)
        # The same weights can only do better in a world that has become easier.
        moved = drift.is_worse(margin) or drift.is_better(margin)
        verdicts.append(Verdict.of("champion", drift, moved, "its baseline"))
    if (to_beat := successes.pop(_TO_BEAT, None)) is not None:
        for name, theirs in successes.items():
            change = compare(to_beat, theirs)
            verdicts.append(Verdict.of(name, change, change.is_worse(margin), "the champion"))
    return verdicts


def _given(storage: Storage, file: bytes) -> Result:
    """A policy from elsewhere, put where the workers can read it."""
    weights = weights_digest(parse_policy(file)[0])
    storage.write(f"given/{weights}/{POLICY_FILE}", file)
    return Result(f"given/{weights}", [], [POLICY_FILE], weights)


def _successes(storage: Storage, result: Result) -> Array:
    return stored_episodes(storage, result).sort_values("episode")["success"].to_numpy(bool)
