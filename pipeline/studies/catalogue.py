"""Every study: its variants, its training seeds and its tests."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from aerograsp.pipeline.core.errors import require, require_choice
from aerograsp.pipeline.evaluation.table import PAPER
from aerograsp.pipeline.settings.checks import check_protocol
from aerograsp.pipeline.settings.schema import Settings

PAYLOADS_G = (25, 50, 100, 150, 200, 300, 400, 500)
OBJECTS = {"sugar_box": "latch", "can": "latch", "screwdriver": "contact"}
# Of the YCB Object and Model Set, with their real masses capped at the heaviest in training.
SCANS_G = {
    "sugar_box": 350,
    "tomato_soup_can": 349,
    "mustard_bottle": 350,
    "foam_brick": 28,
    "lemon": 29,
    "a_cups": 13,
    "d_toy_airplane": 114,
}
SCAN_FILES = {name: f"{name}.obj" for name in SCANS_G}
_YAWS_DEG = [-60.0, -30.0, 0.0, 30.0, 60.0]
_TRIALS, _MORE_TRIALS_A_SEED = 30, 100


@dataclass(frozen=True)
class Test:
    """What differs from the command's own scoring settings."""

    __test__ = False

    policy: str
    condition: str = "nominal"
    kind: str = "cell"
    """Or one of the probes."""
    settings: dict[str, Any] = field(default_factory=dict)
    object: dict[str, Any] = field(default_factory=dict)
    """A mesh is a file in `reproduce.scans`."""
    eval_seeds: int | None = None
    """How many of them, at most."""
    episodes: int | None = None
    """At most."""

    def applied_to(self, usual: Settings) -> Settings:
        wanted = replace(usual.object, **self.object)
        if scan := self.object.get("mesh"):
            wanted.mesh = str(Path(usual.reproduce.scans or "", scan))
        settings = replace(
            usual,
            object=wanted,
            eval_seeds=usual.eval_seeds[: self.eval_seeds],
            episodes=min(usual.episodes, self.episodes or usual.episodes),
            **self.settings,
        )
        check_protocol(settings)
        return settings


@dataclass(frozen=True)
class Study:
    seeds: int
    variants: dict[str, str | None]
    """For each, the variant of the settings that changes its training, if any does."""
    tests: Callable[[str], dict[str, Test]]
    """Of a variant, by name."""


def _under(policy: str, *conditions: str, **changes: Any) -> dict[str, Test]:
    return {condition: Test(policy, condition, settings=changes) for condition in conditions}


def _table_three(protocol: str) -> dict[str, Test]:
    return {f"{policy}/{cond}": Test(policy, cond, settings={"protocol": protocol}) for policy, cond in PAPER}


def _table_four(_: str) -> dict[str, Test]:
    tests = {}
    for shape, grasp in OBJECTS.items():
        trials = Test(
            "student",
            settings={"task": "hold", "grasp": grasp, "protocol": "episodes"},
            object={"shape": shape, "mesh": None, "yaws_deg": _YAWS_DEG},
        )
        tests[shape] = replace(trials, eval_seeds=1, episodes=_TRIALS)
        tests[f"{shape}/more"] = replace(trials, episodes=_MORE_TRIALS_A_SEED)
        # The first trial, which has the widest yaw, however it ends.
        tests[f"{shape}/film"] = replace(trials, kind="film")
    return tests


def _by_friction(condition: str, task: str = "lift", **changes: Any) -> Test:
    return Test("student", condition, settings={"task": task, "grasp": "contact"}, object=changes)


def _generalist(_: str) -> dict[str, Test]:
    tests = {
        "cylinder": _by_friction("dr_camera"),
        "procedural": _by_friction("dr_camera", shape="procedural", mesh=None),
        "heavy": _by_friction("nominal", mass=0.5),
        "harsh": _by_friction("harsh"),
        "long_hold": _by_friction("dr", task="long_hold"),
        "forced_miss": replace(_by_friction("forced_miss"), episodes=_MORE_TRIALS_A_SEED),
        "forced_slip": replace(_by_friction("forced_slip"), episodes=_MORE_TRIALS_A_SEED),
    }
    films = {"film": ("procedural", "forced_slip"), "failure": ("procedural", "harsh")}
    return tests | {
        f"{name}/{kind}": replace(tests[name], kind=kind) for kind in films for name in films[kind]
    }


