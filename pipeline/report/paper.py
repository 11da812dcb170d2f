"""The results of Jin et al., arXiv:2610.00404, other than its Table III. Rates are in percent."""

from aerograsp.pipeline.evaluation.table import PAPER


def _table_three(policy: str, *conditions: str) -> dict[str, float]:
    return {condition: PAPER[policy, condition]["success_pct"] for condition in conditions}


SCHEDULES = {
    "full": _table_three("teacher", "nominal", "dr"),
    "direct": {"nominal": 33.33, "dr": 32.59},
    "two_stage": {"nominal": 0.0, "dr": 0.0},
}
CAMERAS = {
    "both": _table_three("student", "nominal", "dr_camera"),
    "body": {"nominal": 0.0, "dr_camera": 0.0},
    "wrist": {"nominal": 12.40, "dr_camera": 9.86},
}
# The keys are masses in grams. From 25 to 200 g the paper gives only a range, and its 500 g has one seed.
PAYLOAD = {100: CAMERAS["both"]["nominal"], 300: 90.50, 400: 51.75, 500: 17.09}
LIGHT_PAYLOADS = "99.80 to 100"
LARGEST_PAYLOAD_G, POOLED_PASS, SEED_PASS = 300, 90.0, 85.0
ROBUSTNESS = {
    "dr": {"worst_seed_pct": 97.09, "crash_before_pct": 2.40, "crash_after_pct": 0.43},
    "dr_camera": {"worst_seed_pct": 94.52, "crash_before_pct": 3.51, "crash_after_pct": 0.51},
}
OVERLAP = {"episodes": 121, "acquired": 121, "both_before": 63, "both_at_latch": 121}
# Each object has 30 trials. The values are how many were lifted, how many completed, and the failures.
OBJECTS = {
    "sugar_box": (29, 25, "1 contact, 4 hold"),
    "can": (28, 28, "2 contact"),
    "screwdriver": (30, 30, "none"),
}
