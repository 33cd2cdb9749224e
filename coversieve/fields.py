"""The names and limits of a track's metadata."""

import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

from coversieve.errors import InputError

OWN_TEXTS = ("id", "title", "artist", "work_id")
NUMBERS = ("duration", "tempo")
LYRICS = "lyrics"
"""Kept like a field, but never listed, filtered by or returned."""
VECTOR = "vector"
PACKED = (LYRICS, VECTOR)
"""Stored as bytes, which no search or filter reads."""
OWN_FIELDS = (*OWN_TEXTS, *NUMBERS, *PACKED)
"""Attributes of a `Track`. All other fields are in its `fields`."""

MOST_FIELDS = 64
"""In one catalog, beside those."""
LONGEST_NAME = 100
LONGEST_VALUE = 4096

Given = dict[str, Any]
"""Values by field, which somebody gave in place of a file's own."""


def field_name(text: str) -> str:
    """One spelling for a name, whatever its case and spaces."""
    return " ".join(unicodedata.normalize("NFC", text).lower().split())


def check_name(name: str) -> None:
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise InputError(
            f"{name[:LONGEST_NAME]!r} cannot name a field. Give 1 to {LONGEST_NAME} printable "
            "characters."
        )


def check_value(name: str, value: str) -> None:
    if len(value) > LONGEST_VALUE:
        raise InputError(
            f"The {name} has {len(value):,} characters, past the limit of {LONGEST_VALUE:,}. "
            "Shorten it, or leave that field out."
        )


def check_count(names: Collection[str]) -> None:
    if len(others := sorted({*names}.difference(OWN_FIELDS))) > MOST_FIELDS:
        raise InputError(
            f"That makes {len(others):,} fields, and a catalog holds {MOST_FIELDS} beside "
            f"{', '.join(OWN_FIELDS)}. Leave some out."
        )


def split(given: Mapping[str, Any]) -> tuple[Given, dict[str, str]]:
    """A track's own fields, and the others."""
    own = {name: given[name] for name in OWN_FIELDS if name in given}
    return own, {name: value for name, value in given.items() if name not in own}
