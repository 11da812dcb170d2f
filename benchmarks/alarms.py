"""How often `nightly` raises the alarm, for a teacher that is two points worse and for one that is as good.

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
from aerograsp.policies.files import dump_policy, parse_policy, shipped_policies

_EPISODE_SEEDS = range(101, 121)
_HASTE = 0.91  # it cost 2.0 points on episode seed 7


def hasty_teacher(haste: float) -> bytes:
    """The shipped one, with its gripper's output shifted so that it closes too soon."""
    teacher = parse_policy(shipped_policies()["teacher"].read_bytes())[0]
    teacher.state_dict()["action_head.bias"][-1] -= haste
    return dump_policy(teacher, {})


def _night(home: Path, candidate: Path, seed: int) -> dict[str, Any]:
    words = ["nightly.train=false", f"nightly.seed={seed}", f"candidate={candidate}"]
    with redirect_stdout(sys.stderr):
        status = cli.main(["nightly", *words, f"home={home}", f"out={home / 'out'}"])
    if status not in (0, 1):
        sys.exit(status)
    return json.loads((home / "out" / "nightly.json").read_text())["verdicts"][-1]


def main(other: Path) -> None:
    with tempfile.TemporaryDirectory() as home:
        (worse := Path(home, "worse.safetensors")).write_bytes(hasty_teacher(_HASTE))
        for name, candidate in (("worse", worse), ("another seed", other)):
            verdicts = [_night(Path(home), candidate, seed) for seed in _EPISODE_SEEDS]
            alarms = sum(each["outcome"] == "regression" for each in verdicts)
            changes = [each["comparison"]["change_pct"] for each in verdicts]
            print(
                f"{name}: {alarms} alarms in {len(verdicts)}, at {mean(changes):+.2f} points"
                f" ({min(changes):+.2f} to {max(changes):+.2f})",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
