"""Metadata as columns. Each field has its own, so an edit rewrites only the fields it changes."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from coversieve.arrays import U64, Bool
from coversieve.fields import NUMBERS, OWN_FIELDS
from coversieve.store.columns import Columns, text_keys
from coversieve.store.folding import searchable
from coversieve.store.ragged import Ragged
from coversieve.track import normalize_id

NO_VALUE: np.uint64 = text_keys([""])[0]
"""The key of a track that lacks a field."""
_ARRAY_NAME = re.compile(r"fields\[(.*)\][\w.]*|(\w+)[\w.]*")


def column_of(field: str) -> str:
    """The name of a field's values. Those of its other arrays begin with it."""
    return field if field in OWN_FIELDS else f"fields[{field}]"


def field_of(array: str) -> str:
    found = _ARRAY_NAME.fullmatch(array)
    assert found is not None
    return found[1] or found[2]


def column_names(field: str) -> list[str]:
    suffixes = ("", ".given") if field in NUMBERS else ("", ".search", ".key", ".given")
    return [column_of(field) + suffix for suffix in suffixes]


def value_keys(values: Iterable[str]) -> U64:
    """Values are equal however their accents are encoded."""
    return text_keys(map(normalize_id, values))


def field_columns(field: str, values: Sequence[Any], given: Bool | Sequence[bool]) -> Columns:
    columns: list[Any]
    if field in NUMBERS:
        columns = [np.array([value or math.nan for value in values], np.float64)]
    else:
        texts = Ragged.of_texts(values)
        columns = [texts, texts.translated(searchable), value_keys(texts.texts())]
    return dict(zip(column_names(field), [*columns, np.array(given, np.bool_)], strict=True))


def blank_columns(field: str, rows: int) -> Columns:
    """Of a text that none of the rows has."""
    empty = Ragged(np.zeros(rows, np.uint8), np.arange(rows + 1))
    columns: list[Any] = [empty, empty, np.full(rows, NO_VALUE), np.zeros(rows, np.bool_)]
    return dict(zip(column_names(field), columns, strict=True))


def is_blank(field: str, parts: Sequence[Columns]) -> bool:
    """Whether a field says nothing of any row, and need not be stored."""
    if field in NUMBERS:
        return False
    *_, keys, given = column_names(field)
    return not any(np.any(part[keys] != NO_VALUE) or np.any(part[given] != 0) for part in parts)
