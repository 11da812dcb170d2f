"""The studies' results, in the form that MLflow and the export hold. A finding is one entry's results."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from aerograsp.pipeline.core.digests import digest_of

from .catalogue import STUDIES, Entry

FINDINGS_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Setup:
    """The settings of a reproduction. Findings are reported together only if they share a setup."""

    profile: str
    changes: list[str]
    """The overrides of the profile's settings, as `key=value`."""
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
    """The tests that have finished, by name."""
    failure: str = ""
    """The error that kept the other tests from finishing, if a stage failed."""
    weights: str = ""
    """The digest of the last policy that was trained."""
    env_steps: int = 0
    curve: list[tuple[int, float]] = field(default_factory=list)
    """A teacher's validation success against env steps."""
    run_id: str = ""
    recorded_ms: int = 0

    @property
    def complete(self) -> bool:
        return self.tests.keys() == STUDIES[self.entry.study].tests(self.entry.variant).keys()

    def replaces(self, older: "Finding") -> bool:
        """Say whether this supersedes an older finding. An interrupted run replaces no fuller one."""
        return bool(self.failure) or len(self.tests) >= len(older.tests)


@dataclass(frozen=True)
class Findings:
    setup: Setup
    by_entry: dict[Entry, Finding]

    @classmethod
    def of(cls, setup: Setup, findings: Iterable[Finding]) -> "Findings":
        return cls(setup, {finding.entry: finding for finding in findings})

    def merged(self, other: "Findings") -> "Findings":
        """Merge two sets. Where both have an entry, keep the finding with more tests, or else the later."""
        both = [*self.by_entry.values(), *other.by_entry.values()]
        return Findings.of(self.setup, sorted(both, key=lambda one: (len(one.tests), one.recorded_ms)))

    def dump(self) -> str:
        """Return JSON with a line for each finding, which keeps a diff short."""
        lines = ",\n".join(sorted(json.dumps(asdict(finding)) for finding in self.by_entry.values()))
        setup = json.dumps(asdict(self.setup))
        return f'{{"version": {FINDINGS_FORMAT_VERSION}, "setup": {setup}, "findings": [\n{lines}\n]}}\n'

    @classmethod
    def parse(cls, data: bytes) -> "Findings":
        """Read what `dump` wrote, and raise ValueError for anything else."""
        try:
            stored = json.loads(data)
            if stored["version"] != FINDINGS_FORMAT_VERSION:
                raise ValueError(f"format version {stored['version']}, not {FINDINGS_FORMAT_VERSION}")
            return cls.of(Setup(**stored["setup"]), map(_finding, stored["findings"]))
        except (KeyError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError("it is not an export of findings") from error


def _finding(stored: dict[str, Any]) -> Finding:
    parts: dict[str, Any] = {
        "entry": Entry(**stored["entry"]),
        "tests": {name: Measurement(**fields) for name, fields in stored["tests"].items()},
        "curve": [tuple(point) for point in stored["curve"]],
    }
    finding = Finding(**stored | parts)
    if finding.entry.variant not in STUDIES[finding.entry.study].variants:
        raise KeyError(finding.entry.variant)
    return finding
