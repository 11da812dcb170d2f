"""The tables of what the paper did not try: objects held by friction alone."""

from statistics import fmean

from aerograsp.pipeline.studies.catalogue import SCANS_G, STUDIES

from .lookup import Lookup, combined
from .tables import Row, Table, number

# Each test's description, and our aim in percent.
_TESTS = {
    "cylinder": ("The cylinder", 98),
    "procedural": ("200 procedural objects", 95),
    "heavy": ("The cylinder at 500 g", 90),
    "harsh": ("The cylinder", 90),
    "long_hold": ("The cylinder, held for 10 s", 98),
    "forced_miss": ("The cylinder", None),
    "forced_slip": ("The cylinder", None),
}


def friction_tables(found: Lookup) -> list[Table]:
    return [_generalist(found), _scans(found), _carrier(found)]


def _generalist(found: Lookup) -> Table:
    place, tests = "generalist/student", STUDIES["generalist"].tests("student")
    rows: list[Row] = [
        {
            "Object": title,
            "Condition": tests[name].condition,
            "Success %": found.success(place, name),
            "Our aim": number(lift_target, 0),
            "Retried": found.figure(place, name, "retried", 0),
            "Slip p90, mm": found.figure(place, name, "slip_p90_mm", 1),
            "Failures": found.failures(place, name),
        }
        for name, (title, lift_target) in _TESTS.items()
    ]
    return Table("generalist", "The generalist, by friction alone", rows)


def _scans(found: Lookup) -> Table:
    place = "scans/student"
    rows: list[Row] = [
        {
            "Scan": name,
            "Mass, g": str(grams),
            "Success %": found.success(place, name),
            "Our aim": number(75, 0),
            "Failures": found.failures(place, name),
        }
        for name, grams in SCANS_G.items()
    ]
    mean = combined([found.success(place, name) for name in SCANS_G], fmean)
    rows.append(
        {"Scan": "mean", "Mass, g": "", "Success %": mean, "Our aim": number(90, 0), "Failures": number(None)}
    )
    return Table("scans", "The generalist on scanned objects, under dr_camera", rows)


def _carrier(found: Lookup) -> Table:
    place = "carrier/student"
    row: Row = {
        "Object": "200 procedural objects, none a ball",
        "Condition": STUDIES["carrier"].tests("student")["carry"].condition,
        "Success %": found.success(place, "carry"),
        "Our aim": number(85, 0),
        "Failures": found.failures(place, "carry"),
    }
    return Table("carrier", "The carrier, from one table to another", [row])
