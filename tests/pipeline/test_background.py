import os
import subprocess
import sys

import psutil
import pytest
from joblib import cpu_count
from mlflow import MlflowClient

from aerograsp.pipeline.core.background import background_process, call_in_background, start_in_background
from aerograsp.pipeline.core.errors import BadInput, RunFailed
from aerograsp.pipeline.tracking.store import store_uri

needs_two_cores = pytest.mark.skipif(cpu_count() < 2, reason="one core gets no background process")


def evaluate(*overrides):
    """Run the command in a new process, and return what it printed with whether it imported MLflow itself."""
    script = "import sys; from aerograsp.pipeline.cli import main\n"
    script += "status = main(['evaluate', *sys.argv[1:]]); print(status, 'mlflow' in sys.modules)"
    ran = subprocess.run([sys.executable, "-c", script, *overrides], capture_output=True, text=True)
    return ran.stdout.splitlines()[-1], ran.stderr


def test_without_a_background_process_the_caller_makes_the_call():
    assert call_in_background("os:getpid") == os.getpid()


@needs_two_cores
def test_results_errors_and_a_crash_reach_the_caller():
    with background_process([]):
        assert call_in_background("os:getppid") == os.getpid()
        with pytest.raises(BadInput, match="refused"):
            call_in_background("aerograsp.pipeline.core.errors:require", False, "refused")
        for _ in range(2):  # The second call finds the process gone already.
            with pytest.raises(RunFailed, match="lost"):
                call_in_background("os:_exit", 1)


@needs_two_cores
def test_leaving_the_block_ends_the_process_in_the_middle_of_its_work():
    with background_process([]):
        process = psutil.Process(call_in_background("os:getpid"))
        start_in_background("signal:pause")
    assert not process.is_running()


@needs_two_cores
def test_evaluate_records_its_score_without_importing_mlflow(tmp_path):
    assert evaluate("episodes=1", "name=mine", f"home={tmp_path}")[0] == "0 False"
    client = MlflowClient(store_uri(tmp_path))
    (run,) = client.search_runs([client.get_experiment_by_name("evaluations").experiment_id])
    assert (run.info.run_name, run.info.status, run.data.metrics["episodes"]) == ("mine", "FINISHED", 3)


def test_a_refused_evaluate_creates_no_store_and_prints_one_line(tmp_path):
    outcome, errors = evaluate("condition=windy", f"home={tmp_path / 'home'}")
    assert outcome == "2 False" and len(errors.splitlines()) == 1 and not (tmp_path / "home").exists()
