import shutil
import subprocess
import sys
from pathlib import Path

HEAD = "from aerograsp.conf.compiled import kernel\n"


def test_a_stored_kernel_is_compiled_again_when_a_kernel_that_it_calls_has_changed(tmp_path):
    for folder in ("conf", "mine"):
        (tmp_path / "aerograsp" / folder).mkdir(parents=True)
    (tmp_path / "aerograsp" / "__init__.py").touch()
    shutil.copy(Path(__file__).parents[1] / "conf" / "compiled.py", tmp_path / "aerograsp" / "conf")
    mine = tmp_path / "aerograsp" / "mine"
    (mine / "outer.py").write_text(
        f"{HEAD}from .inner import inner\n@kernel()\ndef outer(): return inner()\n"
    )
    for value in ("1", "22"):
        (mine / "inner.py").write_text(f"{HEAD}@kernel()\ndef inner(): return {value}\n")
        script = "from aerograsp.mine.outer import outer; print(outer())"
        ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
        assert ran.stdout.strip() == value, ran.stderr
    assert list(mine.glob("__pycache__/outer*.nbc"))
