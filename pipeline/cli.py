"""The `aerograsp` command."""

import argparse
import atexit
import gc
import importlib
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from .core.build_info import release
from .core.display import live_status, with_elapsed_time
from .core.environment import set_command_environment, temporary_environment
from .core.errors import BadInput, Failure, RunFailed, require, without_secrets
from .core.ray_address import is_dashboard_address
from .core.streams import pipe_safe_output

if TYPE_CHECKING:
    from .settings.schema import Settings


class Command(NamedTuple):
    module: str
    """The command's module in commands/, which has a function of the command's name."""
    summary: str
    example: str
    background_imports: tuple[str, ...] = ()
    """The slow modules that a second process imports for the command, while the first imports PyTorch."""


COMMANDS = {
    "pipeline": Command(
        "train",
        "train teacher and student, then print their success rates beside the paper's",
        "seeds=[0,1,2] teacher.reward.action_change=-0.1 name=smooth",
    ),
    "teacher": Command(
        "train",
        "train the teacher through its curriculum, or only as far as stage=",
        "stage=bridge seeds=[0,1,2]",
    ),
    "student": Command(
        "train", "train the student, and first its teacher if that is missing", "object.mass=0.2 dry_run=true"
    ),
    "evaluate": Command(
        "evaluate",
        "measure the success rate of policy= under condition=",
        "policy=latest condition=dr_camera",
        ("aerograsp.pipeline.tracking.evaluations", "mlflow.store.tracking.sqlalchemy_store"),
    ),
    "play": Command(
        "play", "save one episode's trace, plot and video", "policy=latest condition=dr episode=3 out=flight"
    ),
    "export": Command(
        "export", "write policy= as ONNX, with a manifest and a runtime", "policy=latest out=exported"
    ),
    "rehearse": Command(
        "rehearse",
        "fly the exported flight program in the simulator, over MAVLink",
        "policy=generalist condition=field",
    ),
    "config": Command(
        "config", "print the settings, or one group of them, as YAML that --config takes", "teacher.reward"
    ),
    "runs": Command(
        "runs", "list the experiments in home=, with their changed settings, scores and sizes", "home=runs"
    ),
    "ui": Command("ui", "compare the runs in home= in MLflow's web pages", "port=5001"),
    "clean": Command(
        "clean", "free the disk of finished stages' shards and spare checkpoints", "dry_run=true"
    ),
    "search": Command(
        "search",
        "search the hyperparameters in search.space, stopping weak trials early (ASHA)",
        "--config examples/search.yaml",
    ),
    "reproduce": Command(
        "reproduce", "run all of the paper's experiments, then write the report", "reproduce.studies=[table3]"
    ),
    "report": Command(
        "report", "rebuild the report of the latest `reproduce` from its MLflow runs", "out=report"
    ),
    "check": Command(
        "check",
        "check the settings, the robot, the cluster, the storage and MLflow before a run",
        "--config examples/hexarotor.yaml",
    ),
    "nightly": Command(
        "nightly",
        "test the champion (the promoted policy) and a retrained one for regressions",
        "candidate=latest nightly.train=false",
    ),
    "promote": Command(
        "promote", "make policy= the champion, and its score the baseline for `nightly`", "policy=latest"
    ),
    "bench": Command(
        "bench",
        "compare aerograsp's speed with other libraries', and write bench.json",
        "bench.rows=[train_vs_sb3]",
    ),
}
_CONFIG_HELP = """Each GROUP is a dotted key, such as teacher.ppo. With none, every setting is printed.
Any setting can be given, and is printed with its new value. Paths are printed in full."""
_JOB_COMMANDS = ("pipeline", "teacher", "student", "search", "reproduce", "check", "nightly")
_INTERRUPTED = 130
_OBJECTS_PER_COLLECTION = 100_000


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}; see aerograsp --help")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="aerograsp",
        description="Train and score aerial grasping policies.",
        epilog="commands:\n"
        + "\n".join(f"  {name:10}{command.summary}" for name, command in COMMANDS.items())
        + "\n\n`aerograsp COMMAND --help` shows a command's settings and an example.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"aerograsp {release()}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of the commands below")
    parser.add_argument(
        "--config", type=Path, action="append", default=[], metavar="FILE.yaml", help="a file of settings"
    )
    parser.add_argument(
        "overrides", nargs="*", default=[], metavar="key=value", help="such as profile=smoke or seeds=[0,1,2]"
    )
    return parser


