"""A lab on one machine: each host has its own network, processes and folder. The tests are its laptop."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import boto3
import psutil
import pytest
import requests
from mlflow import MlflowClient

from aerograsp.pipeline.storage.bucket import Bucket

ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent
NETWORK = "10.77.0"
HOSTS = {"laptop": 1, "s3": 2, "mlflow": 3, "head": 4, "worker1": 5, "worker2": 6}
S3, MLFLOW, HEAD = f"http://{NETWORK}.2:8333", f"http://{NETWORK}.3:5000", f"{NETWORK}.4"


def wait_for(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(condition)
        time.sleep(0.2)
    return answer


def listens(host, port):
    with suppress(OSError), socket.create_connection((f"{NETWORK}.{HOSTS[host]}", port), timeout=1):
        return True
    return False


def ip(*args):
    subprocess.run(["ip", *map(str, args)], check=True)


class Host:
    """Every host finds its own folder at `lab.here`, and a worker finds the checkout empty."""

    def __init__(self, lab, name):
        self.lab, self.name, self.address = lab, name, f"{NETWORK}.{HOSTS[name]}"
        self.folder = lab.top / name
        self.folder.mkdir(exist_ok=True)
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks which cloud this is
        hidden = [ROOT / each for each in ("conf", "envs", "pipeline", "policies") if "worker" in name]
        script = """
            mount --bind "$1" "$2"; for folder in "${@:3}"; do mount -t tmpfs none "$folder"; done
            echo up; while :; do sleep 9999 & wait; done
        """
        spaces = ["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        self._keeper = subprocess.Popen(
            ["unshare", *spaces, "bash", "-ec", script, "-", self.folder, lab.here, *hidden],
            stdout=subprocess.PIPE,
        )
        assert self._keeper.stdout.readline() == b"up\n"
        (self._init,) = psutil.Process(self._keeper.pid).children()
        ip(
            "link",
            "add",
            name,
            "master",
            "lab",
            "up",
            "type",
            "veth",
            "peer",
            "eth0",
            "netns",
            self._init.pid,
        )
        for args in (f"address add {self.address}/24 dev eth0", "link set eth0 up", "link set lo up"):
            subprocess.run(self.inside("ip", *args.split()), check=True)

    def inside(self, *args, **variables):
        own = {"HOME": self.lab.here, "TMPDIR": self.lab.here, "RAY_TMPDIR": self.lab.here} | variables
        enter = ["nsenter", f"--target={self._init.pid}", "--net", "--mount", "--pid"]
        settings = [f"{name}={value}" for name, value in own.items()]
        return [*enter, "env", f"--chdir={self.lab.here}", *settings, *map(str, args)]

    def start(self, *args, **variables):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(self.inside(*args, **variables), stdout=log, stderr=log)

    def processes(self, title):
        """Those whose command line has this text."""
        space, found = Path(f"/proc/{self._init.pid}/ns/pid").readlink(), []
        for process in psutil.process_iter(["cmdline"]):
            with suppress(OSError):
                if (
                    title in " ".join(process.info["cmdline"] or [])
                    and Path(f"/proc/{process.pid}/ns/pid").readlink() == space
                ):
                    found.append(process)
        return found

    def plug(self, state):
        ip("link", "set", self.name, state)

    def die(self):
        ip("link", "delete", self.name)
        self._keeper.kill(), self._keeper.wait()
        wait_for(lambda: not self._init.is_running() or self._init.status() == psutil.STATUS_ZOMBIE)


class Command:
    """`aerograsp`, with its output in a file."""

    def __init__(self, args, log):
        self._log = log
        with log.open("w") as stream:
            self.process = subprocess.Popen(args, stdout=stream, stderr=stream, cwd=log.parent)

    @property
    def output(self):
        return self._log.read_text()

    def until(self, condition):
        def met():
            running, answer = self.process.poll() is None, condition()
            assert answer or running, self.output
            return answer

        return wait_for(met)

    def ends_with(self, status):
        assert self.process.wait(1800) == status, self.output
        assert "Traceback" not in self.output, self.output
        return self.output


class Lab:
    def __init__(self, top):
        self.top, self.here, self.hosts, self.commands = top, top / "here", {}, []
        self.here.mkdir(), (top / "laptop").mkdir()
        self.secrets = {name: secrets.token_hex(20) for name in ("AWS_SECRET_ACCESS_KEY", "RAY_AUTH_TOKEN")}

    def boot(self, name):
        self.hosts[name] = Host(self, name)
        return self.hosts[name]

    def start_s3(self):
        host = self.boot("s3")
        # Apart, since the parts of one `weed server` 4.18 can fall into a loop that takes a whole core.
        master = "-master=127.0.0.1:9333.19333"
        for part in (
            "master -mdir=. -peers=none -volumeSizeLimitMB=256",
            f"volume {master} -dir=. -max=40 -minFreeSpace=0",
            f"filer {master} -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0",
        ):
            host.start("weed", *part.split(), "-ip=127.0.0.1", "-ip.bind=127.0.0.1")
        wait_for(lambda: listens("s3", 8333))
        client = boto3.client("s3", endpoint_url=S3)
        client.create_bucket(Bucket="lab")
        Bucket("lab", "", S3, patience_s=60).write("ready", b"1")

    def start_mlflow(self):
        host = self.hosts.get("mlflow") or self.boot("mlflow")
        args = f"--host {host.address} --workers 1 --allowed-hosts {host.address}:5000"
        stores = "--backend-store-uri sqlite:///mlflow.db --artifacts-destination s3://lab/mlflow"
        variables = {"AWS_ENDPOINT_URL": S3, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        host.start("mlflow", "server", *args.split(), *stores.split(), **variables)
        wait_for(lambda: listens("mlflow", 5000))

    def start_node(self, name):
        host = self.boot(name)
        role = (
            f"--head --num-cpus=0 --dashboard-host={HEAD} --disable-usage-stats"
            if name == "head"
            else f"--address={HEAD}:6379 --num-cpus=2"
        )
        args = f"ray start {role} --node-ip-address={host.address} --object-store-memory=300000000"
        started = host.start(
            *args.split(),
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1,
            RAY_worker_niceness=0,
            PYTHONPATH=self.here / "site",
            NUMBA_CACHE_DIR=self.top / "kernels",  # or each new node would compile them again
        )
        assert started.wait() == 0, (host.folder / "log").read_text()

    @property
    def workers(self):
        return [self.hosts[name] for name in ("worker1", "worker2")]

    def until_nodes(self, count):
        token = {"Authorization": f"Bearer {self.secrets['RAY_AUTH_TOKEN']}"}

        def alive():
            reply = requests.get(f"http://{HEAD}:8265/api/v0/nodes", headers=token, timeout=60).json()
            return sum(node["state"] == "ALIVE" for node in reply["data"]["result"]["result"])

        wait_for(lambda: alive() == count)

    def storage(self, prefix):
        return Bucket("lab", f"{prefix}/", S3)

    def run(self, prefix, *args, on="head", **variables):
        """On the head it is a driver, and from the laptop a job."""
        args = [
            BIN / "aerograsp",
            args[0],
            "profile=smoke",
            f"storage=s3://lab/{prefix}?endpoint={S3}",
            *args[1:],
        ]
        address = f"{HEAD}:6379" if on == "head" else f"http://{HEAD}:8265"
        variables = {"RAY_ADDRESS": address, "MLFLOW_TRACKING_URI": MLFLOW} | variables
        if on == "head":
            args = self.hosts["head"].inside(*args, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1, **variables)
        else:
            args = ["env", *(f"{name}={value}" for name, value in variables.items()), *map(str, args)]
        self.commands.append(Command(args, self.top / "laptop" / f"{len(self.commands)}.log"))
        return self.commands[-1]

    @property
    def mlflow(self):
        return MlflowClient(MLFLOW, MLFLOW)

    def runs(self, prefix, experiment="stages"):
        """Those of one storage, by name. No name comes twice."""
        mine = f"tags.`aerograsp.storage` = '{self.storage(prefix).read('storage.id').decode()}'"
        found = self.mlflow.search_runs([self.mlflow.get_experiment_by_name(experiment).experiment_id], mine)
        assert len({run.info.run_name for run in found}) == len(found)
        return {run.info.run_name: run for run in found}


@pytest.fixture(scope="session")
def s3():
    if [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup]:
        pytest.exit("these tests need a network of their own: run `make test-cluster`")
    if not shutil.which("weed"):
        pytest.exit("these tests need SeaweedFS's weed on the PATH: see docs/cluster.md")
    ip("link", "set", "lo", "up")
    ip("link", "add", "lab", "address", "02:00:00:00:00:01", "up", "type", "bridge")
    ip("address", "add", f"{NETWORK}.1/24", "dev", "lab")
    # A short path, since Ray's sockets go under it.
    with tempfile.TemporaryDirectory(prefix="lab") as top, pytest.MonkeyPatch.context() as patch:
        lab = Lab(Path(top))
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        keys = {
            "AWS_ACCESS_KEY_ID": "lab",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        for name, value in (
            lab.secrets | keys | {"RAY_AUTH_MODE": "token", "PATH": f"{BIN}:{os.environ['PATH']}"}
        ).items():
            patch.setenv(name, value)
        try:
            lab.start_s3()
            yield lab
        finally:
            for command in lab.commands:
                command.process.kill()
            for host in lab.hosts.values():
                host.die()


@pytest.fixture(scope="session")
def lab(s3):
    s3.start_mlflow()
    for name in ("head", "worker1", "worker2"):
        s3.start_node(name)
    return s3
