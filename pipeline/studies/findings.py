"""The studies' results, in the form that MLflow and the export hold. A finding is one run's results."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from aerograsp.pipeline.core.digests import digest_of

from .catalogue import STUDIES, StudyRun

FINDINGS_FORMAT_VERSION = 1
# Stored files use other names for these fields.
_STORED_NAMES = {"run": "entry", "evaluations": "tests", "metrics": "figures"}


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
class EvalResult:
    run_id: str
    metrics: dict[str, float]


@dataclass(frozen=True)
class Finding:
    run: StudyRun
    commit: str
    evaluations: dict[str, EvalResult]
    """The evaluations that have finished, by name."""
    failure: str = ""
    """The error that kept the other evaluations from finishing, if a stage failed."""
    weights: str = ""
    """The digest of the last policy that was trained."""
    env_steps: int = 0
    curve: list[tuple[int, float]] = field(default_factory=list)
    """A teacher's validation success against env steps."""
    run_id: str = ""
    recorded_ms: int = 0

    @property
    def complete(self) -> bool:
        return self.evaluations.keys() == STUDIES[self.run.study].evaluations(self.run.variant).keys()

    def replaces(self, older: "Finding") -> bool:
        """Say whether this supersedes an older finding. An interrupted run replaces no fuller one."""
        return bool(self.failure) or len(self.evaluations) >= len(older.evaluations)

    def as_record(self) -> dict[str, Any]:
        """Return the finding as plain data, in the form in which it is stored."""
        return asdict(self, dict_factory=lambda fields: {_STORED_NAMES.get(k, k): v for k, v in fields})


class Findings:
    def __init__(self, setup: Setup, findings: Iterable[Finding]) -> None:
        self.setup, self.by_run = setup, {finding.run: finding for finding in findings}

    def merged(self, other: "Findings") -> "Findings":
        """Merge two sets. Of two findings for a run, keep that with more evaluations, or else the later."""
        both = [*self.by_run.values(), *other.by_run.values()]
        return Findings(self.setup, sorted(both, key=lambda one: (len(one.evaluations), one.recorded_ms)))

    def dump(self) -> str:
        """Return JSON with a line for each finding, which keeps a diff short."""
        lines = ",\n".join(sorted(json.dumps(finding.as_record()) for finding in self.by_run.values()))
        setup = json.dumps(asdict(self.setup))
        return f'{{"version": {FINDINGS_FORMAT_VERSION}, "setup": {setup}, "findings": [\n{lines}\n]}}\n'

    @classmethod
    def parse(cls, data: bytes) -> "Findings":
        """Read what `dump` wrote, and raise ValueError for anything else."""
        try:
            stored = json.loads(data)
            if stored["version"] != FINDINGS_FORMAT_VERSION:
                raise ValueError(f"format version {stored['version']}, not {FINDINGS_FORMAT_VERSION}")
            return cls(Setup(**stored["setup"]), map(_finding, stored["findings"]))
        except (KeyError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError("it is not an export of findings") from error


def _finding(stored: dict[str, Any]) -> Finding:
    run, results = StudyRun(**stored.pop("entry")), stored.pop("tests")
    if run.variant not in STUDIES[run.study].variants:
        raise KeyError(run.variant)
    evaluations = {name: EvalResult(metrics=one.pop("figures"), **one) for name, one in results.items()}
    curve = [tuple(point) for point in stored.pop("curve")]
    return Finding(run, evaluations=evaluations, curve=curve, **stored)
