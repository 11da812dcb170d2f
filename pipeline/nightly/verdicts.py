"""A nightly run's verdicts, as text for people, JSON for scripts and JUnit XML for a CI server."""

import json
from dataclasses import asdict, dataclass
from xml.etree import ElementTree

from aerograsp.pipeline.core.errors import without_secrets
from aerograsp.pipeline.storage.base import Storage

from .paired import Comparison

NIGHTLY_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Verdict:
    question: str
    """What was tested: `champion`, `candidate`, `trained/seed0` and so on, or `infrastructure`."""
    outcome: str
    """`passed`, `regression` or `error`."""
    message: str
    comparison: Comparison | None = None

    @classmethod
    def of(cls, question: str, comparison: Comparison, regressed: bool, against: str) -> "Verdict":
        message = (
            "{new_pct:.2f}% against {old_pct:.2f}% for {against} on {episodes} episodes:"
            " {change_pct:+.2f} points ({low_pct:+.2f} to {high_pct:+.2f}), {lost} lost and {gained} gained"
        ).format(**asdict(comparison), against=against)
        return cls(question, "regression" if regressed else "passed", message, comparison)


def error_verdict(cause: str) -> Verdict:
    return Verdict("infrastructure", "error", without_secrets(cause))


def reports(verdicts: list[Verdict], metadata: dict[str, object]) -> dict[str, str]:
    """Return the text of each report, by its file name."""
    report = {"version": NIGHTLY_FORMAT_VERSION, **metadata, "verdicts": list(map(asdict, verdicts))}
    return {"nightly.json": json.dumps(report, indent=2) + "\n", "junit.xml": _as_junit(verdicts)}


def save_reports(out: Storage, verdicts: list[Verdict], metadata: dict[str, object]) -> None:
    for name, text in reports(verdicts, metadata).items():
        out.write(name, text.encode())


def _as_junit(verdicts: list[Verdict]) -> str:
    outcomes = [verdict.outcome for verdict in verdicts]
    failures, errors = str(outcomes.count("regression")), str(outcomes.count("error"))
    attributes = {"tests": str(len(outcomes)), "failures": failures, "errors": errors, "name": "nightly"}
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", attributes)
    for verdict in verdicts:
        case = ElementTree.SubElement(suite, "testcase", classname="aerograsp.nightly", name=verdict.question)
        message = "".join(filter(str.isprintable, verdict.message))  # XML cannot hold control characters.
        if tag := {"regression": "failure", "error": "error"}.get(verdict.outcome):
            ElementTree.SubElement(case, tag, message=message)
        ElementTree.SubElement(case, "system-out").text = message
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, encoding="unicode") + "\n"


def as_metrics(verdicts: list[Verdict]) -> dict[str, float]:
    metrics = {}
    for verdict in verdicts:
        if verdict.comparison:
            metrics[f"success_pct/{verdict.question}"] = verdict.comparison.new_pct
            metrics[f"change_pct/{verdict.question}"] = verdict.comparison.change_pct
    return metrics
