"""Every study: its variants, its training seeds and its evaluations."""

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
# The scans are from the YCB Object and Model Set. Their real masses are capped at the heaviest in training.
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
_NEEDED_FILES = {
    "scans": "FOLDER, the folder that holds its meshes",
    "controller": "FILE.py, the controller to score",
    "other_policy": "FILE.safetensors, the student to compare with the generalist",
}
# Each effect is these keys of `field`, set alone on `dr_camera`.
FIELD_EFFECTS = {
    "none": (),
    "autopilot": (
        "px4_rate_loop",
        "rate_gain_factor",
        "integral_gain_factor",
        "thrust_alpha",
        "rate_alpha",
        "rotor_lag_s",
    ),
    "thrust_curve": ("thrust_curve",),
    "rotors": ("rotor_strength_error", "battery_sag_per_s", "centre_of_mass_error_m"),
    "rotor_drag": ("rotor_drag_per_s",),
    "ground_effect": ("ground_effect",),
    "gusts": ("gust_n",),
    "arm": ("joint_lag_s", "joint_play_deg"),
    "altitude_zero": ("altitude_offset_m",),
    "velocity_drift": ("velocity_drift_m_s",),
    "table_height": ("table_height_m",),
    "camera_mounts": ("mount_error_m", "mount_error_deg"),
    "blind_range": ("body_blind_m",),
    "holes": ("outline_holes_px", "points_lost", "camera_hz"),
}
_YAWS_DEG = [-60.0, -30.0, 0.0, 30.0, 60.0]
_TRIALS, _TRIALS_PER_SEED = 30, 100


@dataclass(frozen=True)
class EvalSpec:
    """One evaluation in a study, given by how it differs from the command's own scoring settings."""

    policy: str
    condition: str = "nominal"
    kind: str = "cell"
    """`cell` for a table of episodes, or the name of a probe in evaluation/probes.py."""
    settings: dict[str, Any] = field(default_factory=dict)
    object: dict[str, Any] = field(default_factory=dict)
    """The changes to the object's settings. A mesh is named by its file in `reproduce.scans`."""
    eval_seeds: int | None = None
    """The most evaluation seeds to use."""
    episodes: int | None = None
    """The most episodes to run for each evaluation seed."""

    field_keys: tuple[str, ...] = ()
    """The keys of the condition that take their values from `field`."""

    def applied_to(self, base: Settings) -> Settings:
        object_settings = replace(base.object, **self.object)
        if scan := self.object.get("mesh"):
            object_settings.mesh = str(Path(base.reproduce.scans or "", scan))
        borrowed = {key: getattr(base.conditions["field"], key) for key in self.field_keys}
        condition = replace(base.conditions[self.condition], **borrowed)
        settings = replace(
            base,
            conditions=base.conditions | {self.condition: condition},
            object=object_settings,
            eval_seeds=base.eval_seeds[: self.eval_seeds],
            episodes=min(base.episodes, self.episodes or base.episodes),
            **self.settings,
        )
        check_protocol(settings)
        return settings


@dataclass(frozen=True)
class Study:
    seeds: int
    variants: dict[str, str | None]
    """Each variant's name, with the settings variant that changes its training, or None if none does."""
    evaluations: Callable[[str], dict[str, EvalSpec]]
    """A function that returns a variant's evaluations, by name."""


def _by_condition(policy: str, *conditions: str, **changes: Any) -> dict[str, EvalSpec]:
    return {condition: EvalSpec(policy, condition, settings=changes) for condition in conditions}


def _table_three(protocol: str, *policies: str) -> dict[str, EvalSpec]:
    return {
        f"{policy}/{condition}": EvalSpec(policy, condition, settings={"protocol": protocol})
        for policy, condition in PAPER
        if policy in policies
    }


