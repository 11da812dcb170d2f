"""The tables of what the paper did not try: objects held by friction alone."""

from statistics import fmean

from aerograsp.pipeline.studies.catalogue import SCANS_G, STUDIES

from .lookup import Lookup, combined
from .tables import Row, Table, number

# Each evaluation has a description, and the success rate in percent that we aim for.
_EVALUATIONS = {
    "cylinder": ("The cylinder", 98),
    "procedural": ("200 procedural objects", 97),
    "heavy": ("The cylinder at 500 g", 90),
    "harsh": ("The cylinder", 95),
    "long_hold": ("The cylinder, held for 10 s", 98),
    "forced_miss": ("The cylinder", None),
    "forced_slip": ("The cylinder", None),
}


def friction_tables(lookup: Lookup) -> list[Table]:
    return [_generalist(lookup), _scans(lookup), _carrier(lookup)]


def _generalist(lookup: Lookup) -> Table:
    group, evaluations = "generalist/student", STUDIES["generalist"].evaluations("student")
    rows: list[Row] = [
        {
            "Object": title,
            "Condition": evaluations[name].condition,
            "Success %": lookup.success(group, name),
            "Our aim": number(aim_pct, 0),
            "Retried": lookup.metric(group, name, "retried", 0),
            "Slip p90, mm": lookup.metric(group, name, "slip_p90_mm", 1),
            "Failures": lookup.failures(group, name),
        }
        for name, (title, aim_pct) in _EVALUATIONS.items()
    ]
    return Table("generalist", "The generalist, by friction alone", rows)


def _scans(lookup: Lookup) -> Table:
    group, suffixes = "scans/student", {"dr_camera": "", "field": "/field"}
    rows: list[Row] = [
        {
            "Scan": name,
            "Mass, g": str(grams),
            **{condition: lookup.success(group, name + suffix) for condition, suffix in suffixes.items()},
            "Our aim": number(80, 0),
            "Failures under field": lookup.failures(group, f"{name}/field"),
        }
        for name, grams in SCANS_G.items()
    ]
    means = {
        condition: combined([lookup.success(group, name + suffix) for name in SCANS_G], fmean)
        for condition, suffix in suffixes.items()
    }
    rows.append(
        {
            "Scan": "mean",
            "Mass, g": "",
            **means,
            "Our aim": number(90, 0),
            "Failures under field": number(None),
        }
    )
    return Table("scans", "The generalist's success in percent on scanned objects", rows)


def _carrier(lookup: Lookup) -> Table:
    group, evaluations = "carrier/student", STUDIES["carrier"].evaluations("student")
    rows: list[Row] = [
        {
            "Object": "200 procedural objects, none a ball",
            "Condition": evaluations[name].condition,
            "Success %": lookup.success(group, name),
            "Our aim": number(aim_pct, 0),
            "Failures": lookup.failures(group, name),
        }
        for name, aim_pct in (("carry", 85), ("field", 88))
    ]
    return Table("carrier", "The carrier, from one table to another", rows)
