"""The `aerograsp` command."""

import argparse
import atexit
import gc
import importlib
import signal
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from .core.environment import set_command_environment, temporary_environment
from .core.errors import BadInput, Failure, RunFailed, require, without_secrets
from .core.ray_address import is_dashboard_address
from .core.streams import pipe_safe_output

if TYPE_CHECKING:
    from .settings.schema import Settings

# Each entry gives a command's module in commands/ and its help. The module has a function of that name.
COMMANDS = {
    "pipeline": ("train", "train teacher and student, then print their success rates beside the paper's"),
    "teacher": ("train", "train the teacher through its curriculum, or only as far as stage="),
    "student": ("train", "train the student, and first its teacher if that is missing"),
    "evaluate": ("evaluate", "measure the success rate of policy= under condition="),
    "play": ("play", "save one episode's trace, plot and video"),
    "export": ("export", "write policy= as ONNX, with a manifest and a runtime"),
    "search": ("search", "search the hyperparameters in search.space, stopping weak trials early (ASHA)"),
    "reproduce": ("reproduce", "run all of the paper's experiments, then write the report"),
    "report": ("report", "rebuild the report of the latest `reproduce` from its MLflow runs"),
    "ui": ("ui", "open the MLflow UI on the runs in home="),
    "check": ("check", "check the settings, the robot, the cluster, the storage and MLflow before a run"),
    "nightly": ("nightly", "test the champion (the promoted policy) and a retrained one for regressions"),
    "promote": ("promote", "make policy= the champion, and its score the baseline for `nightly`"),
    "bench": ("bench", "compare aerograsp's speed with other libraries', and write bench.json"),
}
_JOB_COMMANDS = ("pipeline", "teacher", "student", "search", "reproduce", "check", "nightly")
_INTERRUPTED = 130
_OBJECTS_PER_COLLECTION = 100_000


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(message)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="aerograsp",
        description="Train and score aerial grasping policies.",
        epilog="commands:\n"
        + "\n".join(f"  {name:10}{text}" for name, (_, text) in COMMANDS.items())
        + "\n\n`aerograsp COMMAND --help` lists the settings that a command reads.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS)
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
    return main()


def main(arguments: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A notebook may call this too, so the environment is put back afterwards.
    with temporary_environment(), pipe_safe_output():
        set_command_environment()
        return _run(sys.argv[1:] if arguments is None else arguments)


def _run(arguments: Sequence[str]) -> int:
    if {"-h", "--help"} & set(arguments) and arguments[0] in COMMANDS:
        from .settings.reference import command_help

        print(f"aerograsp {arguments[0]}: {COMMANDS[arguments[0]][1]}\n\n{command_help(arguments[0])}")
        return 0
    try:
        parsed = _parser().parse_intermixed_args(arguments)
        # These imports are late, so that help and bad input need not wait for Ray and PyTorch.
        from .commands.invocation import resolve

        settings, env_configs = resolve(parsed.command, parsed.overrides, parsed.config)
        from .commands.outputs import require_free_out

        require_free_out(parsed.command, settings, env_configs)
        if is_dashboard_address() and parsed.command in _JOB_COMMANDS:
            return _submit(parsed.command, settings)
        require(not settings.detach, "detach=true is for a job: training with RAY_ADDRESS=http://HEAD:8265")
        module = importlib.import_module(f"aerograsp.pipeline.commands.{COMMANDS[parsed.command][0]}")
        getattr(module, parsed.command)(settings, env_configs)
    except Failure as failure:
        print("aerograsp:", *without_secrets(str(failure)).splitlines(), file=sys.stderr)
        return failure.status
    except KeyboardInterrupt:
        print("aerograsp: stopped; the same command continues from the last checkpoint", file=sys.stderr)
        return _INTERRUPTED
    except Exception:
        print(without_secrets(traceback.format_exc()), file=sys.stderr)
        return RunFailed.status  # Python's own status, 1, would signal a regression.
    return 0
