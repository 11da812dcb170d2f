"""Markdown tables that fit in a terminal."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import zip_longest

MAX_COLUMNS = 100
_MIN_CELL_WIDTH = 4


def text_table(rows: Sequence[Mapping[str, object]]) -> str:
    """Format the rows, with their keys as the headings. A cell that is too wide continues in the next line.

    tabulate pads every heading, and cannot wrap in this format.
    """
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    cells: list[Sequence[object]] = [
        headings,
        *([row.get(heading, "") for heading in headings] for row in rows),
    ]
    texts = [[" ".join(str(cell).split()).replace("|", r"\|") for cell in row] for row in cells]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    room = MAX_COLUMNS - 3 * len(widths) - 1
    while sum(widths) > room and max(widths) > _MIN_CELL_WIDTH:
        widths[widths.index(max(widths))] -= 1
    lines = [_format_row(row, widths) for row in texts]
    lines.insert(1, f"|{'|'.join('-' * (width + 2) for width in widths)}|")
    return "\n".join(lines)


def _format_row(texts: list[str], widths: list[int]) -> str:
    wrapped = [textwrap.wrap(text, width) for text, width in zip(texts, widths, strict=True)]
    return "\n".join(
        f"| {' | '.join(text.ljust(width) for text, width in zip(line, widths, strict=True))} |"
        for line in zip_longest(*wrapped, fillvalue="")
    )
