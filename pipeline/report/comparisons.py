"""The tables of each study, with the paper's results beside ours."""

from collections.abc import Iterable

from aerograsp.pipeline.evaluation.table import PAPER, STATISTICS
from aerograsp.pipeline.studies.catalogue import OBJECTS, PAYLOADS_G, STUDIES

from . import paper
from .field import field_tables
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


def tables(lookup: Lookup) -> list[Table]:
    return [
        _by_variant(lookup, "table2", "Table II: teacher success in percent, by schedule", paper.SCHEDULES),
        _table_three(lookup, "table3", "ours", "Table III: success in percent, every episode run to its end"),
        _table_three(lookup, "table3_paper_protocol", "paper_protocol", "Table III by the paper's count"),
        _acquisition(lookup),
        _overlap(lookup),
        _cameras(lookup),
        _payload(lookup),
        _table_four(lookup, "table4", "", "Table IV: the shared trials"),
        _table_four(lookup, "table4_more", "/more", "Table IV with more trials"),
        _by_variant(lookup, "student_ablations", "Student success in percent, with one part left out"),
        _by_variant(lookup, "reset_ablations", "Teacher success in percent, with one kind of start left out"),
        _profiles(lookup),
        _controller(lookup),
        *friction_tables(lookup),
        *field_tables(lookup),
    ]


def _by_variant(
    lookup: Lookup, study: str, caption: str, published: dict[str, dict[str, float]] | None = None
) -> Table:
    rows: list[Row] = []
    for variant in STUDIES[study].variants:
        group, evaluations = f"{study}/{variant}", STUDIES[study].evaluations(variant)
        lines = {
            str(seed): {name: lookup.success(group, name, seed) for name in evaluations}
            for seed in lookup.seeds(group)
        }
        lines["mean"] = {name: lookup.mean(group, name) for name in evaluations}
        if published:
            lines["paper"] = {name: number(published[variant][name]) for name in evaluations}
        rows += [{"Variant": variant, "Seed": label, **values} for label, values in lines.items()]
    return Table(study, caption, rows)


def _table_three(lookup: Lookup, name: str, variant: str, caption: str) -> Table:
    group, rows = f"table3/{variant}", []
    for evaluation in STUDIES["table3"].evaluations(variant):
        ours = {f"Seed {seed}": lookup.success(group, evaluation, seed) for seed in lookup.seeds(group)}
        rows.append(_table_three_row(evaluation, ours | {"Mean": lookup.mean(group, evaluation)}))
    return Table(name, caption, rows)


def _table_three_row(evaluation: str, ours: dict[str, Value]) -> Row:
    policy, condition = evaluation.split("/")
    published = number(PAPER[policy, condition]["success_pct"])
    return {"Policy": policy, "Condition": condition, **ours, "Paper": published}


def _acquisition(lookup: Lookup) -> Table:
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
            rows[-1][condition] = lookup.metric("table3/ours", f"student/{condition}", name, digits)
            rows[-1][f"Paper, {condition}"] = number(published.get(name), digits)
    failures: Row = {"Figure": "Failures"}
    for condition in _CONDITIONS:
        failures[condition] = lookup.failures("table3/ours", f"student/{condition}")
        failures[f"Paper, {condition}"] = number(None)
    return Table("acquisition", "The first seed's student at acquisition", [*rows, failures])


def _overlap(lookup: Lookup) -> Table:
    rows: list[Row] = [
        {
            "Figure": title,
            "Ours": lookup.metric("acquisition/student", "overlap", name, int(name.endswith("_mm"))),
            "Paper": number(paper.OVERLAP.get(name), 0),
        }
        for name, title in _OVERLAP.items()
    ]
    return Table("overlap", "Overlap of the fingers and the cylinder, in episodes", rows)


def _cameras(lookup: Lookup) -> Table:
    rows: list[Row] = [
        {
            "Cameras": view,
            "Condition": condition,
            "Success %": lookup.success(f"cameras/{view}", condition),
            "Paper": number(published),
            "Failures": lookup.failures(f"cameras/{view}", condition),
        }
        for view, by_condition in paper.CAMERAS.items()
        for condition, published in by_condition.items()
    ]
    return Table("cameras", "The frozen student with a camera switched off", rows)


