"""Sorts out which tracks are parts of others, so that neither clips nor albums link two songs."""

from collections import defaultdict
from typing import NamedTuple

from coversieve.dedupe.clustering import LEAST_LINK, Links
from coversieve.dedupe.comparison import Rest
from coversieve.dedupe.pairs import Pairs, Part

_LEAST_SHARE = 0.75
"""A track that is shorter than this share of an album is like one of its songs, not like it."""
_MOST_SHARE_IN_CLIPS = 0.85


class Nesting(NamedTuple):
    """Of the tracks that are no copies."""

    containers: dict[int, int]
    """For each part: the shortest track that holds it."""
    songs: dict[int, int]
    """For each track that has no say in the grouping: the one whose work it follows."""
    links: Links
    """Between the others."""


def nested(pairs: Pairs) -> Nesting:
    original, frames = pairs.originals.tolist(), pairs.frames.tolist()
    held: defaultdict[int, dict[int, Part]] = defaultdict(dict)
    for (short, long), part in pairs.parts.items():
        if frames[original[short]] < frames[original[long]]:
            held[original[long]][original[short]] = part
    albums = {whole for whole in held if _is_album(list(held[whole].values()), frames[whole])}

    containers: dict[int, int] = {}
    songs: dict[int, int] = {}
    # Longest first, so that the shortest whole has the last word, and already knows its song.
    for whole in sorted(held, key=lambda whole: (-frames[whole], -whole)):
        containers |= dict.fromkeys(held[whole], whole)
        if whole not in albums:
            songs |= dict.fromkeys(held[whole], songs.get(whole, whole))

    links: Links = {}
    likest: dict[int, tuple[float, int]] = {}
    song_of = [songs.get(first, first) for first in original]
    for one, other, chance in zip(*pairs.ends.T.tolist(), pairs.chances.tolist(), strict=True):
        short, long = song_of[one], song_of[other]
        if (frames[short], short) > (frames[long], long):
            short, long = long, short
        if short != long and (short in albums) == (long in albums):
            links[short, long] = max(links.get((short, long), 0), chance)
        elif (
            short != long and chance >= LEAST_LINK and frames[short] >= _LEAST_SHARE * frames[long]
        ):
            album, song = (short, long) if short in albums else (long, short)
            likest[album] = max(likest.get(album, (0, 0)), (chance, song))
    # What was taken for an album may be one long song after all.
    songs |= {album: song for album, (_, song) in likest.items()}
    links = {pair: chance for pair, chance in links.items() if songs.keys().isdisjoint(pair)}
    return Nesting(containers, songs, links)


def _is_album(parts: list[Part], frames: int) -> bool:
    """Short pieces that are unlike the rest, and make up the whole, are songs and not clips."""
    covered = {at for span, rest in parts if rest is Rest.PROBABLY_SAME_SONG for at in range(*span)}
    is_made_of_them = len(covered) > _MOST_SHARE_IN_CLIPS * frames
    return is_made_of_them or any(part.rest is Rest.OTHER_SONGS for part in parts)
