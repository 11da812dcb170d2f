"""Count how often `nightly` reports a regression, for a teacher two points worse and for one as good.

Run it as `python -m benchmarks.alarms TEACHER.safetensors`, with a teacher of another training seed.
"""

import json
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from statistics import mean
from typing import Any

from aerograsp.pipeline import cli
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.files import dump_policy, parse_policy

_EPISODE_SEEDS = range(101, 121)
_GRIPPER_SHIFT = 0.91  # This shift cost 2.0 points of success on episode seed 7.


def degraded_teacher() -> bytes:
    """Return the shipped teacher, with its gripper's output shifted so that it closes too soon."""
    teacher = parse_policy(shipped_policies()["teacher"].read_bytes())[0]
    teacher.state_dict()["action_head.bias"][-1] -= _GRIPPER_SHIFT
    return dump_policy(teacher, {})


def _candidate_verdict(home: Path, candidate: Path, seed: int) -> dict[str, Any]:
    overrides = ["nightly.train=false", f"nightly.seed={seed}", f"candidate={candidate}"]
    with redirect_stdout(sys.stderr):
        status = cli.main(["nightly", *overrides, f"home={home}", f"out={home / 'out'}"])
    if status not in (0, 1):
        sys.exit(status)
    return json.loads((home / "out" / "nightly.json").read_text())["verdicts"][-1]


def main(other_teacher: Path) -> None:
    with tempfile.TemporaryDirectory() as home:
        (worse := Path(home, "worse.safetensors")).write_bytes(degraded_teacher())
        for name, candidate in (("worse", worse), ("another seed", other_teacher)):
            verdicts = [_candidate_verdict(Path(home), candidate, seed) for seed in _EPISODE_SEEDS]
            alarms = sum(verdict["outcome"] == "regression" for verdict in verdicts)
            changes = [verdict["comparison"]["change_pct"] for verdict in verdicts]
            print(
                f"{name}: {alarms} alarms in {len(verdicts)}, at {mean(changes):+.2f} points"
                f" ({min(changes):+.2f} to {max(changes):+.2f})",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
