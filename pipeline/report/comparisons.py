"""The tables of each study, with the paper's figures beside ours."""

from collections.abc import Iterable

from aerograsp.pipeline.evaluation.table import PAPER, STATISTICS
from aerograsp.pipeline.studies.catalogue import OBJECTS, PAYLOADS_G, STUDIES

from . import paper
from .friction import friction_tables
from .lookup import Lookup, combined
from .tables import Row, Table, Value, number

_CONDITIONS = ("nominal", "dr", "dr_camera")
_OVERLAP = {
    "episodes": "Finished episodes",
    "acquired": "Latched",
    "both_before": "Both fingers inside the object before the latch",
    "both_at_latch": "Both inside at the latch",
    "any_at_latch": "Either inside at the latch",
    "any_after": "Either inside at some step of the hold",
    "deepest_mm": "Deepest finger in any hold, mm",
}


def tables(found: Lookup) -> dict[str, Table]:
    every = [
        _by_variant(found, "table2", "Table II: teacher success in percent, by schedule", paper.SCHEDULES),
        _table_three(found, "table3", "ours", "Table III: success in percent, every episode run to its end"),
        _table_three(found, "table3_paper_protocol", "paper_protocol", "Table III by the paper's count"),
        _acquisition(found),
        _overlap(found),
        _cameras(found),
        _payload(found),
        _table_four(found, "table4", "", "Table IV: the shared trials"),
        _table_four(found, "table4_more", "/more", "Table IV with more trials"),
        _by_variant(found, "student_ablations", "Student success in percent, with one part left out"),
        _by_variant(found, "reset_ablations", "Teacher success in percent, with one kind of start left out"),
        _profiles(found),
        *friction_tables(found),
    ]
    return {table.name: table for table in every}


def _by_variant(
    found: Lookup, study: str, caption: str, published: dict[str, dict[str, float]] | None = None
) -> Table:
    rows: list[Row] = []
    for variant in STUDIES[study].variants:
        place, tests = f"{study}/{variant}", STUDIES[study].tests(variant)
        lines = {
            str(seed): {test: found.success(place, test, seed) for test in tests}
            for seed in found.seeds(place)
        }
        lines["mean"] = {test: found.mean(place, test) for test in tests}
        if published:
            lines["paper"] = {test: number(published[variant][test]) for test in tests}
        rows += [{"Variant": variant, "Seed": label, **values} for label, values in lines.items()]
    return Table(study, caption, rows)


def _table_three(found: Lookup, name: str, variant: str, caption: str) -> Table:
    place = f"table3/{variant}"
    rows: list[Row] = [
        {
            "Policy": policy,
            "Condition": condition,
            **{
                f"Seed {seed}": found.success(place, f"{policy}/{condition}", seed)
                for seed in found.seeds(place)
            },
            "Mean": found.mean(place, f"{policy}/{condition}"),
            "Paper": number(published["success_pct"]),
        }
        for (policy, condition), published in PAPER.items()
    ]
    return Table(name, caption, rows)


def _acquisition(found: Lookup) -> Table:
    rates = {
        "worst_seed_pct": ("Success %, worst evaluation seed", 2),
        "crash_before_pct": ("Crash or table before acquisition %", 2),
        "crash_after_pct": ("Crash or table after acquisition %", 2),
    }
    rows: list[Row] = []
    for name, (title, digits) in (STATISTICS | rates).items():
        rows.append({"Figure": title})
        for condition in _CONDITIONS:
            published = PAPER["student", condition] | paper.ROBUSTNESS.get(condition, {})
            rows[-1][condition] = found.figure("table3/ours", f"student/{condition}", name, digits)
            rows[-1][f"Paper, {condition}"] = number(published.get(name), digits)
    failures: Row = {"Figure": "Failures"}
    for condition in _CONDITIONS:
        failures[condition] = found.failures("table3/ours", f"student/{condition}")
        failures[f"Paper, {condition}"] = number(None)
    return Table("acquisition", "The first seed's student at acquisition", [*rows, failures])


