"""The code and the libraries that a stage's result depends on, and how two stages differ."""

import ast
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from aerograsp.pipeline.core.build_info import PACKAGES, ROOT
from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.settings.schema import flatten

_LIBRARIES = ("mujoco", "torch")

# A file in these places counts unless it is named below, so a new one can never be overlooked.
_STAGE_CODE = ("envs", "policies", "pipeline/training", "pipeline/evaluation", "pipeline/core/digests.py")
_PPO = ("pipeline/training/ppo", "policies/losses/ppo.py")
_DISTILLATION = ("pipeline/training/distillation", "policies/losses/imitation.py")
_EXPORT = ("policies/onnx_export.py", "policies/pyfunc.py", "policies/runtime.py")
_PRESENTATION = [
    f"pipeline/evaluation/{name}.py" for name in ("lookup", "manifest", "plot", "subject", "table", "viewer")
]
_TRAINING = [
    f"pipeline/training/{name}.py" for name in ("checkpoints", "curves", "inputs", "perception", "trainer")
]
_NOT_RUN = {
    "teacher": (*_EXPORT, *_DISTILLATION, "policies/networks/student.py", "pipeline/evaluation"),
    "student": (*_EXPORT, *_PPO, "pipeline/evaluation"),
    "evaluation": (*_EXPORT, *_PPO, *_DISTILLATION, *_PRESENTATION, *_TRAINING),
}
_MOST_NAMED = 4


@cache
def code_of(kind: str, root: Path = ROOT) -> dict[str, str]:
    """Return the digest of each file that this kind of stage runs, by its path."""
    files = [
        each for each in _source_files(root, _STAGE_CODE) if not any(map(each.is_relative_to, _NOT_RUN[kind]))
    ]
    return {each.as_posix(): _code_digest(root / each) for each in files}


def whole_code_digest() -> str:
    return digest_of([_code_digest(ROOT / each) for each in _source_files(ROOT, PACKAGES)])


@cache
def stage_libraries() -> dict[str, str]:
    """The versions leave out the build, so that CPU and GPU machines can share stages."""
    return {name: version(name).partition("+")[0] for name in _LIBRARIES}


def differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """List the dotted keys whose values differ between two stages' records."""
    before, after = (dict(flatten(each)) for each in (old, new))
    return [key for key in before | after if before.get(key) != after.get(key)]


def describe_differences(keys: list[str]) -> str:
    names = [
        key.replace("parents.", "the weights of its ", 1).removeprefix("recipe.").removeprefix("code.")
        for key in keys
    ]
    names = [
        name.replace("libraries.", "the version of ", 1).replace("its previous", "the stage before")
        for name in names
    ]
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _source_files(root: Path, places: tuple[str, ...]) -> list[Path]:
    found = (path for place in places for path in (root / place, *(root / place).rglob("*")))
    return sorted(path.relative_to(root) for path in found if path.suffix in (".py", ".xml"))


@cache
def _code_digest(path: Path) -> str:
    """Comments, docstrings and layout do not count."""
    if path.suffix == ".xml":
        return digest_of(ElementTree.canonicalize(from_file=path, strip_text=True))
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [each for each in node.body if not _is_docstring(each)]
    return digest_of(ast.unparse(tree))


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
