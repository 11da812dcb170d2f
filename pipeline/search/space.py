"""The search space. Tune samples every trial's settings, and all are checked before any is trained."""

import json
import math
from typing import Any

from numpy.random import default_rng
from ray import tune
from ray.tune.search.variant_generator import generate_variants

from aerograsp.pipeline.core.errors import BadInput, require, require_choice
from aerograsp.pipeline.settings.dotted import nested
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import ENV_FILE_KEYS, with_overrides
from aerograsp.pipeline.settings.margins import check_training
from aerograsp.pipeline.settings.schema import Dimension, Settings, flatten
from aerograsp.pipeline.tune.plans import Recipes

Values = dict[str, Any]
_RANGES = {"uniform": tune.uniform, "loguniform": tune.loguniform, "randint": tune.randint}
_LISTS = {"choice": tune.choice, "grid": tune.grid_search}
_MAX_TRIALS = 1000


def draw_trials(settings: Settings) -> list[tuple[Values, Settings]]:
    search = settings.search
    require_choice("search.policy", search.policy, ("teacher", "student"))
    require_choice("search.metric", search.metric, ("validation/success", "train/success"))
    require(
        search.reduction_factor > 1, f"search.reduction_factor must be above 1, not {search.reduction_factor}"
    )
    for dimension in search.space:  # A job gets such a robot already built.
        require(
            dimension.key.partition(".")[0] != "robot" or not (settings.robot.urdf or settings.robot.mjcf),
            f"search.space: {dimension.key} changes a robot from a file, which stays fixed in a search",
        )
    space = {dimension.key: _domain(dimension) for dimension in search.space}
    require(0 < len(space) == len(search.space), "search.space must list one or more different keys")
    count = search.samples * math.prod(len(dimension.grid) or 1 for dimension in search.space)
    require(count <= _MAX_TRIALS, f"this search has {count} trials, and the limit is {_MAX_TRIALS}")
    rng = default_rng(search.seed)
    drawn = [draw for _ in range(search.samples) for _, draw in generate_variants(space, random_state=rng)]
    # Choices and grids can repeat, and equal settings would share their stages anyway.
    unique = [json.loads(text) for text in dict.fromkeys(json.dumps(draw, default=int) for draw in drawn)]
    for key in space:
        _require_effect(settings, key, unique)
    return [(values, _trial_settings(settings, values)) for values in unique]


def _domain(dimension: Dimension) -> Any:
    keys = {
        key
        for values in dimension.choice + dimension.grid
        for key, _ in flatten(nested(dimension.key, values))
    }
    require(
        not keys & {*ENV_FILE_KEYS, "plugins"},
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


def _trial_settings(settings: Settings, values: Values) -> Settings:
    try:
        trial = with_overrides(settings, values)
        student = trial.student if settings.search.policy == "student" else None
        check_training(EnvConfigs.of(trial), trial.teacher, student)
        return trial
    except BadInput as error:
        raise BadInput(f"search.space drew {values}: {error}") from error


def _require_effect(settings: Settings, key: str, trials: list[Values]) -> None:
    first = trials[0]
    if other := next((trial for trial in trials if trial[key] != first[key]), None):
        one = _recipes(_trial_settings(settings, first))
        two = _recipes(_trial_settings(settings, first | {key: other[key]}))
        require(one != two, f"search.space: {key} has no effect on how the {settings.search.policy} trains")


def _recipes(settings: Settings) -> list[Any]:
    recipes = Recipes.of(settings)
    return [recipes.teacher, recipes.student if settings.search.policy == "student" else None]
