"""Chroma as delimited text, with or without a header, a time column and a label column."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coversieve.arrays import F64
from coversieve.errors import InputError, NoChromaError
from coversieve.formats import table
from coversieve.formats.bare import bare_track
from coversieve.options import ReadOptions
from coversieve.track import PITCHES, Track, pitch_class

_TIME_HEADINGS = {
    *("time", "times", "timestamp", "t", "start", "starttime"),
    *("seconds", "sec", "timesec", "timeseconds"),
}
_SAMPLE_CHARACTERS = 1 << 16
_SAMPLE_ROWS = 20


class _Numbers(NamedTuple):
    """The columns of a table that hold numbers."""

    names: list[str]
    take: Callable[[Sequence[int]], F64]
    """Some of them, as (rows, columns). A cell that is no number is an error only here."""
    labels: list[str]
    """Each row's first cell, if rows have text."""


def read(path: Path, options: ReadOptions) -> list[Track]:
    # Only the numbers matter, so a heading in some old encoding does no harm.
    names, take, labels = _numbers(table.read_text(path, errors="replace"))
    from_c = options.model_copy(update={"first_pitch": "C"})
    pitches = [pitch_class(name) if name else None for name in names]
    timed = [place for place, name in enumerate(names) if _names_time(name)]
    if set(pitches) >= set(range(PITCHES)):
        places = [pitches.index(pitch) for pitch in range(PITCHES)]
        values, times = take(places), take(timed[:1])[:, 0] if timed else None
        if times is None and len(names) == PITCHES + 1:
            (extra,) = set(range(len(names))) - set(places)
            times = _times(take([extra])[:, 0], names[extra])
        return [bare_track(values, from_c, times)]
    values = take(range(len(names)))
    if len(names) == PITCHES + 1 and _rises(values[:, place := min(timed, default=0)]):
        times = _times(values[:, place], names[place])
        return [bare_track(np.delete(values, place, axis=1), options, times)]
    if len(names) == PITCHES and (timed or (len(values) > PITCHES and _rises(values[:, 0]))):
        raise InputError("The table has a time column and only 11 pitches. Export all 12.")
    if len(labels) == PITCHES and set(notes := list(map(pitch_class, labels))) == set(
        range(PITCHES)
    ):
        return [bare_track(values[[notes.index(pitch) for pitch in range(PITCHES)]].T, from_c)]
    return [bare_track(values, options)]


def _numbers(text: str) -> _Numbers:
    sample = text[:_SAMPLE_CHARACTERS]
    delimiter, *rivals = [each for each in (*table.DELIMITERS, " ") if each in sample] or [","]
    if rivals:
        delimiter = max((delimiter, *rivals), key=partial(_numbers_seen, sample))
    header, first_line = _find_header(table.rows(text, delimiter))
    lines = (text if delimiter == "," else text.replace(",", ".")).split("\n")[first_line - 1 :]
    # A body of nothing but numbers needs no look at each cell, which takes 20 times as long.
    with suppress(ValueError):
        plain = np.loadtxt(lines, delimiter=delimiter.strip(" ") or None, comments=None, ndmin=2)
        names = [_cell(header, column) for column in range(plain.shape[1])]
        return _Numbers(
            names, lambda places: plain if places == range(len(names)) else plain[:, places], []
        )
    body = [row for row in table.rows(text, delimiter) if row[0] >= first_line]
    columns = [
        column
        for column in range(max(len(cells) for _, cells in body))
        if any(table.number(_cell(cells, column)) is not None for _, cells in body)
    ]
    return _Numbers(
        [_cell(header, column) for column in columns],
        lambda places: _values(body, [columns[place] for place in places]),
        [cells[0] for _, cells in body],
    )


def _rises(column: F64) -> bool:
    return bool((column[1:] > column[:-1]).all())


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _count_numbers(cells: list[str]) -> int:
    return sum(table.number(cell) is not None for cell in cells)


def _numbers_seen(text: str, delimiter: str) -> tuple[bool, int]:
    """Ranks delimiters. Splitting at decimal commas also finds numbers, but leaves debris."""
    sample = [cells for _, cells in islice(table.rows(text, delimiter), _SAMPLE_ROWS)]
    most = max(map(_count_numbers, sample), default=0)
    return most >= PITCHES and delimiter in "\t;|", most


def _names_time(name: str) -> bool:
    return bool(name) and table.heading(name) in _TIME_HEADINGS


def _find_header(rows: Iterator[table.Row]) -> tuple[list[str], int]:
    """The last row of text above the numbers, if any, and the line on which those begin."""
    line_above, above = 0, list[str]()
    for line, cells in rows:
        numbers = _count_numbers(cells)
        if numbers >= PITCHES - 1 or (numbers > 1 and numbers == len(cells) and not above):
            # A data frame with unnamed columns is saved under the header 0, 1, 2, ...
            filled = enumerate(filter(None, cells))
            if all(cell == str(n) for n, cell in filled) and (below := next(rows, None)):
                return [], below[0]
            return ([], line_above) if _count_numbers(above) > PITCHES // 2 else (above, line)
        line_above, above = line, cells
    if not above:
        raise InputError("The file is empty; export it again.")
    raise NoChromaError("The file holds no chroma: no row has 12 numbers.")


def _values(body: list[table.Row], columns: list[int]) -> F64:
    values = np.empty((len(body), len(columns)))
    for frame, (line, cells) in enumerate(body):
        numbers = [table.number(_cell(cells, column)) for column in columns]
        if None in numbers:
            column = columns[numbers.index(None)]
            raise InputError(
                f"Line {line}, column {column + 1} holds {_cell(cells, column)[:40]!r} where a "
                "number belongs. Correct or remove that line."
            )
        values[frame] = numbers
    return values


def _times(column: F64, name: str) -> F64 | None:
    """A column's seconds, or None if it may count frames, samples or milliseconds."""
    unnamed = table.heading(name) in ("", "unnamed0")
    return column if _names_time(name) or (unnamed and (column % 1).any()) else None
