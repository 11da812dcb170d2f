"""The files that each command writes to `out=`. They are checked first, so that no user's file is lost."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from functools import partial

from aerograsp.pipeline.core.digests import checksum
from aerograsp.pipeline.core.errors import RunFailed
from aerograsp.pipeline.core.paths import user_path
from aerograsp.pipeline.evaluation.lookup import read_policy_file
from aerograsp.pipeline.settings.command_keys import reads
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.stage import POLICY_FILE, Result, Stage
from aerograsp.pipeline.storage.out_folder import OutFolder
from aerograsp.pipeline.storage.places import storage_to_read
from aerograsp.pipeline.tune.plans import Recipes, Results, all_policies, extending, teacher_policy
from aerograsp.pipeline.tune.stage_scheduler import Plan
from aerograsp.policies.files import file_weights_digest, parse_policy

_REPORT = ("findings.json", "report.html", "grasp.gif")
_FILES = {
    "pipeline": ("table3.csv", "table3.md"),
    "evaluate": ("summary.json", "episodes.csv"),
    "play": ("trace.csv", "trace.png", "scene.mjb", "qpos.npy", "video.mp4"),
    "export": ("policy.json", "policy.onnx", "aerograsp_runtime.py", "aerograsp_flight.py", "MLmodel"),
    "search": ("search.csv", "best.yaml"),
    "reproduce": _REPORT,
    "report": _REPORT,
    "check": ("robot.png",),
    "nightly": ("nightly.json", "junit.xml"),
    "rehearse": ("flights.csv", "flight.mcap"),
    "bench": ("bench.json",),
}
# Release 0.7.0 kept no record of what it wrote. The start of a command's first file identifies its output.
_UNRECORDED_OUTPUT = {
    "table3.csv": rb"policy,condition,seed,[^\n]*(?<!,object)\n",
    "summary.json": rb'\{\s+"version": 1,\s+"weights"',
    "trace.csv": rb"t,acquired,base_x,",
    "policy.json": rb'\{\s+"format": "aerograsp.export",\s+"version": 1,',
    "findings.json": rb'\{"version": 1, "setup"',
    "nightly.json": rb'\{\s+"version": 1,\s+"(night|verdicts)"',
    "search.csv": rb"trial,[^\n]*,outcome,stages,success_pct\n",
    "robot.png": rb"\x89PNG.*IHDR\0\0\x05\x96\0\0\x01\x60.*Matplotlib",  # 1430 x 352 pixels
    **dict.fromkeys(("teacher.json", "student.json"), rb'\{"version": 1, "weights": "\w+", "commit"'),
    "bench.json": rb'\{\s+"\w+": \{\s+"ours"',
}
_UNRECORDED_RUNTIME = "2ddb18611cfda5ad138aefd95897e9c48f01bc732e79d8dfdc124315a2f21ca8"


def require_free_out(command: str, settings: Settings, env_configs: EnvConfigs) -> None:
    folder = settings.out or ("." if command == "bench" else None)
    if not folder or not user_path(folder).is_dir():
        return
    out = OutFolder(user_path(folder), overwrite=settings.overwrite)
    for name, weights in _policy_files(command, settings, Recipes.of(settings, env_configs), out).items():
        out.require_replaceable(name, weights)
    names = _other_files(command, settings)
    if names and not out.recorded_checksums(names[0]):
        _adopt_unrecorded_output(out, names)
    for name in names:
        out.require_replaceable(name)
    if command == "export" and not settings.overwrite:
        _require_same_export(out, file_weights_digest(read_policy_file(settings.policy, settings)))


def _adopt_unrecorded_output(out: OutFolder, names: list[str]) -> None:
    with suppress(OSError), (out.root / names[0]).open("rb") as file:
        pattern = _UNRECORDED_OUTPUT.get(names[0])
        if pattern and re.match(pattern, file.read(2000), re.DOTALL):
            for name in filter(out.exists, names):
                if not name.endswith(".py") or checksum(out.read(name)) == _UNRECORDED_RUNTIME:
                    out.adopt(name)


def _require_same_export(out: OutFolder, weights: str) -> None:
    """Refuse to overwrite an ONNX file that may be the only copy of another policy."""
    if out.exists("policy.onnx") and not out.exists(POLICY_FILE):
        manifest = json.loads(out.read("policy.json")) if out.exists("policy.json") else {}
        if manifest.get("weights") != weights:
            raise out.refusal("policy.onnx", "is another trained policy")


def _other_files(command: str, settings: Settings) -> list[str]:
    names = list(_FILES.get(command, ()))
    if command == "promote":
        policy = parse_policy(read_policy_file(settings.policy, settings))[0]
        names.append("student.json" if policy.uses_cameras else "teacher.json")
    if command in ("reproduce", "report"):
        from aerograsp.pipeline.report.pages import table_files  # This is slow to import.

        names += table_files()
    return names


def _policy_files(command: str, settings: Settings, recipes: Recipes, out: OutFolder) -> dict[str, set[str]]:
    """Return each policy file's name, with the weights that the command is already known to write there."""
    if command == "export":
        return {POLICY_FILE: {file_weights_digest(read_policy_file(settings.policy, settings))}}
    kinds = {
        "teacher": [recipes.teacher_name(settings.stage)],
        "student": ["teacher", "bc", "student"],
        "pipeline": ["teacher", "bc", "student"],
        "search": [settings.search.policy],
    }.get(command, [])
    if settings.init_teacher:
        kinds = ["student"]
    names = {(kind, seed): f"{kind}-seed{seed}.safetensors" for kind in kinds for seed in settings.seeds}
    if not any(map(out.exists, names.values())):
        return {}
    trained = _trained_weights(command, settings, recipes)
    return {name: trained[policy] for policy, name in names.items()}


def _trained_weights(command: str, settings: Settings, recipes: Recipes) -> dict[tuple[str, int], set[str]]:
    """Look in the storage for the policies that an earlier run of this command has finished."""
    storage, candidates = storage_to_read(settings), [recipes]
    if command == "search":
        from aerograsp.pipeline.search.space import draw_trials  # This imports Ray.

        candidates = [Recipes.of(trial) for _, trial in draw_trials(settings)]

    def finished(stage: Stage) -> Result | None:
        with suppress(RunFailed):
            return stage.result(storage, any_validation=True)
        return None

    trained: dict[tuple[str, int], set[str]] = defaultdict(set)
    policies = partial(teacher_policy, last_stage=settings.stage) if command == "teacher" else all_policies
    for candidate in candidates:
        for seed in settings.seeds:
            plan: Plan[Results] = partial(policies, recipes=candidate, seed=seed)
            if reads(command, "extend") and settings.extend:
                plan = extending(plan, storage)
            for kind, result in plan(finished).items():
                trained[kind, seed].add(result.weights)
    return trained
