"""Capturing what a worker prints."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

MAX_CHARACTERS = 1_000_000


class Output(io.StringIO):
    """A stream that keeps only the end of its text, since a reward term may print at every step."""

    def write(self, text: str) -> int:
        if self.tell() > 2 * MAX_CHARACTERS:
            end = self.tail()
            self.seek(0)
            self.truncate()
            super().write(end)
        return super().write(text)

    def tail(self) -> str:
        return self.getvalue()[-MAX_CHARACTERS:]


@contextmanager
def captured_output() -> Iterator[Output]:
    with redirect_stdout(output := Output()), redirect_stderr(output):
        yield output
