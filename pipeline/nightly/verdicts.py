"""A night's answers, for people, for scripts and for a CI server."""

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
    """`champion`, `candidate`, `trained/seed0` and so on, or `infrastructure`."""
    outcome: str
    """`passed`, `regression` or `error`."""
    message: str
    comparison: Comparison | None = None

    @classmethod
    def of(cls, question: str, comparison: Comparison, alarm: bool, against: str) -> "Verdict":
        message = (
            "{new_pct:.2f}% against {old_pct:.2f}% for {against} on {episodes} episodes:"
            " {change_pct:+.2f} points ({low_pct:+.2f} to {high_pct:+.2f}), {lost} lost and {gained} gained"
        ).format(**asdict(comparison), against=against)
        return cls(question, "regression" if alarm else "passed", message, comparison)


def broken(cause: str) -> Verdict:
    return Verdict("infrastructure", "error", without_secrets(cause))


def reports(verdicts: list[Verdict], facts: dict[str, object]) -> dict[str, str]:
    """By the name of the file."""
    return {"nightly.json": _as_json(verdicts, facts), "junit.xml": _as_junit(verdicts)}


def save(out: Storage, verdicts: list[Verdict], facts: dict[str, object]) -> None:
    for name, text in reports(verdicts, facts).items():
        out.write(name, text.encode())


def _as_json(verdicts: list[Verdict], facts: dict[str, object]) -> str:
    whole = {"version": NIGHTLY_FORMAT_VERSION, **facts, "verdicts": [asdict(each) for each in verdicts]}
    return json.dumps(whole, indent=2) + "\n"


def _as_junit(verdicts: list[Verdict]) -> str:
    outcomes = [each.outcome for each in verdicts]
    counts = {
        "tests": len(outcomes),
        "failures": outcomes.count("regression"),
        "errors": outcomes.count("error"),
    }
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites, "testsuite", {key: str(n) for key, n in counts.items()}, name="nightly"
    )
    for verdict in verdicts:
        case = ElementTree.SubElement(suite, "testcase", classname="aerograsp.nightly", name=verdict.question)
        message = "".join(filter(str.isprintable, verdict.message))  # XML cannot hold control characters
        if tag := {"regression": "failure", "error": "error"}.get(verdict.outcome):
            ElementTree.SubElement(case, tag, message=message)
        ElementTree.SubElement(case, "system-out").text = message
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, encoding="unicode") + "\n"


def as_metrics(verdicts: list[Verdict]) -> dict[str, float]:
    return {
        f"{name}/{each.question}": value
        for each in verdicts
        if each.comparison
        for name, value in (
            ("success_pct", each.comparison.new_pct),
            ("change_pct", each.comparison.change_pct),
        )
    }
