"""The settings that a search tries, drawn by Tune and all checked before any is trained."""

import json
import math
from typing import Any

from numpy.random import default_rng
from ray import tune
from ray.tune.search.variant_generator import generate_variants

from aerograsp.pipeline.core.errors import BadInput, require, require_choice
from aerograsp.pipeline.settings.dotted import nested
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import WORLD_FILE_KEYS, with_overrides
from aerograsp.pipeline.settings.margins import check_training
from aerograsp.pipeline.settings.schema import Dimension, Settings, flatten
from aerograsp.pipeline.tune.plans import Recipes

Values = dict[str, Any]
_RANGES = {"uniform": tune.uniform, "loguniform": tune.loguniform, "randint": tune.randint}
_LISTS = {"choice": tune.choice, "grid": tune.grid_search}
_MOST_TRIALS = 1000


def draw_trials(settings: Settings) -> list[tuple[Values, Settings]]:
    search = settings.search
    require_choice("search.policy", search.policy, ("teacher", "student"))
    require_choice("search.metric", search.metric, ("validation/success", "train/success"))
    require(
        search.reduction_factor > 1, f"search.reduction_factor must be above 1, not {search.reduction_factor}"
    )
    space = {each.key: _domain(each) for each in search.space}
    require(0 < len(space) == len(search.space), "search.space must list one or more different keys")
    count = search.samples * math.prod(len(each.grid) or 1 for each in search.space)
    require(count <= _MOST_TRIALS, f"this search has {count} trials, and the limit is {_MOST_TRIALS}")
    rng = default_rng(search.seed)
    drawn = [each for _ in range(search.samples) for _, each in generate_variants(space, random_state=rng)]
    # Lists and grids repeat themselves, and equal settings would be one trial anyway.
    different = [json.loads(text) for text in dict.fromkeys(json.dumps(each, default=int) for each in drawn)]
    for key in space:
        _require_effect(settings, key, different)
    return [(values, _with(settings, values)) for values in different]


def _domain(dimension: Dimension) -> Any:
    named = {
        key
        for values in dimension.choice + dimension.grid
        for key, _ in flatten(nested(dimension.key, values))
    }
    require(
        not named & {*WORLD_FILE_KEYS, "plugins"},
        f"search.space: {dimension.key} names files, which stay fixed in a search",
    )
    given = {kind: values for kind in _RANGES | _LISTS if (values := getattr(dimension, kind))}
    require(len(given) == 1, f"search.space: {dimension.key} needs just one of {', '.join(_RANGES | _LISTS)}")
    ((kind, values),) = given.items()
    if kind in _LISTS:
        return _LISTS[kind](values)
    ordered = len(values) == 2 and values[0] < values[1] and (kind != "loguniform" or values[0] > 0)
    require(ordered, f"search.space: {kind} of {dimension.key} must be [lowest, highest], not {values}")
    return _RANGES[kind](*values)


def _with(settings: Settings, values: Values) -> Settings:
    try:
        trial = with_overrides(settings, values)
        student = trial.student if settings.search.policy == "student" else None
        check_training(EnvConfigs.of(trial), trial.teacher, student)
        return trial
    except BadInput as error:
        raise BadInput(f"search.space drew {values}: {error}") from error


def _require_effect(settings: Settings, key: str, trials: list[Values]) -> None:
    first = trials[0]
    if other := next((each for each in trials if each[key] != first[key]), None):
        one, two = (_recipes(_with(settings, first | {key: each[key]})) for each in (first, other))
        require(one != two, f"search.space: {key} has no effect on how the {settings.search.policy} trains")


def _recipes(settings: Settings) -> list[Any]:
    recipes = Recipes.of(settings)
    return [recipes.teacher, recipes.student if settings.search.policy == "student" else None]
