"""Results go to stdout, and everything else to stderr."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence

FAILED = 1
FILES_LEFT_OUT = 3

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def inert(text: str) -> str:
    """Users' text with nothing in it that a terminal would obey."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def complain(message: str) -> None:
    print(*map(inert, message.split("\n")), sep="\n", file=sys.stderr)


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    return sum(
        1 + (unicodedata.east_asian_width(letter) in "WF")
        for letter in cell
        if not unicodedata.combining(letter)
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never cut, so that an ID can be copied. Empty ones are left out."""
    body = [[inert(str(cell)) for cell in row] for row in rows]
    columns = [column for column in zip(header, *body, strict=True) if any(column[1:])]
    widths = [max(map(_width, column)) for column in columns]
    for line in zip(*columns, strict=True):
        cells = (
            cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)
        )
        print("  ".join(cells).rstrip())


def clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))
