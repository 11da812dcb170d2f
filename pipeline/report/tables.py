"""Tables whose values know which MLflow runs they come from, and their plain-text forms."""

from dataclasses import dataclass, field

import pandas as pd
from tabulate import tabulate

MISSING, FAILED = "missing", "failed"
_COUNTS = ("successes", "episodes", "success_low_pct", "success_high_pct")


@dataclass(frozen=True)
class Value:
    text: str
    number: float | None = None
    detail: str = ""
    run_ids: tuple[str, ...] = ()
    metrics: dict[str, float] = field(default_factory=dict)
    """All the metrics of the cell, if this value is its success rate."""

    @property
    def absent(self) -> bool:
        return self.text in (MISSING, FAILED)

    def __str__(self) -> str:
        return f"{self.text} ({self.detail})" if self.detail else self.text


def number(value: float | None, digits: int = 2, *run_ids: str) -> Value:
    """Format a number as a Value, which shows a dash for None."""
    return Value("-" if value is None else f"{value:.{digits}f}", value, run_ids=run_ids)


Row = dict[str, str | Value]
"""A row maps column headings to entries. Its string entries are its labels."""


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    rows: list[Row]

    def markdown(self) -> str:
        return self._formatted("github")

    def latex(self) -> str:
        return f"% {self.caption}\n{self._formatted('latex_booktabs')}\n"

    def _formatted(self, style: str) -> str:
        return tabulate(self.rows, headers="keys", tablefmt=style, disable_numparse=True)

    def csv(self) -> str:
        """Return a CSV with a line for each value. A missing or failed value has no number."""
        lines = [
            {
                **{heading: label for heading, label in row.items() if isinstance(label, str)},
                "column": heading,
                "value": value.number,
                "text": "" if value.text == "-" else value.text,
                **{name: value.metrics.get(name) for name in _COUNTS},
                "run_ids": " ".join(value.run_ids),
            }
            for row in self.rows
            for heading, value in row.items()
            if isinstance(value, Value)
        ]
        return pd.DataFrame(lines).to_csv(index=False, float_format="%.10g")