def _table_four(_: str) -> dict[str, EvalSpec]:
    evaluations = {}
    for shape, grasp in OBJECTS.items():
        trials = EvalSpec(
            "student",
            settings={"task": "hold", "grasp": grasp, "protocol": "episodes"},
            object={"shape": shape, "mesh": None, "yaws_deg": _YAWS_DEG},
        )
        evaluations[shape] = replace(trials, eval_seeds=1, episodes=_TRIALS)
        evaluations[f"{shape}/more"] = replace(trials, episodes=_TRIALS_PER_SEED)
        # The video shows the first trial, which has the widest yaw, whether or not it succeeds.
        evaluations[f"{shape}/film"] = replace(trials, kind="film")
    return evaluations


def _by_friction(condition: str, task: str = "lift", **changes: Any) -> EvalSpec:
    return EvalSpec("student", condition, settings={"task": task, "grasp": "contact"}, object=changes)


def _generalist(_: str) -> dict[str, EvalSpec]:
    evaluations = {
        "cylinder": _by_friction("dr_camera"),
        "procedural": _by_friction("dr_camera", shape="procedural", mesh=None),
        "heavy": _by_friction("nominal", mass=0.5),
        "harsh": _by_friction("harsh"),
        "long_hold": _by_friction("dr", task="long_hold"),
        "forced_miss": replace(_by_friction("forced_miss"), episodes=_TRIALS_PER_SEED),
        "forced_slip": replace(_by_friction("forced_slip"), episodes=_TRIALS_PER_SEED),
    }
    for name in ("procedural/film", "forced_slip/film", "procedural/failure", "harsh/failure"):
        scored, kind = name.split("/")
        evaluations[name] = replace(evaluations[scored], kind=kind)
    return evaluations


def _with(spec: EvalSpec, **settings: Any) -> EvalSpec:
    return replace(spec, settings=spec.settings | settings)


def _field(_: str) -> dict[str, EvalSpec]:
    cylinder, procedural = _by_friction("field"), _by_friction("field", shape="procedural", mesh=None)
    return {
        "cylinder": cylinder,
        "procedural": procedural,
        "wide": _with(procedural, start="wide"),
        "wrist": _with(cylinder, cameras=["wrist"]),
        "body": replace(_with(cylinder, cameras=["body"]), episodes=_TRIALS_PER_SEED),
        "body_dr_camera": replace(
            _with(_by_friction("dr_camera"), cameras=["body"]), episodes=_TRIALS_PER_SEED
        ),
    }


def _effects(policy: str) -> dict[str, EvalSpec]:
    spec = replace(
        _by_friction("dr_camera", shape="procedural", mesh=None), policy=policy, episodes=_TRIALS_PER_SEED
    )
    alone = {name: replace(spec, field_keys=keys) for name, keys in FIELD_EFFECTS.items()}
    return alone | {"all": replace(spec, condition="field")}


def _scans(_: str) -> dict[str, EvalSpec]:
    evaluations = {}
    for name, grams in SCANS_G.items():
        scan = {"mesh": SCAN_FILES[name], "mass": grams / 1000, "units": "m", "up": "z", "grasp_point": []}
        evaluations[name] = replace(_by_friction("dr_camera"), object=scan, episodes=_TRIALS_PER_SEED)
        evaluations[f"{name}/field"] = replace(evaluations[name], condition="field")
    return evaluations


def _carrier(_: str) -> dict[str, EvalSpec]:
    carry = _by_friction("dr", task="carry", shape="procedural", mesh=None)
    videos = {f"carry/{kind}": replace(carry, kind=kind) for kind in ("film", "failure")}
    return {"carry": carry, "field": replace(carry, condition="field")} | videos


def _variants(*names: str) -> dict[str, str | None]:
    return {name: f"variants/{name}" for name in names}


