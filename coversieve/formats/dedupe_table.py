"""What tells the work IDs that `dedupe` proposed from its user's, wherever they end up."""

from collections.abc import Container
from itertools import count

from xxhash import xxh3_64_hexdigest

COLUMNS = ("work_id", "track_id", "copy_of", "recordings", "title", "artist", "contained_in")
PROPOSED = "proposed_work_id"
"""A column, and then a field, that repeats a track's work ID if `dedupe` proposed it."""
DISAGREEMENTS = ("work_sounds_like", "track_sounds_like")
TELLING_COLUMNS = ("copy_of", "contained_in", PROPOSED)
NEW_WORK_PREFIX = "dedupe-"


def new_work_id(first_track_id: str, taken: Container[str] = ()) -> str:
    """Unlike a running number, it never stands for another song in a later run."""
    name = first_track_id.encode(errors="replace")
    ids = (NEW_WORK_PREFIX + xxh3_64_hexdigest(name, seed) for seed in count())
    return next(work_id for work_id in ids if work_id not in taken)


def is_proposed(work_id: str, proposed: str) -> bool:
    return bool(work_id) and (work_id == proposed or work_id.startswith(NEW_WORK_PREFIX))
