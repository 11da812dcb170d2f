"""Looking up findings as table values. A value that was not measured says so, and never reads as zero."""

from collections.abc import Callable
from statistics import fmean

from aerograsp.envs.mdp.terminations import TERMINATIONS
from aerograsp.pipeline.studies.catalogue import STUDIES, StudyRun
from aerograsp.pipeline.studies.findings import EvalResult, Finding, Findings

from .tables import FAILED, MISSING, Value, number


class Lookup:
    """A group is the seeds of one variant, named `study/variant`. The default seed is the group's first."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings

    def seeds(self, group: str) -> list[int]:
        return self.findings.setup.seeds[: STUDIES[group.partition("/")[0]].seeds]

    def finding(self, group: str, seed: int | None = None) -> Finding | None:
        study, variant = group.split("/")
        run = StudyRun(study, variant, self.seeds(group)[0] if seed is None else seed)
        return self.findings.by_run.get(run)

    def value(
        self, group: str, evaluation: str, show: Callable[[EvalResult], Value], seed: int | None = None
    ) -> Value:
        finding = self.finding(group, seed)
        if finding and evaluation in finding.evaluations:
            return show(finding.evaluations[evaluation])
        return Value(FAILED, run_ids=(finding.run_id,)) if finding and finding.failure else Value(MISSING)

    def success(self, group: str, evaluation: str, seed: int | None = None) -> Value:
        return self.value(group, evaluation, _success, seed)

    def metric(self, group: str, evaluation: str, name: str, digits: int = 2) -> Value:
        return self.value(group, evaluation, lambda one: number(one.metrics.get(name), digits, one.run_id))

    def failures(self, group: str, evaluation: str, seed: int | None = None) -> Value:
        return self.value(group, evaluation, _failures, seed)

    def each_seed(self, group: str, evaluation: str) -> list[Value]:
        return [self.success(group, evaluation, seed) for seed in self.seeds(group)]

    def mean(self, group: str, evaluation: str) -> Value:
        return combined(self.each_seed(group, evaluation), fmean)


def combined(values: list[Value], reduce: Callable[[list[float]], float], digits: int = 2) -> Value:
    """Reduce the values only if all are present, since leaving out failed runs would bias the result."""
    numbers = [value.number for value in values if value.number is not None]
    if gaps := [value for value in values if value.number is None]:
        return min(gaps, key=lambda gap: (gap.text != FAILED, gap.text != MISSING))
    run_ids = dict.fromkeys(run_id for value in values for run_id in value.run_ids)
    return number(reduce(numbers), digits, *run_ids)


def _success(result: EvalResult) -> Value:
    metrics, rate = result.metrics, result.metrics["success_pct"]
    detail = "{successes:.0f}/{episodes:.0f}; {success_low_pct:.2f} to {success_high_pct:.2f}"
    return Value(f"{rate:.2f}", rate, detail.format(**metrics), (result.run_id,), metrics)


def _failures(result: EvalResult) -> Value:
    """Count failures by cause. As in the paper, `contact` is with the table and `hold` an unsteady lift."""
    counts = {end: result.metrics[f"end/{end}"] for end in TERMINATIONS if end != "success"}
    # A plugin's task may have terminations of its own.
    counts |= {
        name[4:]: count
        for name, count in result.metrics.items()
        if name.startswith("end/") and name[4:] not in TERMINATIONS
    }
    if (unsteady := result.metrics.get("unsteady")) is not None:
        touched, unlifted = counts.pop("table"), counts.pop("timeout") - unsteady
        counts |= {"contact": touched, "hold": unsteady, "no lift": unlifted}
    text = ", ".join(f"{count:.0f} {end}" for end, count in counts.items() if count)
    return Value(text or "none", run_ids=(result.run_id,))
