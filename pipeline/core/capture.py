"""Capturing what a worker prints."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

MAX_CHARACTERS = 1_000_000


class Output(io.StringIO):
    """A stream that keeps only the end of its text, since a reward term may print at every step."""

    def write(self, text: str) -> int:
        if self.tell() > 2 * MAX_CHARACTERS:
            super().write(self.drain())
        return super().write(text)

    def drain(self) -> str:
        """Return the end of the text, and empty the stream."""
        text = self.getvalue()[-MAX_CHARACTERS:]
        self.seek(0)
        self.truncate()
        return text


# There is one for the process, since a logging handler keeps the stream that it first finds.
_OUTPUT = Output()


@contextmanager
def captured_output() -> Iterator[Output]:
    with redirect_stdout(_OUTPUT), redirect_stderr(_OUTPUT):
        yield _OUTPUT