def payload_passes(lookup: Lookup, grams: int) -> Value:
    """Say whether this mass passes by the paper's rule. The value's number is 1 or 0."""
    pooled = lookup.success("payload/student", f"{grams}g")
    if pooled.number is None:
        return pooled
    passes = pooled.number >= paper.POOLED_PASS and pooled.metrics["worst_seed_pct"] >= paper.SEED_PASS
    return Value("yes" if passes else "no", float(passes), run_ids=pooled.run_ids)


def largest_payload(lookup: Lookup) -> Value:
    for grams in reversed(PAYLOADS_G):
        passes = payload_passes(lookup, grams)
        if passes.absent:
            return passes
        if passes.number:
            return Value(f"{grams} g", grams, run_ids=passes.run_ids)
    return Value("none", 0)


def _payload(lookup: Lookup) -> Table:
    rows: list[Row] = [
        {
            "Mass, g": str(grams),
            "Success %": lookup.success("payload/student", f"{grams}g"),
            "Worst seed": lookup.metric("payload/student", f"{grams}g", "worst_seed_pct"),
            "Acquired %": lookup.metric("payload/student", f"{grams}g", "acquired_pct"),
            "Passes": payload_passes(lookup, grams),
            "Paper": number(paper.PAYLOAD[grams]) if grams in paper.PAYLOAD else Value(paper.LIGHT_PAYLOADS),
        }
        for grams in PAYLOADS_G
    ]
    return Table("payload", "The frozen student against the cylinder's mass", rows)


def out_of(lookup: Lookup, group: str, evaluations: Iterable[str], name: str) -> Value:
    """Return the sum of a count over these evaluations, as `count/trials`."""
    count = combined([lookup.metric(group, evaluation, name) for evaluation in evaluations], sum, 0)
    trials = combined([lookup.metric(group, evaluation, "episodes") for evaluation in evaluations], sum, 0)
    if count.absent:
        return count
    return Value(f"{count.text}/{trials.text}", count.number, run_ids=count.run_ids)


def _table_four(lookup: Lookup, name: str, suffix: str, caption: str) -> Table:
    rows: list[Row] = []
    for variant in STUDIES["table4"].variants:
        for shape in OBJECTS:
            group, evaluation = f"table4/{variant}", shape + suffix
            row: Row = {
                "Trained on": variant,
                "Object": shape,
                "Lifted": out_of(lookup, group, [evaluation], "lifted"),
                "Full task %": lookup.success(group, evaluation),
                "Failures": lookup.failures(group, evaluation),
            }
            if not suffix:
                published = "{}/30; {}/30; {}".format(*paper.OBJECTS[shape])
                row["Paper: lifted; full task; failures"] = Value(published)
            rows.append(row)
    return Table(name, caption, rows)


def _profiles(lookup: Lookup) -> Table:
    study, rows = STUDIES["student_profiles"], []
    groups = {f"Profile {profile}": f"student_profiles/{profile}" for profile in study.variants}
    for evaluation in study.evaluations("fast"):
        ours = {heading: lookup.success(group, evaluation) for heading, group in groups.items()}
        rows.append(_table_three_row(evaluation, ours))
    return Table("student_profiles", "Success in percent of a student of each profile", rows)


def _controller(lookup: Lookup) -> Table:
    rows: list[Row] = [
        {
            "Condition": condition,
            "Controller": lookup.success("controller/scripted", condition),
            "Its failures": lookup.failures("controller/scripted", condition),
            "Its time, s": lookup.metric("controller/scripted", condition, "success_time_s"),
            "Teacher": lookup.mean("table3/ours", f"teacher/{condition}"),
            "Student": lookup.mean("table3/ours", f"student/{condition}"),
            "Student's time, s": lookup.metric("table3/ours", f"student/{condition}", "success_time_s"),
        }
        for condition in STUDIES["controller"].evaluations("scripted")
    ]
    return Table(
        "controller", "Success in percent of a scripted controller and of the learned policies", rows
    )
