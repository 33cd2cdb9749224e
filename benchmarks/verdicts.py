"""How often `match` is wrong where it is sure: on different songs, on copies, and beside an album.

    python -m benchmarks.verdicts strangers FOLDER
    python -m benchmarks.verdicts copies FOLDER [--every N]
    python -m benchmarks.verdicts album FOLDER

FOLDER holds covers80's audio, a folder a work.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np

from benchmarks import alterations
from benchmarks.common import SCRATCH, data_folder, print_table, samples_of
from benchmarks.match import dev_catalog, indexed
from benchmarks.peer_chroma import audio_files
from coversieve import Catalog, compare
from coversieve.audio.analysis import from_samples
from coversieve.audio.spectra import SAMPLE_RATE
from coversieve.dedupe import dedupe
from coversieve.evaluate.labels import read_labels
from coversieve.extract.stored import model_of
from coversieve.kernels.pool import parallel_map
from coversieve.options import DEFAULT_MATCHER, DedupeOptions
from coversieve.progress import Progress
from coversieve.search.copies import may_be_copies
from coversieve.search.same_recording import as_copy
from coversieve.search.shortlist import measure, prepare
from coversieve.search.tracks import of_rows
from coversieve.track import FRAME_RATE
from tests.sounds import electronic, encode, strongest, synthesised
from tests.support import all_ids

SPEEDS = (0.95, 0.97, 0.995, 1.005, 1.02, 1.043, 1.05)
ALBUM_SONGS = 14
SAME_SONG = {"1151": "0758"}
"""These two of Billboard's numbers are one recording."""


def share(outcomes):
    return f"{sum(outcomes)} of {len(outcomes)} ({np.mean(outcomes):.1%})"


def strangers(arguments):
    """A cover that is not the query's own song is false. Nothing is fitted on these songs."""
    rate, data = ["--frame-rate", str(FRAME_RATE)], data_folder()
    folders = {
        kind: indexed(kind, data / "billboard" / kind, *rate) for kind in ("nnls", "echo_nest")
    }
    catalogs = {kind: Catalog.open(folder) for kind, folder in folders.items()}
    folders["sung"] = indexed("sung", data / "sung/train", *rate, "--first-pitch", "A")
    folders["covers80"] = indexed("covers80", arguments.folder)
    rows = []
    for name, folder in folders.items():
        source, rows = Catalog.open(folder), [*rows, [name]]
        for kind, catalog in catalogs.items():
            false, itself = [], []
            for query in all_ids(source):
                matches = catalog.match(query if name == kind else source.track(query)).matches
                songs = {SAME_SONG.get(each.id, each.id) for each in matches if each.is_cover}
                false.append(bool(songs - {SAME_SONG.get(query, query)}))
                if name != kind and query in catalog:
                    itself.append(SAME_SONG.get(query, query) in songs)
            rows[-1] += [share(false), share(itself) if itself else ""]
    header = [f"{what} in {kind}" for kind in catalogs for what in ("false cover", "itself")]
    print_table(["queries", *header], rows)


def copies_within_dev():
    snapshot = Catalog.open(dev_catalog()).snapshot
    rows, labels = (
        snapshot.id_order.rows.astype(np.int64),
        read_labels([data_folder() / "shs100k/dev.csv"]),
    )
    tracks, ids = of_rows(snapshot, rows), snapshot.id_order.ids.texts_at(rows)
    everyone = prepare(tracks, DEFAULT_MATCHER, model_of(snapshot))

    def later_copies(place):
        measured = measure(tracks[place], everyone, np.zeros(len(tracks), bool))
        tried = [other for other in np.flatnonzero(may_be_copies(measured)) if other > place]
        return [
            (ids[place], ids[other]) for other in tried if as_copy(tracks[place], tracks[other])
        ]

    found = [pair for pairs in parallel_map(later_copies, range(len(ids))) for pair in pairs]
    apart = [pair for pair in found if labels.get(pair[0]) != labels.get(pair[1])]
    print(f"Of dev's {len(ids) * (len(ids) - 1) // 2:,} pairs, these are marked as copies: {found}")
    print(f"Of those, {len(apart)} are of different works.\n")


def copies(arguments):
    copies_within_dev()
    outcomes = {}
    for seed, path in enumerate(audio_files(arguments.folder)[:: arguments.every]):
        samples = samples_of(path)
        track, late = from_samples([samples]), np.random.default_rng(seed).integers(SAMPLE_RATE)
        sounds = {f"speed {f}x": alterations.off_speed(samples[late:], f) for f in SPEEDS}
        levels = strongest(track.chroma, 3)
        sounds["an instrumental that follows it"] = synthesised(
            levels, FRAME_RATE, SAMPLE_RATE, seed
        )
        pairs = {name: (from_samples([sound]), track) for name, sound in sounds.items()}
        loops = [electronic(64, SAMPLE_RATE, 3 * seed + n, 0.7 * (n < 2)) for n in range(3)]
        one, other, bare = (from_samples([each]) for each in loops)
        pairs["two electronic tracks on one loop and clock"] = one, other
        pairs["such a track and its bare loop"] = one, bare
        pairs["such a track and its MP3"] = one, alterations.reencoded(loops[0], "64k")
        pairs["such a track 2% fast"] = one, from_samples([alterations.off_speed(loops[0], 1.02)])
        for name, pair in pairs.items():
            outcomes.setdefault(name, []).append(compare(*pair).same_recording)
    print_table(["", "marked a copy"], [[name, share(each)] for name, each in outcomes.items()])


def album(arguments):
    """The album itself counts neither as a cover nor as a stranger."""
    paths, folder = audio_files(arguments.folder), SCRATCH / "album"
    on_album = paths[:: len(paths) // ALBUM_SONGS][:ALBUM_SONGS]
    folder.mkdir(parents=True, exist_ok=True)
    samples = np.concatenate([samples_of(path) for path in on_album])
    (folder / "album.flac").write_bytes(encode(samples, SAMPLE_RATE, "flac", "flac"))
    shutil.rmtree(SCRATCH / "match-with-album", ignore_errors=True)
    catalogs = {
        "without the album": Catalog.open(indexed("covers80", arguments.folder)),
        "with it": Catalog.open(indexed("with-album", arguments.folder, folder)),
    }
    rows = []
    for name, catalog in catalogs.items():
        precisions, true, false = [], [], []
        for path in paths:
            matches = catalog.match(str(path.relative_to(arguments.folder)), top=len(paths)).matches
            songs = [each for each in matches if each.id != "album.flac"]
            is_version = np.array([Path(each.id).parent.name == path.parent.name for each in songs])
            is_cover = np.array([each.is_cover for each in songs])
            false.append((is_cover & ~is_version).any())
            if len(ranks := np.flatnonzero(is_version) + 1):
                precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
                true.append((is_cover & is_version).any())
        works = dedupe(catalog.snapshot, Progress(), DedupeOptions())
        recordings = [each for work in works for each in work.recordings]
        marked = len(catalog) - len(recordings), sum(bool(r[0].contained_in) for r in recordings)
        rows.append([name, f"{np.mean(precisions):.3f}", share(true), share(false), *marked])
    print_table(["", "MAP", "true cover", "false cover", "`copy_of`", "`contained_in`"], rows)
    print(f"The album has {len(on_album)} songs and {len(samples) / SAMPLE_RATE / 60:.0f} minutes.")


def main():
    parts = {"strangers": strangers, "copies": copies, "album": album}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=4, help="Take one recording in so many.")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
