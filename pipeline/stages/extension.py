"""Extending a finished teacher stage. A longer stage goes on from the end of a shorter one."""

from dataclasses import replace
from typing import Any

from aerograsp.pipeline.storage.base import Storage

from .identity import differences
from .stage import NOT_IDENTITY, Result, Stage

_MAY_DIFFER = ("recipe.env_steps", "parents.shorter")


def extended(stage: Stage, storage: Storage) -> Stage:
    """Return the stage with a `shorter` parent if a finished stage differs from it only in being shorter.

    That parent is part of the identity, so an extended stage never passes for one that was trained in one go.
    """
    if stage.kind != "teacher":
        return stage
    alike = [(result, record) for result, record in stage.namesakes(storage) if _is_alike(stage, record)]
    for _, record in alike:
        if _length(record) == stage.recipe.env_steps and (weights := record["parents"].get("shorter")):
            # An earlier command extended it. That result stands, even if the shorter stage is gone.
            known = [result for result, _ in alike if result.weights == weights] or [
                Result("", [], [], weights)
            ]
            earlier = _with_shorter(stage, known[0])
            if known[0].folder or earlier.result(storage):
                return earlier
    if storage.names(stage.folder):  # It has been started from its beginning.
        return stage
    shorter = [
        result
        for result, record in sorted(alike, key=lambda pair: _length(pair[1]))
        if _length(record) < stage.recipe.env_steps and storage.exists(result.checkpoint)
    ]
    return _with_shorter(stage, shorter[-1]) if shorter else stage


def _with_shorter(stage: Stage, shorter: Result) -> Stage:
    return replace(stage, parents={**stage.parents, "shorter": shorter})


def _length(record: dict[str, Any]) -> int:
    return record["recipe"]["env_steps"]


def _is_alike(stage: Stage, record: dict[str, Any]) -> bool:
    ignored = (*_MAY_DIFFER, *(f"recipe.{name}" for name in NOT_IDENTITY))
    return all(".".join(key.split(".")[:2]) in ignored for key in differences(record, stage.record))
