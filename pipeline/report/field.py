"""The tables of `field`, the condition of an aircraft as labs really fly it."""

from aerograsp.pipeline.studies.catalogue import STUDIES

from .lookup import Lookup
from .tables import Row, Table, number

# Each evaluation has a description, and the success rate in percent that we aim for.
_EVALUATIONS = {
    "cylinder": ("The cylinder", 97),
    "procedural": ("200 procedural objects", 93),
    "wide": ("The same from wide starts", 90),
    "wrist": ("The cylinder, with the wrist camera alone", 90),
    "body": ("The cylinder, with the body camera alone", None),
    "body_dr_camera": ("The same, where that camera is not blind at the grasp", None),
}
_EFFECTS = {
    "none": "None: dr_camera",
    "autopilot": "PX4's rate loop, with the rotors' lag",
    "thrust_curve": "A thrust curve",
    "rotors": "Unequal rotors, battery sag and an offset centre of mass",
    "rotor_drag": "Rotor drag",
    "ground_effect": "Ground effect",
    "gusts": "Gusts",
    "arm": "Lag and play in the arm",
    "altitude_zero": "An unknown zero of the altitude",
    "velocity_drift": "Drift of the velocity estimate",
    "table_height": "Tables of 0.3 to 1.5 m",
    "camera_mounts": "Camera mounts off by 8 mm and 2°",
    "blind_range": "A longer blind range",
    "holes": "Stereo holes, at 30 Hz",
    "all": "All of them: field",
}


def field_tables(lookup: Lookup) -> list[Table]:
    return [_success(lookup), _seeds(lookup), _effects(lookup)]


def _success(lookup: Lookup) -> Table:
    group, evaluations = "field/student", STUDIES["field"].evaluations("student")
    rows: list[Row] = [
        {
            "Test": title,
            "Condition": evaluations[name].condition,
            "Success %": lookup.success(group, name),
            "Our aim": number(aim_pct, 0),
            "Failures": lookup.failures(group, name),
        }
        for name, (title, aim_pct) in _EVALUATIONS.items()
    ]
    return Table("field", "The generalist on a realistic aircraft", rows)


def _seeds(lookup: Lookup) -> Table:
    group = "field_seeds/student"
    rows: list[Row] = [
        {
            "Training seed": str(seed),
            "Success %": lookup.success(group, "procedural", seed),
            "Failures": lookup.failures(group, "procedural", seed),
        }
        for seed in lookup.seeds(group)
    ]
    return Table("field_seeds", "Each training seed on the procedural objects under field", rows)


def _effects(lookup: Lookup) -> Table:
    rows: list[Row] = [
        {
            "Effect": title,
            "The generalist": lookup.success("field_effects/student", name),
            "The other policy": lookup.success("other_policy/given", name),
        }
        for name, title in _EFFECTS.items()
    ]
    return Table("field_effects", "Success in percent with each effect of field alone", rows)
