import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("conf", "envs", "pipeline", "policies")


@pytest.mark.slow
def test_a_wheel_holds_every_file_and_works_beside_a_users_own_packages(tmp_path):
    source, site, work = tmp_path / "source", tmp_path / "site", tmp_path / "work"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
        (work / package).mkdir(parents=True)
        (work / package / "__init__.py").write_text("raise ImportError('the package of the user')")
    expected = {path.relative_to(source) for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    subprocess.run([sys.executable, "-m", "pip", *install, "--target", site, source], check=True)
    installed = site / "aerograsp"
    assert {path.relative_to(installed) for path in installed.rglob("*") if path.is_file()} == expected

    script = "from aerograsp.pipeline import cli; cli.main(['evaluate', 'episodes=1']); print(cli.__file__)"
    environment = {**os.environ, "PYTHONPATH": str(site)}
    ran = subprocess.run(
        [sys.executable, "-c", script], cwd=work, env=environment, capture_output=True, text=True
    )
    assert " 3/3 " in ran.stdout and str(installed) in ran.stdout, ran.stderr

    bench = [sys.executable, site / "bin" / "aerograsp", "bench"]
    refused = subprocess.run(bench, cwd=work, env=environment, capture_output=True, text=True)
    assert refused.returncode == 2 and "needs a checkout" in refused.stderr
