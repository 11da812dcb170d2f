"""The files in infra/, each read by its own tool or schema. None of them is started here."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import ray
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

ROOT = Path(__file__).parents[2]
INFRA = ROOT / "infra"


def compose(*args):
    args = ["docker-compose", "--file", INFRA / "compose.yaml", *args, "config", "--format=json"]
    return subprocess.run(args, capture_output=True, text=True, env={"PATH": os.environ["PATH"]})


def test_compose_has_no_default_secret_and_publishes_on_loopback_alone(tmp_path):
    assert "run make infra/.env" in compose("--env-file", os.devnull).stderr
    (tmp_path / "infra").mkdir()
    subprocess.run(["make", "--quiet", "--file", ROOT / "Makefile", "infra/.env"], cwd=tmp_path, check=True)
    assert (tmp_path / "infra/.env").stat().st_mode & 0o077 == 0
    config = json.loads(compose("--env-file", tmp_path / "infra/.env").stdout)
    ports = [port for service in config["services"].values() for port in service.get("ports", [])]
    assert {(port["host_ip"], port["target"]) for port in ports} == {
        ("127.0.0.1", n) for n in (5000, 8265, 8333)
    }
    ours = [service for service in config["services"].values() if service["image"] == "aerograsp"]
    assert sum("build" in each for each in ours) == 1 and {each["pull_policy"] for each in ours} == {"never"}
    for name in ("worker", "postgres"):
        assert all(config["networks"][each]["internal"] for each in config["services"][name]["networks"])
    assert len(config["services"]["worker"]["environment"]["RAY_AUTH_TOKEN"]) == 40


@pytest.mark.parametrize(
    "args",
    [("actionlint", "github/nightly.yaml"), ("dockerfile-utils", "lint", "Dockerfile")],
    ids=lambda w: w[0],
)
def test_its_linter_has_nothing_to_say(args):
    assert shutil.which(args[0]), "see docs/cluster.md for the programs that these tests need"
    done = subprocess.run(args, cwd=INFRA, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_manifests_fit_the_kubernetes_schemas():
    """Of the RayCluster only the pods, since its own schema comes with KubeRay."""
    found = [each for path in INFRA.glob("kubernetes/*") for each in yaml.safe_load_all(path.read_text())]
    (cluster,) = (each["spec"] for each in found if each["kind"] == "RayCluster")
    assert (cluster["rayVersion"], cluster["authOptions"]["mode"]) == (ray.__version__, "token")
    groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    pods = [{"apiVersion": "v1", "kind": "Pod", **group["template"]} for group in groups]
    for manifest in [*(each for each in found if each["kind"] != "RayCluster"), *pods]:
        kubernetes_validate.validate(manifest, kubernetes_validate.latest_version(), strict=True)
    assert len(found) == 4


def test_the_launchers_file_fits_rays_schema_and_installs_nothing():
    config = prepare_config(yaml.safe_load((INFRA / "aws/cluster.yaml").read_text()))
    validate_config(config)
    assert config["auth_mode"] == "token" and config["provider"]["use_internal_ips"]
    registry = config["docker"]["image"].partition("/")[0]
    assert any("docker login" in each and registry in each for each in config["initialization_commands"])
    assert "pip install" not in json.dumps(config)