def _scans(_: str) -> dict[str, Test]:
    as_scanned: dict[str, Any] = {"units": "m", "up": "z", "grasp_point": []}
    return {
        name: replace(
            _by_friction("dr_camera", mesh=SCAN_FILES[name], mass=grams / 1000, **as_scanned),
            episodes=_MORE_TRIALS_A_SEED,
        )
        for name, grams in SCANS_G.items()
    }


def _carrier(_: str) -> dict[str, Test]:
    test = _by_friction("dr", task="carry", shape="procedural", mesh=None)
    return {"carry": test} | {f"carry/{kind}": replace(test, kind=kind) for kind in ("film", "failure")}


def _each(*names: str) -> dict[str, str | None]:
    return {name: f"variants/{name}" for name in names}


STUDIES = {
    "table2": Study(
        5, {"full": None, **_each("direct", "two_stage")}, lambda _: _under("teacher", "nominal", "dr")
    ),
    "table3": Study(
        3,
        {"ours": None, "paper_protocol": None},
        lambda variant: _table_three("episodes" if variant == "ours" else "paper"),
    ),
    "acquisition": Study(
        1,
        {"student": None},
        lambda _: {kind: Test("student", kind=kind) for kind in ("overlap", "film")},
    ),
    "cameras": Study(
        1,
        {"both": None, "body": None, "wrist": None},
        lambda view: _under(
            "student", "nominal", "dr_camera", cameras=["body", "wrist"] if view == "both" else [view]
        ),
    ),
    "payload": Study(
        1,
        {"student": None},
        lambda _: {f"{grams}g": Test("student", object={"mass": grams / 1000}) for grams in PAYLOADS_G},
    ),
    "table4": Study(1, {"cylinder": None, **_each("shapes")}, _table_four),
    "student_ablations": Study(
        3,
        {"full": None, **_each("no_memory", "no_look_ahead", "no_teacher_init")},
        lambda _: _under("student", "nominal", "dr_camera"),
    ),
    "reset_ablations": Study(
        3,
        {"full": None, **_each("no_near", "no_bridge", "no_lifting")},
        lambda _: _under("teacher", "nominal", "dr"),
    ),
    "student_profiles": Study(
        1,
        {"fast": "fast_student", "paper": "paper_student"},
        lambda _: {name: test for name, test in _table_three("episodes").items() if test.policy != "teacher"},
    ),
    "generalist": Study(1, {"student": "generalist"}, _generalist),
    "scans": Study(1, {"student": "generalist"}, _scans),
    "carrier": Study(1, {"student": "carrier"}, _carrier),
}


@dataclass(frozen=True)
class Entry:
    """One training seed of one variant of a study."""

    study: str
    variant: str
    seed: int


def training_seeds(settings: Settings) -> list[int]:
    """`seeds`, then the numbers that follow them until there are enough."""
    require(
        len(settings.seeds) <= 5, f"no study takes more than five seeds, and seeds has {len(settings.seeds)}"
    )
    first = max(settings.seeds) + 1
    return [*settings.seeds, *range(first, first + settings.reproduce.seeds - len(settings.seeds))]


def wanted_studies(settings: Settings) -> list[str]:
    """By default, all that can run: the scans are not ours to ship."""
    asked, scans = settings.reproduce.studies, settings.reproduce.scans
    require(
        bool(scans) or all(word.partition("/")[0] != "scans" for word in asked),
        "the study scans needs reproduce.scans=FOLDER, the folder that holds its meshes",
    )
    return asked or [name for name in STUDIES if scans or name != "scans"]


def entries(seeds: list[int], wanted: list[str]) -> list[Entry]:
    """Each wanted `study`, `study/variant` or `study/variant/seed`, in that order."""
    choices: dict[str, list[Entry]] = {name: [] for name in STUDIES}
    for name, study in STUDIES.items():
        for variant in study.variants:
            choices[f"{name}/{variant}"] = [Entry(name, variant, seed) for seed in seeds[: study.seeds]]
            choices[name] += choices[f"{name}/{variant}"]
    found = []
    for word in wanted:
        name, _, seed = word.rpartition("/") if word.count("/") == 2 else (word, "", None)
        require_choice("study", name, choices)
        if seed is not None:
            require_choice(f"seed of {name}", seed, [str(each.seed) for each in choices[name]])
        found += [each for each in choices[name] if seed in (None, str(each.seed))]
    return list(dict.fromkeys(found))
