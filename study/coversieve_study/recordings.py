"""Each recording's features, computed once on a pool of processes."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from hashlib import file_digest, sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coversieve.errors import InputError
from coversieve.formats import explaining_faults, open_tracks
from coversieve.options import ReadOptions
from coversieve.progress import Progress
from coversieve.track import FRAME_RATE
from coversieve_indexer.workers.local import Workers
from coversieve_study.cache import Cache
from coversieve_study.features import LONGEST_SECONDS, SHORTEST_SECONDS, Features, extract, sound_of
from coversieve_study.microphones import through_microphone
from coversieve_study.systems import System


class Take(NamedTuple):
    """A file, as it is or through a numbered microphone."""

    path: Path
    microphone: int | None = None
    read: ReadOptions | None = None
    """If it holds chroma."""


class Recording(NamedTuple):
    digest: str
    """Of the file's content and the microphone."""
    features: Features


def analyse(
    takes: Sequence[Take],
    systems: Sequence[System],
    cache: Cache,
    workers: Workers,
    progress: Progress,
) -> Iterator[Recording | InputError]:
    """What the systems need of each take, or why it cannot be had."""
    names = {system.features for system in systems}
    batches = ([take] for take in takes)
    for [outcome] in workers.map(partial(_analyse, names, cache), batches, _crashed):
        progress.advance()
        yield outcome


def _analyse(names: Collection[str], cache: Cache, take: Take) -> Recording | InputError:
    try:
        with explaining_faults():
            if take.read:
                return _of_chroma(take.path, take.read, names)
            with take.path.open("rb") as file:
                content = file_digest(file, "sha256").hexdigest()
            digest = f"{content}-{take.microphone}"
            features = cache.load(digest)
            if not (missing := set(names) - set(features)):
                return Recording(digest, features)
            sound = sound_of(take.path)
            if take.microphone is not None:
                sound = through_microphone(sound, int(content, 16), take.microphone)
            features |= extract(sound, missing)
    except InputError as error:
        return error
    cache.save(features, digest)
    return Recording(digest, features)


def _of_chroma(path: Path, options: ReadOptions, names: Collection[str]) -> Recording:
    """Reading it takes no longer than the cache would."""
    if len(tracks := open_tracks(path, options)) != 1:
        raise InputError(f"The file holds {len(tracks):,} songs. Give each a file of its own.")
    if not SHORTEST_SECONDS <= len(chroma := tracks[0].chroma) / FRAME_RATE <= LONGEST_SECONDS:
        raise InputError(
            f"The chroma must last {SHORTEST_SECONDS} to {LONGEST_SECONDS:,} s. Check its rate."
        )
    digest = sha256(chroma.tobytes()).hexdigest()
    return Recording(digest, dict.fromkeys(names, chroma.astype(np.float32)))


def _crashed(_: Take) -> Recording | InputError:
    return InputError("The decoder crashed on this file. Re-encode it, or move it away.")
