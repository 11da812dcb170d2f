"""The paper's claims, each checked against our results by a stated rule."""

from collections.abc import Callable

from aerograsp.pipeline.evaluation.table import PAPER
from aerograsp.pipeline.studies.catalogue import OBJECTS

from . import paper
from .comparisons import largest_payload, out_of
from .lookup import Lookup, combined
from .tables import Row, Table, Value


def claims(lookup: Lookup) -> Table:
    conditions = [condition for policy, condition in PAPER if policy == "student"]
    students = [lookup.mean("table3/ours", f"student/{condition}") for condition in conditions]
    errors = [lookup.metric("table3/ours", f"student/{name}", "alignment_p90_mm") for name in conditions]
    published = [PAPER["student", condition]["alignment_p90_mm"] for condition in conditions]
    full = lookup.mean("table2/full", "dr")
    completions = [completed for _, completed, _ in paper.OBJECTS.values()]
    rows = [
        _claim(
            "The full curriculum learns the task",
            f"Worst seed of {len(lookup.seeds('table2'))}, nominal: 99% or more",
            combined(lookup.each_seed("table2/full", "nominal"), min),
            "100.00, one chosen policy",
            lambda worst: worst >= 99,
        ),
        *(
            _claim(
                f"{name} training does far worse",
                "Mean under dr: 10 points or more behind",
                _lead(full, lookup.mean(f"table2/{variant}", "dr")),
                f"{paper.SCHEDULES['full']['dr'] - paper.SCHEDULES[variant]['dr']:.2f}",
                lambda lead: lead >= 10,
            )
            for name, variant in (("Direct", "direct"), ("Two-stage", "two_stage"))
        ),
        _claim(
            "The student keeps nearly all of it",
            "Mean in the worst condition: over 95%",
            combined(students, min),
            f"{PAPER['student', 'dr_camera']['success_pct']:.2f}",
            lambda worst: worst > 95,
        ),
        *(
            _claim(
                f"Behaviour cloning alone fails ({source})",
                "Mean, nominal: under 10%",
                lookup.mean(group, "bc/nominal"),
                f"{PAPER['bc', 'nominal']['success_pct']:.2f}",
                lambda success: success < 10,
            )
            for source, group in (("Table III", "table3/ours"), ("paper profile", "student_profiles/paper"))
        ),
        *(
            _claim(
                f"The {view} camera alone is not enough",
                "Nominal: under 50%",
                lookup.success(f"cameras/{view}", "nominal"),
                f"{paper.CAMERAS[view]['nominal']:.2f}",
                lambda success: success < 50,
            )
            for view in ("body", "wrist")
        ),
        _claim(
            "Alignment changes little with the condition",
            "Spread of the error's p90: under 1 mm",
            _lead(combined(errors, max), combined(errors, min)),
            f"{max(published) - min(published):.2f}",
            lambda spread: spread < 1,
        ),
        _claim(
            f"The student carries {paper.LARGEST_PAYLOAD_G} g",
            "Largest passing mass: as much or more",
            largest_payload(lookup),
            f"{paper.LARGEST_PAYLOAD_G} g",
            lambda grams: grams >= paper.LARGEST_PAYLOAD_G,
        ),
        *(
            _claim(
                f"It takes three new objects (trained on {training})",
                "Full task: as many trials or more",
                out_of(lookup, f"table4/{variant}", OBJECTS, "successes"),
                f"{sum(completions)}/90",
                lambda count: count >= sum(completions),
            )
            for training, variant in (("the cylinder", "cylinder"), ("random shapes", "shapes"))
        ),
        _claim(
            "It takes each of them (trained on random shapes)",
            "Worst object: 27 trials of 30 or more",
            combined([lookup.metric("table4/shapes", name, "successes") for name in OBJECTS], min, digits=0),
            str(min(completions)),
            lambda count: count >= 27,
        ),
    ]
    return Table("claims", "The paper's claims", rows)


def _claim(text: str, rule: str, measured: Value, published: str, holds: Callable[[float], bool]) -> Row:
    verdict = measured.text
    if measured.number is not None:
        verdict = "yes" if holds(measured.number) else "no"
    return {
        "Claim": text,
        "Rule": rule,
        "Ours": measured,
        "Paper": Value(published),
        "Holds here": Value(verdict),
    }


def _lead(ahead: Value, behind: Value) -> Value:
    return combined([ahead, behind], lambda pair: pair[0] - pair[1])
