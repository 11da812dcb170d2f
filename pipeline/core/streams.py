"""Standard output and error that outlive their reader, as in `aerograsp pipeline | head`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO


class _PipeSafeStream:
    """A stream that discards output once its reader has gone, so that the command can finish its work."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with self._discarding_if_closed():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._discarding_if_closed():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _discarding_if_closed(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            devnull = os.open(os.devnull, os.O_WRONLY)
            os.dup2(devnull, self._stream.fileno())
            os.close(devnull)


@contextmanager
def pipe_safe_output() -> Iterator[None]:
    out, err = _PipeSafeStream(sys.stdout), _PipeSafeStream(sys.stderr)
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield
        finally:  # Python's own flush at exit would turn the status into 120
            out.flush()
            err.flush()
