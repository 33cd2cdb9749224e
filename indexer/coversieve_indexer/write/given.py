"""The metadata that somebody gave a track, which outlasts every reading of its file."""

from dataclasses import replace

from coversieve.fields import Given
from coversieve.store.columns import Entry


def given_values(entry: Entry) -> Given:
    """Apart from the ID."""
    return {field: entry.track.value(field) for field in entry.given - {"id"}}


def with_given(entry: Entry, given: Given) -> Entry:
    if not given:
        return entry
    return replace(entry, track=entry.track.with_values(given), given=entry.given.union(given))
