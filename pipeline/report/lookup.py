"""Findings as the values of tables. What was not measured says so, and never reads as zero."""

from collections.abc import Callable
from statistics import fmean

from aerograsp.envs.mdp.terminations import TERMINATIONS
from aerograsp.pipeline.studies.catalogue import STUDIES, Entry
from aerograsp.pipeline.studies.findings import Findings, Measurement

from .tables import FAILED, MISSING, Value, number


class Lookup:
    """A place is a `study/variant`. Where no seed is given, the first is meant."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings

    def seeds(self, place: str) -> list[int]:
        return self.findings.setup.seeds[: STUDIES[place.partition("/")[0]].seeds]

    def entry(self, place: str, seed: int | None = None) -> Entry:
        study, variant = place.split("/")
        return Entry(study, variant, self.seeds(place)[0] if seed is None else seed)

    def value(
        self, place: str, test: str, show: Callable[[Measurement], Value], seed: int | None = None
    ) -> Value:
        finding = self.findings.by_entry.get(self.entry(place, seed))
        if finding and test in finding.tests:
            return show(finding.tests[test])
        return Value(FAILED, run_ids=(finding.run_id,)) if finding and finding.failure else Value(MISSING)

    def success(self, place: str, test: str, seed: int | None = None) -> Value:
        return self.value(place, test, _success, seed)

    def figure(self, place: str, test: str, name: str, digits: int = 2) -> Value:
        return self.value(place, test, lambda each: number(each.figures.get(name), digits, each.run_id))

    def failures(self, place: str, test: str) -> Value:
        return self.value(place, test, _failures)

    def each_seed(self, place: str, test: str) -> list[Value]:
        return [self.success(place, test, seed) for seed in self.seeds(place)]

    def mean(self, place: str, test: str) -> Value:
        return combined(self.each_seed(place, test), fmean)


def combined(values: list[Value], reduce: Callable[[list[float]], float], digits: int = 2) -> Value:
    """Only of all of them, since leaving out those that failed would flatter the rest."""
    numbers = [value.number for value in values if value.number is not None]
    if gaps := [value for value in values if value.number is None]:
        return min(gaps, key=lambda gap: (gap.text != FAILED, gap.text != MISSING))
    run_ids = dict.fromkeys(run_id for value in values for run_id in value.run_ids)
    return number(reduce(numbers), digits, *run_ids)


def _success(measured: Measurement) -> Value:
    facts = measured.figures
    detail = "{successes:.0f}/{episodes:.0f}; {success_low_pct:.2f} to {success_high_pct:.2f}".format(**facts)
    return Value(f"{facts['success_pct']:.2f}", facts["success_pct"], detail, (measured.run_id,), facts)


def _failures(measured: Measurement) -> Value:
    """In Table IV's words where they apply: `contact` with the table, and lifted but no steady `hold`."""
    counts = {end: measured.figures[f"end/{end}"] for end in TERMINATIONS if end != "success"}
    if (unsteady := measured.figures.get("unsteady")) is not None:
        touched, unlifted = counts.pop("table"), counts.pop("timeout") - unsteady
        counts |= {"contact": touched, "hold": unsteady, "no lift": unlifted}
    text = ", ".join(f"{count:.0f} {end}" for end, count in counts.items() if count)
    return Value(text or "none", run_ids=(measured.run_id,))
