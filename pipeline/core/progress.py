"""What a running stage reports."""

from dataclasses import dataclass

History = list[tuple[int, dict[str, float]]]
"""Rows of (step, metrics), in the order in which they were logged."""


@dataclass(frozen=True)
class Progress:
    """What a stage reports after each iteration."""

    fraction_done: float
    history: History

    @property
    def done(self) -> bool:
        return self.fraction_done == 1
