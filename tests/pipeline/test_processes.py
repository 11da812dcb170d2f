import os
import subprocess
import sys

import psutil
import pytest

from aerograsp.pipeline.core.errors import RunFailed
from aerograsp.pipeline.core.processes import map_in_processes


def test_results_come_in_order_and_an_error_or_a_crash_reaches_the_caller():
    assert list(map_in_processes(abs, range(0, -5, -1), 2)) == [0, 1, 2, 3, 4]
    with pytest.raises(ValueError):
        list(map_in_processes(int, ["1", "one"], 2))
    with pytest.raises(RunFailed, match="lost"):
        list(map_in_processes(os._exit, [1, 1], 2))


def test_the_workers_end_with_a_killed_parent():
    script = (
        "from aerograsp.pipeline.core.processes import map_in_processes\n"
        "list(map_in_processes(exec, ['import os, time; os.write(1, b\"x\"); time.sleep(600)'] * 2, 2))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(2) == b"xx" and len(psutil.Process(parent.pid).children()) >= 2
        parent.kill()
        assert parent.communicate(timeout=60)[0] == b""  # the pipe closes once all of them have ended


def test_a_misspelt_key_is_refused_before_any_slow_import():
    script = (
        "import sys; from aerograsp.pipeline.cli import main\n"
        "assert main(['evaluate', 'episods=1']) == 2\n"
        "assert not {'torch', 'ray', 'mlflow', 'pandas', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
