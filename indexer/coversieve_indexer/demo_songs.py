"""Generated songs and covers of them, as chroma, for the demo and the tests."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coversieve.arrays import F64
from coversieve.track import PITCHES

FRAME_RATE = 5.0

_SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 2, 3, 5, 7, 9, 10))
# The scale degrees that a chord on each degree tends to move to.
_MOVES = (
    (1, 2, 3, 3, 4, 5),
    (4, 4, 2, 6),
    (5, 3, 1),
    (0, 4, 4, 1),
    (0, 0, 5, 3),
    (1, 3, 4, 2),
    (0, 2),
)
_FORMS = ("AABABCB", "ABABCBB", "AABAABA", "AABCABC")
_PHRASE_BARS = 4
_BEATS = 4
# Semitones above a note, and strengths, of its first overtones.
_OVERTONES = {0: 1.0, 7: 0.25, 4: 0.08}
_ADJECTIVES = "Amber Broken Distant Electric Golden Hollow Late Paper Quiet Restless Silver Velvet"
_NOUNS = "Avenue Compass Echo Garden Harbour Lantern Letter Mirror River Season Signal Window"


@dataclass(frozen=True)
class Song:
    scale: tuple[int, ...]
    form: str
    chords: dict[str, list[int]]
    """For each section, a scale degree for each bar."""
    melodies: dict[str, list[int]]
    """For each section, a scale degree for each beat."""
    tempo: float


def compose(chance: np.random.Generator) -> Song:
    chords, melodies = {}, {}
    for section in "ABC":
        phrase = [int(chance.choice((0, 0, 3, 5)))]
        while len(phrase) < 2 * _PHRASE_BARS:
            phrase.append(int(chance.choice(_MOVES[phrase[-1]])))
        melody: list[int] = []
        for chord in phrase:
            # A chord tone on the downbeat, then steps along the scale.
            steps = chance.choice((-2, -1, 0, 0, 1, 2), _BEATS - 1).cumsum().tolist()
            first = chord + int(chance.choice((0, 2, 4)))
            melody += [first, *(first + step for step in steps)]
        chords[section], melodies[section] = phrase, melody
    scale, form = _SCALES[chance.integers(len(_SCALES))], str(chance.choice(_FORMS))
    return Song(scale, form, chords, melodies, float(chance.uniform(75, 150)))


def perform(song: Song, chance: np.random.Generator) -> tuple[F64, float]:
    """One arrangement, in its own key and tempo: (frames, 12) chroma, and the tempo."""
    tempo = song.tempo * float(np.exp(chance.normal(0, 0.1)))
    form = song.form + song.form[-1] * int(chance.integers(2))
    voicing = {0: chance.uniform(1, 1.5), 2: 0.7, 4: 0.8, 6: chance.choice((0, 0.35))}
    lead = chance.uniform(0.6, 1.4)
    beats = []
    for section in form:
        for beat, note in enumerate(song.melodies[section]):
            notes = np.zeros(PITCHES)
            for interval, strength in voicing.items():
                notes[song.scale[(song.chords[section][beat // _BEATS] + interval) % 7]] += strength
            ornament = int(chance.choice((-1, 1))) if chance.random() < 0.15 else 0
            notes[song.scale[(note + ornament) % 7]] += lead
            beats.append(notes)
    played = np.roll(beats, chance.integers(PITCHES), axis=1)
    sound = sum(level * np.roll(played, up, axis=1) for up, level in _OVERTONES.items())
    beat_of_frame = np.arange(0, len(beats) - 0.01, tempo / 60 / FRAME_RATE).astype(int)
    frames = np.asarray(sound)[beat_of_frame]
    noise = chance.exponential(chance.uniform(0.1, 0.3), frames.shape)
    return frames * chance.lognormal(0, 0.25, frames.shape) + noise, round(tempo, 1)


def write_songs(folder: Path, works: int, seed: int = 0) -> Path:
    """Write two to four versions of each work, a folder a work. Returns their list, as CSV."""
    chance = np.random.default_rng(seed)
    rows = [("track_id", "work_id", "title", "artist")]
    for number in range(works):
        song, firsts, seconds = compose(chance), _ADJECTIVES.split(), _NOUNS.split()
        title = f"{firsts[number % 12]} {seconds[(number + number // 12) % 12]}"
        title += f" {number // 144 + 1}" if number >= 144 else ""
        work = title.lower().replace(" ", "-")
        (folder / work).mkdir(parents=True, exist_ok=True)
        for version in range(chance.integers(2, 5)):
            chroma, tempo = perform(song, chance)
            name = f"cover-{version}" if version else "original"
            stated = {"frame_rate": FRAME_RATE, "tempo": tempo}
            np.savez(folder / work / f"{name}.npz", chroma=chroma.astype(np.float32), **stated)  # type: ignore[arg-type]
            rows.append((f"{work}/{name}", work, title, f"generated {name.replace('-', ' ')}"))
    listing = folder / "songs.csv"
    with listing.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return listing
