"""Commands in notebooks, in pipes and on read-only systems."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

AEROGRASP = str(Path(sys.executable).with_name("aerograsp"))
ROOT = Path(__file__).parents[2]


def test_importing_the_package_or_calling_a_command_sets_only_the_telemetry_variables(tmp_path):
    script = "import json, os; before = dict(os.environ); from aerograsp.pipeline.cli import main\n"
    script += "main(['teach']); print(json.dumps(sorted(dict(os.environ.items() ^ before.items()))))"
    ran = subprocess.run([sys.executable, "-c", script], env={"HOME": tmp_path}, capture_output=True)
    assert json.loads(ran.stdout) == [
        "MLFLOW_DISABLE_TELEMETRY",
        "ORT_DISABLE_TELEMETRY",
        "RAY_USAGE_STATS_ENABLED",
    ]


@pytest.mark.parametrize(("args", "status"), [("--help", 0), ("teach", 2), ("evaluate episodes=1", 0)])
def test_a_reader_that_has_gone_changes_no_exit_status(tmp_path, args, status):
    read_end, write_end = os.pipe()
    os.close(read_end)
    ran = subprocess.run([AEROGRASP, *args.split()], cwd=tmp_path, stdout=write_end, stderr=write_end)
    assert ran.returncode == status
    assert len(list(tmp_path.glob("runs/results/*/summary.json"))) == ("evaluate" in args)


@pytest.mark.slow
def test_a_read_only_install_works_with_a_read_only_home(tmp_path):
    if (
        not shutil.which("unshare")
        or subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode
    ):
        pytest.skip("needs user namespaces")
    (home := tmp_path / "home").mkdir()
    freeze = (
        'for each in "$1" "$2"; do mount --bind "$each" "$each" && mount -o remount,ro,bind "$each"; done'
    )
    frozen = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-ec",
        f'{freeze}; shift 2; exec "$@"',
        "sh",
        ROOT,
        home,
    ]
    environment = {"HOME": home, "PATH": os.environ["PATH"]}
    args = [AEROGRASP, "evaluate", "policy=teacher", "episodes=1"]
    ran = subprocess.run([*frozen, *args], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0 and " 3/3 " in ran.stdout, ran.stderr
