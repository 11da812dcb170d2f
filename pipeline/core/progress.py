"""What a running stage reports."""

from dataclasses import dataclass

History = list[tuple[int, dict[str, float]]]
"""Rows of (step, metrics), in the order in which they were logged."""


@dataclass(frozen=True)
class Progress:
    """What a stage reports after each iteration."""

    fraction_done: float
    history: History
    fraction_gained: float = 0
    """The part of the stage that this iteration did."""
    env_steps: int = 0
    """The env steps that this iteration simulated, over all the learners."""
    success: float | None = None
    """The share of the latest episodes that succeeded."""
    seconds: float = 0
    """How long this iteration took."""

    @property
    def done(self) -> bool:
        return self.fraction_done == 1