def _overlap(found: Lookup) -> Table:
    rows: list[Row] = [
        {
            "Figure": title,
            "Ours": found.figure("acquisition/student", "overlap", name, int(name.endswith("_mm"))),
            "Paper": number(paper.OVERLAP.get(name), 0),
        }
        for name, title in _OVERLAP.items()
    ]
    return Table("overlap", "Overlap of the fingers and the cylinder, in episodes", rows)


def _cameras(found: Lookup) -> Table:
    rows: list[Row] = [
        {
            "Cameras": view,
            "Condition": condition,
            "Success %": found.success(f"cameras/{view}", condition),
            "Paper": number(published),
            "Failures": found.failures(f"cameras/{view}", condition),
        }
        for view, by_condition in paper.CAMERAS.items()
        for condition, published in by_condition.items()
    ]
    return Table("cameras", "The frozen student with a camera switched off", rows)


def payload_passes(found: Lookup, grams: int) -> Value:
    """By the paper's rule. Its number is 1 or 0."""
    pooled = found.success("payload/student", f"{grams}g")
    if pooled.number is None:
        return pooled
    passes = pooled.number >= paper.POOLED_PASS and pooled.figures["worst_seed_pct"] >= paper.SEED_PASS
    return Value("yes" if passes else "no", float(passes), run_ids=pooled.run_ids)


def largest_payload(found: Lookup) -> Value:
    for grams in reversed(PAYLOADS_G):
        passes = payload_passes(found, grams)
        if passes.absent:
            return passes
        if passes.number:
            return Value(f"{grams} g", grams, run_ids=passes.run_ids)
    return Value("none", 0)


def _payload(found: Lookup) -> Table:
    rows: list[Row] = [
        {
            "Mass, g": str(grams),
            "Success %": found.success("payload/student", f"{grams}g"),
            "Worst seed": found.figure("payload/student", f"{grams}g", "worst_seed_pct"),
            "Acquired %": found.figure("payload/student", f"{grams}g", "acquired_pct"),
            "Passes": payload_passes(found, grams),
            "Paper": number(paper.PAYLOAD[grams]) if grams in paper.PAYLOAD else Value(paper.LIGHT_PAYLOADS),
        }
        for grams in PAYLOADS_G
    ]
    return Table("payload", "The frozen student against the cylinder's mass", rows)


def out_of(found: Lookup, place: str, tests: Iterable[str], name: str) -> Value:
    """A count over these tests, as `count/trials`."""
    count, trials = (
        combined([found.figure(place, test, each) for test in tests], sum, 0) for each in (name, "episodes")
    )
    return (
        count if count.absent else Value(f"{count.text}/{trials.text}", count.number, run_ids=count.run_ids)
    )


def _table_four(found: Lookup, name: str, suffix: str, caption: str) -> Table:
    rows: list[Row] = []
    for variant in STUDIES["table4"].variants:
        for shape in OBJECTS:
            place, test = f"table4/{variant}", shape + suffix
            rows.append(
                {
                    "Trained on": variant,
                    "Object": shape,
                    "Lifted": out_of(found, place, [test], "lifted"),
                    "Full task %": found.success(place, test),
                    "Failures": found.failures(place, test),
                }
            )
            if not suffix:
                rows[-1]["Paper: lifted; full task; failures"] = Value(
                    "{}/30; {}/30; {}".format(*paper.OBJECTS[shape])
                )
    return Table(name, caption, rows)


def _profiles(found: Lookup) -> Table:
    rows: list[Row] = [
        {
            "Policy": policy,
            "Condition": condition,
            **{
                f"Profile {profile}": found.success(f"student_profiles/{profile}", f"{policy}/{condition}")
                for profile in STUDIES["student_profiles"].variants
            },
            "Paper": number(published["success_pct"]),
        }
        for (policy, condition), published in PAPER.items()
        if policy != "teacher"
    ]
    return Table("student_profiles", "Success in percent of a student of each profile", rows)
