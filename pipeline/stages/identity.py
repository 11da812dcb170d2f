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

# A file in these places is part of a stage's identity unless _NOT_RUN excludes it, so that a new file can
# never be overlooked.
_STAGE_CODE = ("envs", "policies", "pipeline/training", "pipeline/evaluation", "pipeline/core/digests.py")
_PPO = ("pipeline/training/ppo", "policies/losses/ppo.py")
_DISTILLATION = ("pipeline/training/distillation", "policies/losses/imitation.py")
_EXPORT = (
    "policies/onnx_export.py",
    "policies/pyfunc.py",
    "policies/runtime",
    "policies/flight",
    "policies/bundles.py",
)
_PRESENTATION = [
    f"pipeline/evaluation/{name}.py"
    for name in (
        "camera_panels",
        "export_files",
        "lookup",
        "manifest",
        "metadata",
        "plot",
        "robot_picture",
        "runtime_agent",
        "subject",
        "table",
        "teachers",
        "viewer",
    )
]
_TRAINING = [
    f"pipeline/training/{name}.py" for name in ("checkpoints", "curves", "inputs", "perception", "trainer")
]
_NOT_RUN = {
    "teacher": (*_EXPORT, *_DISTILLATION, "policies/networks/student.py", "pipeline/evaluation"),
    "student": (*_EXPORT, *_PPO, "pipeline/evaluation"),
    "evaluation": (*_EXPORT, *_PPO, *_DISTILLATION, *_PRESENTATION, *_TRAINING),
}
_MAX_LISTED_KEYS = 4


@cache
def code_of(kind: str, root: Path = ROOT) -> dict[str, str]:
    """Return the digest of each file that this kind of stage runs, by its path."""
    files, excluded = _source_files(root, _STAGE_CODE), _NOT_RUN[kind]
    included = [path for path in files if not any(map(path.is_relative_to, excluded))]
    return {path.as_posix(): _code_digest(root / path) for path in included}


def whole_code_digest() -> str:
    return digest_of([_code_digest(ROOT / path) for path in _source_files(ROOT, PACKAGES)])


@cache
def stage_libraries() -> dict[str, str]:
    """Return each library's version without its build tag, so that CPU and GPU machines can share stages."""
    return {name: version(name).partition("+")[0] for name in _LIBRARIES}


def differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """List the dotted keys whose values differ between two stages' records."""
    before, after = (dict(flatten(record)) for record in (old, new))
    return [key for key in before | after if before.get(key) != after.get(key)]


def describe_differences(keys: list[str]) -> str:
    names = list(map(_in_words, keys))
    more = f" and {len(names) - _MAX_LISTED_KEYS} more" if len(names) > _MAX_LISTED_KEYS else ""
    return ", ".join(names[:_MAX_LISTED_KEYS]) + more


def _in_words(key: str) -> str:
    match key.split(".", 1):
        case ["parents", "previous"]:
            return "the weights of the stage before"
        case ["parents", "shorter"]:
            return "the run that it extends"
        case ["parents", role]:
            return f"the weights of its {role}"
        case ["libraries", name]:
            return f"the version of {name}"
        case ["recipe" | "code", name]:
            return name.removeprefix("world.")
    return key


def _source_files(root: Path, places: tuple[str, ...]) -> list[Path]:
    found = (path for place in places for path in (root / place, *(root / place).rglob("*")))
    return sorted(path.relative_to(root) for path in found if path.suffix in (".py", ".xml"))


@cache
def _code_digest(path: Path) -> str:
    """Return a digest of a source file that ignores its comments, docstrings and layout."""
    if path.suffix == ".xml":
        return digest_of(ElementTree.canonicalize(from_file=path, strip_text=True))
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return digest_of(ast.unparse(tree))


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
