"""What one cell of a table says, and how to write text so that it comes back the same."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Literal

from coversieve.track import normalize_id

Mark = Literal[".", ","] | None
"""What a table puts before decimals, if that is known."""

BYTE_ORDER_MARK = "\ufeff"
"""Without it, Excel takes UTF-8 for the system's older encoding."""
BLANKS = " \t\n\xa0\u2007\u2009\u202f\u3000\u200b\u200e\u200f\u2060\ufeff"
_NO_BREAK = str.maketrans("\xa0\u2007\u202f", "   ")
_MISSING = {"#N/A", "N/A", "n/a", "NA", "<NA>", "NaN", "nan", "NULL", "null", "\\N"}
_TOTAL = re.compile(
    r"(grand|sub)?(totals?|totale|totaal|sum|summe|somme|gesamt|average|mean|count)"
)

_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_DECIMALS = re.compile(r"[-+]?[\d\s.,'\u2019]*([.,])\d+([eE][-+]?\d+)?")
_THOUSANDS = {
    mark: re.compile(rf"[1-9]\d{{0,2}}([\s'\u2019{other}]\d{{3}})+([{mark or '.,'}]\d+)?")
    for mark, other in ((".", ","), (",", "."), (None, ""))
}

_FORMULA_START = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[=+@-])""")
_GUARD = re.compile(r"""(?:^|(?<=;))'(?=[\s"]*[=+@-])""")
_CONTROL = r"\x00-\x1f\x7f-\x9f"
_ESCAPE = re.compile(r"\\x([0-9a-f]{2})")


def heading(cell: str) -> str:
    """`Track ID`, `track-id` and `trackId` are one heading."""
    return re.sub(r"[\W_]+", "", cell.lower())


def is_absent(cell: str) -> bool:
    """Whether a cell that should hold a number or a label holds a mark for having none."""
    return heading(cell) in ("", "na", "nan", "null", "none")


def names_totals(cell: str) -> bool:
    return bool(_TOTAL.fullmatch(heading(cell)))


def wording(cell: str) -> str:
    """A title or a name. `NULL` and its like are empty."""
    return "" if cell in _MISSING else plain(cell)


def plain(cell: str) -> str:
    """With plain spaces and composed accents."""
    return cell if cell.isascii() else normalize_id(cell.translate(_NO_BREAK))


def decimal_mark(cells: Iterable[str]) -> Mark:
    """That of the first number to show it. 1,250 and 1.250 do not."""
    for cell in cells:
        if (found := _DECIMALS.fullmatch(cell)) and not is_ambiguous(cell):
            return "." if found[1] == "." else ","
    return None


def is_ambiguous(cell: str) -> bool:
    """Whether a number's one separator could mark thousands as well as decimals."""
    return bool(_THOUSANDS_OR_DECIMALS.fullmatch(cell))


def number(cell: str, mark: Mark = None) -> float | None:
    """A cell's value, or None if it is no number. With no `mark`, either kind starts decimals."""
    if not mark and "," in cell and "." in cell:
        mark = decimal_mark([cell])
    if _THOUSANDS[mark].fullmatch(cell):
        cell = re.sub(rf"[^\d{mark or '.,'}]", "", cell)
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def clock_seconds(cell: str) -> float | None:
    """The value of m:ss or h:mm:ss."""
    if not re.fullmatch(r"\d+(:\d\d){1,2}([.,]\d+)?", cell):
        return None
    parts = reversed(cell.replace(",", ".").split(":"))
    return sum(float(part) * 60.0**power for power, part in enumerate(parts))


def cell_of(text: str) -> str:
    """Text that neither a terminal nor a spreadsheet obeys, and that `text_of` gives back.

    A formula gets an apostrophe in front, even where a spreadsheet would split at a semicolon.
    Text that a table would lose, such as a tab or a leading space, is put between apostrophes.
    """
    guarded = _FORMULA_START.sub("'", text)
    if text_of(guarded.strip(BLANKS)) == text and not re.search(f"[{_CONTROL}]", text):
        return guarded
    escaped = re.sub(rf"[{_CONTROL}\\';]", lambda found: f"\\x{ord(found[0]):02x}", text)
    return f"'{escaped}'"


def row_of(cells: Iterable[str | float]) -> str:
    """A line of a CSV file, without its end. Text is guarded, and numbers stay numbers."""
    guarded = (cell_of(cell) if isinstance(cell, str) else cell for cell in cells)
    csv.writer(line := io.StringIO(), lineterminator="").writerow(guarded)
    return line.getvalue()


def text_of(cell: str) -> str:
    if "'" not in cell:
        return cell
    inner = cell[1:-1]
    if cell == f"'{inner}'" and "'" not in inner:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), inner)
        if text.strip(BLANKS) != inner:
            return text
    return _GUARD.sub("", cell)