def _submit(command: str, settings: "Settings") -> int:
    from .jobs.submit import submit
    from .nightly.verdicts import error_verdict, save_reports
    from .storage.places import open_out

    try:
        return submit(command, settings)
    except RunFailed as failure:
        if command == "nightly" and settings.out:  # Otherwise an earlier run's reports would remain.
            save_reports(open_out(settings, ""), [error_verdict(str(failure))], {})
        raise


def console_script() -> int:
    """Run a command in a process of its own, where the garbage collector may be tuned."""
    # By default it would go through the libraries' objects many times as they load, and again at the exit.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    # PyTorch creates this folder when it builds an optimiser, and would leave it behind empty.
    with tempfile.TemporaryDirectory(prefix="aerograsp-", ignore_cleanup_errors=True) as folder:
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", folder)
        return main()


def main(arguments: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A notebook may call this too, so the environment is put back afterwards.
    with temporary_environment(), pipe_safe_output():
        set_command_environment()
        return _run(sys.argv[1:] if arguments is None else arguments)


def _command_help(name: str) -> str:
    from .settings.reference import command_help

    groups = "[GROUP ...] " if name == "config" else ""
    parts = [
        f"usage: aerograsp {name} {groups}[--config FILE.yaml] [key=value ...]",
        f"{COMMANDS[name].summary[0].upper()}{COMMANDS[name].summary[1:]}.",
        f"example:\n  aerograsp {name} {COMMANDS[name].example}",
        _CONFIG_HELP if name == "config" else command_help(name),
    ]
    return "\n\n".join(parts)


def _run_command(command: str, overrides: list[str], files: list[Path]) -> int:
    # These imports are late, so that help and bad input need not wait for Ray and PyTorch.
    if command == "config":
        from .commands.config import config

        config(overrides, files)
        return 0
    from .commands.invocation import command_line, resolve
    from .settings.command_keys import reads

    settings, env_configs = resolve(command, overrides, files)
    is_job = is_dashboard_address() and command in _JOB_COMMANDS and not settings.debug
    require(
        is_job or not settings.detach, "detach=true is for a job: training with RAY_ADDRESS=http://HEAD:8265"
    )
    with nullcontext() if settings.debug else live_status(with_elapsed_time("Loading")):
        if settings.out or command == "bench":
            from .commands.outputs import require_free_out

            require_free_out(command, settings, env_configs)
        if not is_job:
            if reads(command, "debug") and not settings.dry_run:
                print(f"Starting {command} under the profile {settings.profile}", flush=True)
            module = importlib.import_module(f"aerograsp.pipeline.commands.{COMMANDS[command].module}")
    if is_job:
        return _submit(command, settings)
    if suggestion := getattr(module, command)(settings, env_configs):
        print(f"\n{suggestion.purpose}:\n{command_line(suggestion, overrides, files)}")
    return 0


def _background_process(command: Command) -> AbstractContextManager[None]:
    # A notebook that has imported PyTorch already has nothing to wait for meanwhile.
    if not command.background_imports or "torch" in sys.modules:
        return nullcontext()
    from .core.background import background_process

    return background_process(command.background_imports)


def _run(arguments: Sequence[str]) -> int:
    if {"-h", "--help"} & set(arguments) and arguments[0] in COMMANDS:
        print(_command_help(arguments[0]))
        return 0
    try:
        parsed = _parser().parse_intermixed_args(arguments)
        with _background_process(COMMANDS[parsed.command]):
            return _run_command(parsed.command, parsed.overrides, parsed.config)
    except Failure as failure:
        print("aerograsp:", *without_secrets(str(failure)).splitlines(), file=sys.stderr)
        return failure.status
    except KeyboardInterrupt:
        print("aerograsp: stopped; the same command continues from the last checkpoint", file=sys.stderr)
        return _INTERRUPTED
    except Exception:
        print(without_secrets(traceback.format_exc()), file=sys.stderr)
        return RunFailed.status  # Python's own status, 1, would signal a regression.
