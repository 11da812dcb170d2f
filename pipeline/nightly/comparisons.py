"""The stages of a nightly run, and the comparisons that its verdicts come from."""

from dataclasses import replace

from aerograsp.envs.utils.arrays import Array
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.evaluation.summary import stored_episodes
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.given import GivenPolicy
from aerograsp.pipeline.stages.stage import Result, Stage
from aerograsp.pipeline.storage.base import Storage
from aerograsp.pipeline.tune.experiment import Experiment
from aerograsp.pipeline.tune.plans import Recipes, Results, all_policies, teacher_policy
from aerograsp.pipeline.tune.stage_scheduler import RequestStage

from .baseline import Champion, nightly_cell
from .paired import compare
from .verdicts import Verdict

_AS_PROMOTED, _TO_BEAT = "as promoted", "to beat"


def run_comparisons(
    experiment: Experiment,
    settings: Settings,
    env_configs: EnvConfigs,
    night: str,
    kind: str,
    champion: Champion,
    candidate: bytes | None,
) -> list[Verdict]:
    """Compare the champion with its baseline, and challengers with it. Failed stages give no verdict."""
    storage, recipes = experiment.storage, Recipes.of(settings, env_configs)
    cell = nightly_cell(settings.nightly, env_configs, kind)
    as_promoted = nightly_cell(champion.settings.nightly, champion.env_configs, kind)
    champion_policy = GivenPolicy(champion.file).store(storage)
    candidates = {"candidate": GivenPolicy(candidate).store(storage)} if candidate else {}

    def plan(request_stage: RequestStage) -> Results:
        def request(stage: Stage) -> Result | None:
            return request_stage(replace(stage, night=night))

        def score(label: str, policy: Result, cell: Cell) -> Result | None:
            return request(Stage("evaluation", f"{kind}-nightly", 0, cell, {"policy": policy}, label))

        scores = {_AS_PROMOTED: score("champion", champion_policy, as_promoted)}
        if candidates or settings.nightly.train:
            scores[_TO_BEAT] = score("champion", champion_policy, cell)
        challengers = dict(candidates)
        if settings.nightly.train:
            train = teacher_policy if kind == "teacher" else all_policies
            for seed in settings.seeds:
                if trained := train(request, recipes, seed).get(kind):
                    challengers[f"trained/seed{seed}"] = trained
        scores |= {name: score(name, policy, cell) for name, policy in challengers.items()}
        return {name: result for name, result in scores.items() if result}

    successes = {name: _successes(storage, result) for name, result in experiment.complete(plan).items()}
    verdicts, margin = [], settings.nightly.margin_pct
    if (today := successes.pop(_AS_PROMOTED, None)) is not None:
        drift = compare(champion.baseline.successes[: len(today)], today)
        # The same weights can do better only if the env has become easier, so a gain is a regression too.
        moved = drift.is_worse(margin) or drift.is_better(margin)
        verdicts.append(Verdict.of("champion", drift, moved, "its baseline"))
    if (to_beat := successes.pop(_TO_BEAT, None)) is not None:
        for name, challenger in successes.items():
            change = compare(to_beat, challenger)
            verdicts.append(Verdict.of(name, change, change.is_worse(margin), "the champion"))
    return verdicts


def _successes(storage: Storage, result: Result) -> Array:
    return stored_episodes(storage, result).sort_values("episode")["success"].to_numpy(bool)
