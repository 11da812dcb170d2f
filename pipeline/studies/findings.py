"""What the studies found, in the form that MLflow and the export hold."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

from aerograsp.pipeline.experiment.stage import digest_of

from .catalogue import STUDIES, Entry

FINDINGS_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Setup:
    """Findings are reported together only if this is the same."""

    profile: str
    changes: list[str]
    """The settings that were not the profile's, as `key=value`."""
    seeds: list[int]

    @property
    def name(self) -> str:
        return f"{self.profile}-{digest_of(asdict(self))}"

    def __str__(self) -> str:
        return " ".join([f"profile={self.profile}", f"seeds={self.seeds}", *self.changes])


@dataclass(frozen=True)
class Measurement:
    run_id: str
    figures: dict[str, float]


@dataclass(frozen=True)
class Finding:
    entry: Entry
    commit: str
    tests: dict[str, Measurement]
    """Those that have finished."""
    failure: str = ""
    """Why the others did not, if a stage failed."""
    weights: str = ""
    """The digest of the last policy that was trained."""
    env_steps: int = 0
    curve: list[tuple[int, float]] = field(default_factory=list)
    """A teacher's validation success against env steps."""
    run_id: str = ""


@dataclass(frozen=True)
class Findings:
    setup: Setup
    by_entry: dict[Entry, Finding]

    @classmethod
    def of(cls, setup: Setup, findings: Iterable[Finding]) -> "Findings":
        return cls(setup, {finding.entry: finding for finding in findings})

    def updated(self, newer: "Findings") -> "Findings":
        """A finding that is merely unfinished does not replace one that has more tests."""
        by_entry = dict(self.by_entry)
        for entry, finding in newer.by_entry.items():
            if entry not in by_entry or finding.failure or len(finding.tests) >= len(by_entry[entry].tests):
                by_entry[entry] = finding
        return Findings(self.setup, by_entry)

    def dump(self) -> str:
        """JSON with a line for each finding, which keeps a diff short."""
        lines = ",\n".join(sorted(json.dumps(asdict(finding)) for finding in self.by_entry.values()))
        setup = json.dumps(asdict(self.setup))
        return f'{{"version": {FINDINGS_FORMAT_VERSION}, "setup": {setup}, "findings": [\n{lines}\n]}}\n'

    @classmethod
    def parse(cls, data: bytes) -> "Findings":
        """Raises ValueError for anything else."""
        try:
            facts = json.loads(data)
            if facts["version"] != FINDINGS_FORMAT_VERSION:
                raise ValueError(f"format version {facts['version']}, not {FINDINGS_FORMAT_VERSION}")
            return cls.of(Setup(**facts["setup"]), map(_finding, facts["findings"]))
        except (KeyError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError("it is not an export of findings") from error


def _finding(facts: dict) -> Finding:
    parts = {
        "entry": Entry(**facts["entry"]),
        "tests": {name: Measurement(**each) for name, each in facts["tests"].items()},
        "curve": [tuple(point) for point in facts["curve"]],
    }
    finding = Finding(**facts | parts)
    if finding.entry.variant not in STUDIES[finding.entry.study].variants:
        raise KeyError(finding.entry.variant)
    return finding
