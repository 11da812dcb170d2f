"""Showing that work is under way: a live line in a terminal, and elsewhere a plain line now and then."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

PLAIN_PERIOD_S = 10.0
Describe = Callable[[], str]
"""This function returns the present state of the work as text. Another thread calls it."""


def live_status(describe: Describe) -> AbstractContextManager[object]:
    """Return a context that keeps redrawing the text in a terminal, and that shows nothing elsewhere."""
    if not sys.stderr.isatty():
        return nullcontext()
    spinner = Spinner("dots")

    def render() -> Spinner:
        spinner.text = Text(describe(), no_wrap=True, overflow="ellipsis")
        return spinner

    # rich moves what is printed meanwhile above the text, which is wrong for output that goes to a file.
    return Live(
        console=_console(), get_renderable=render, transient=True, redirect_stdout=sys.stdout.isatty()
    )


@contextmanager
def plain_status(describe: Describe, first_line_s: float = PLAIN_PERIOD_S) -> Iterator[None]:
    """Print the text after `first_line_s`, and then at intervals."""
    stopped = threading.Event()

    def print_lines() -> None:
        wait_s = first_line_s
        while not stopped.wait(wait_s):
            log(describe())
            wait_s = PLAIN_PERIOD_S

    threading.Thread(target=print_lines, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


def status(describe: Describe, first_line_s: float = PLAIN_PERIOD_S) -> AbstractContextManager[object]:
    return live_status(describe) if sys.stderr.isatty() else plain_status(describe, first_line_s)


def with_elapsed_time(text: str) -> Describe:
    start = time.monotonic()
    return lambda: f"{text} ({duration_text(time.monotonic() - start)})"


def log(line: str) -> None:
    """Print a line about the work. It goes to standard error, since standard output holds the results."""
    sys.stderr.write(f"{line}\n")  # One write keeps the lines of two threads apart.
    sys.stderr.flush()


def duration_text(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def size_text(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:.1f} MB"


@cache
def _console() -> Console:
    """Return the one console, which lets a live text start while another is shown."""
    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