STUDIES = {
    "table2": Study(
        5,
        {"full": None, **_variants("direct", "two_stage")},
        lambda _: _by_condition("teacher", "nominal", "dr"),
    ),
    "table3": Study(
        3,
        {"ours": None, "paper_protocol": None},
        lambda name: _table_three("episodes" if name == "ours" else "paper", "teacher", "bc", "student"),
    ),
    "acquisition": Study(
        1,
        {"student": None},
        lambda _: {kind: EvalSpec("student", kind=kind) for kind in ("overlap", "film")},
    ),
    "cameras": Study(
        1,
        {"both": None, "body": None, "wrist": None},
        lambda view: _by_condition(
            "student", "nominal", "dr_camera", cameras=["body", "wrist"] if view == "both" else [view]
        ),
    ),
    "payload": Study(
        1,
        {"student": None},
        lambda _: {f"{grams}g": EvalSpec("student", object={"mass": grams / 1000}) for grams in PAYLOADS_G},
    ),
    "table4": Study(1, {"cylinder": None, **_variants("shapes")}, _table_four),
    "student_ablations": Study(
        3,
        {"full": None, **_variants("no_memory", "no_look_ahead", "no_teacher_init")},
        lambda _: _by_condition("student", "nominal", "dr_camera"),
    ),
    "reset_ablations": Study(
        3,
        {"full": None, **_variants("no_near", "no_bridge", "no_lifting")},
        lambda _: _by_condition("teacher", "nominal", "dr"),
    ),
    "student_profiles": Study(
        1,
        {"fast": "fast_student", "paper": "paper_student"},
        lambda _: _table_three("episodes", "bc", "student"),
    ),
    "generalist": Study(1, {"student": "generalist"}, _generalist),
    "field": Study(1, {"student": "generalist"}, _field),
    "field_seeds": Study(
        2, {"student": "generalist"}, lambda name: {"procedural": _field(name)["procedural"]}
    ),
    "field_effects": Study(1, {"student": "generalist"}, lambda _: _effects("student")),
    "other_policy": Study(1, {"given": None}, lambda _: _effects("given")),
    "scans": Study(1, {"student": "generalist"}, _scans),
    "carrier": Study(1, {"student": "carrier"}, _carrier),
    "controller": Study(
        1, {"scripted": None}, lambda _: _by_condition("controller", "nominal", "dr", protocol="episodes")
    ),
}


@dataclass(frozen=True)
class StudyRun:
    """A study's run is one training seed of one of its variants."""

    study: str
    variant: str
    seed: int


def training_seeds(settings: Settings) -> list[int]:
    """Return `seeds`, extended with the numbers that follow them until there are `reproduce.seeds`."""
    seeds = settings.seeds
    require(len(seeds) <= 5, f"no study takes more than five seeds, and seeds has {len(seeds)}")
    first = max(seeds) + 1
    return [*seeds, *range(first, first + settings.reproduce.seeds - len(seeds))]


def selected_studies(settings: Settings) -> list[str]:
    """Return the studies to run. The default leaves out those that need files which were not given."""
    asked = settings.reproduce.studies
    lacking = {study: need for study, need in _NEEDED_FILES.items() if not getattr(settings.reproduce, study)}
    for study, need in lacking.items():
        require(
            all(selector.partition("/")[0] != study for selector in asked),
            f"the study {study} needs reproduce.{study}={need}",
        )
    return asked or [name for name in STUDIES if name not in lacking]


def selected_runs(seeds: list[int], selectors: list[str]) -> list[StudyRun]:
    """Return the runs that the selectors (`study`, `study/variant` or `study/variant/seed`) name."""
    choices: dict[str, list[StudyRun]] = {name: [] for name in STUDIES}
    for name, study in STUDIES.items():
        for variant in study.variants:
            choices[f"{name}/{variant}"] = [StudyRun(name, variant, seed) for seed in seeds[: study.seeds]]
            choices[name] += choices[f"{name}/{variant}"]
    selected = []
    for selector in selectors:
        name, _, seed = selector.rpartition("/") if selector.count("/") == 2 else (selector, "", None)
        require_choice("study", name, choices)
        if seed is not None:
            require_choice(f"seed of {name}", seed, [str(run.seed) for run in choices[name]])
        selected += [run for run in choices[name] if seed in (None, str(run.seed))]
    return list(dict.fromkeys(selected))
