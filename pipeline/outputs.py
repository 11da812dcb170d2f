"""The files that each command will write to `out=`, checked before it starts so that none is lost."""

import json
import re
from collections import defaultdict
from contextlib import suppress

from aerograsp.policies.files import parse_policy, weights_in

from .errors import RunFailed
from .evaluation.lookup import read_policy_file
from .experiment.plans import all_policies, teacher_name, teacher_policy
from .experiment.stage import POLICY_FILE, Result, Stage
from .folders import user_path
from .settings.schema import Settings
from .storage.out_folder import OutFolder
from .storage.places import open_storage

_REPORT = ("findings.json", "report.html", "grasp.gif")
_FILES = {
    "pipeline": ("table3.csv", "table3.md"),
    "evaluate": ("summary.json", "episodes.csv"),
    "play": ("trace.csv", "trace.png", "scene.mjb", "qpos.npy", "video.mp4"),
    "export": ("policy.json", "policy.onnx", "aerograsp_runtime.py", "MLmodel"),
    "search": ("search.csv", "best.yaml"),
    "reproduce": _REPORT,
    "report": _REPORT,
    "check": ("robot.png",),
    "nightly": ("nightly.json", "junit.xml"),
    "bench": ("bench.json",),
}
# Release 0.7.0 kept no record of what it wrote. Its output is known by how the command's first file begins.
_UNRECORDED_OUTPUT = {
    "table3.csv": rb"policy,condition,seed,[^\n]*(?<!,object)\n",
    "summary.json": rb'\{\s+"version": 1,\s+"weights"',
    "trace.csv": rb"t,acquired,base_x,",
    "policy.json": rb'\{\s+"format": "aerograsp.export",\s+"version": 1,',
    "findings.json": rb'\{"version": 1, "setup"',
    "nightly.json": rb'\{\s+"version": 1,\s+"(night|verdicts)"',
    "bench.json": rb'\{\s+"\w+": \{\s+"ours"',
}


def require_free_out(command: str, settings: Settings) -> None:
    place = settings.out or ("." if command == "bench" else None)
    if not place or not user_path(place).is_dir():
        return
    out = OutFolder(user_path(place), overwrite=settings.overwrite)
    for name, weights in _policy_files(command, settings, out).items():
        out.require_replaceable(name, weights)
    names = _other_files(command, settings)
    if names and re.match(_UNRECORDED_OUTPUT.get(names[0], rb"(?!)"), _beginning(out, names[0])):
        for name in names:
            out.adopt(name)
    for name in names:
        out.require_replaceable(name)
    if command == "export" and not settings.overwrite:
        _require_same_export(out, weights_in(read_policy_file(settings.policy, settings)))


def _beginning(out: OutFolder, name: str) -> bytes:
    with suppress(OSError), (out.root / name).open("rb") as file:
        return file.read(2000)
    return b""


def _require_same_export(out: OutFolder, weights: str) -> None:
    """The ONNX file may be all that is left of another policy."""
    if out.exists("policy.onnx") and not out.exists(POLICY_FILE):
        manifest = json.loads(out.read("policy.json")) if out.exists("policy.json") else {}
        if manifest.get("weights") != weights:
            raise out.refusal("policy.onnx", "is another trained policy")


def _other_files(command: str, settings: Settings) -> list[str]:
    names = list(_FILES.get(command, ()))
    if command == "promote":
        policy = parse_policy(read_policy_file(settings.policy, settings))[0]
        names.append("student.json" if policy.sighted else "teacher.json")
    if command in ("reproduce", "report"):
        from .report.pages import table_files  # it is slow to import

        names += table_files()
    return names


def _policy_files(command: str, settings: Settings, out: OutFolder) -> dict[str, set[str]]:
    """Return each policy file's name, with the weights that the command is already known to write there."""
    if command == "export":
        return {POLICY_FILE: {weights_in(read_policy_file(settings.policy, settings))}}
    kinds = {
        "teacher": [teacher_name(settings)],
        "student": ["teacher", "bc", "student"],
        "pipeline": ["teacher", "bc", "student"],
        "search": [settings.search.policy],
    }.get(command, [])
    names = {(kind, seed): f"{kind}-seed{seed}.safetensors" for kind in kinds for seed in settings.seeds}
    if not any(map(out.exists, names.values())):
        return {}
    trained = _trained_weights(command, settings)
    return {name: trained[policy] for policy, name in names.items()}


def _trained_weights(command: str, settings: Settings) -> dict[tuple[str, int], set[str]]:
    """Look in the storage for the policies that an earlier run of this command has finished."""
    storage, recipes = open_storage(settings), [settings]
    if command == "search":
        from .search.space import draw_trials  # it imports Ray

        recipes = [trial for _, trial in draw_trials(settings)]

    def finished(stage: Stage) -> Result | None:
        with suppress(RunFailed):
            return stage.result(storage)
        return None

    trained: dict[tuple[str, int], set[str]] = defaultdict(set)
    plan = teacher_policy if command == "teacher" else all_policies
    for recipe in recipes:
        for seed in settings.seeds:
            for kind, result in plan(finished, recipe, seed).items():
                trained[kind, seed].add(result.weights)
    return trained
