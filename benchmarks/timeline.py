"""Long recordings, clips and other tempos, by harmony alone.

    python -m benchmarks.timeline dev [--shows N]
    python -m benchmarks.timeline covers80 FOLDER [--shows N]
    python -m benchmarks.timeline albums [--shows N]
    python -m benchmarks.timeline clips [--every N]
    python -m benchmarks.timeline tempos [--every N]
    python -m benchmarks.timeline speed [--tracks N]

FOLDER holds covers80's audio, a folder a work.
"""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import concerts
from benchmarks.big_catalog import catalog_of
from benchmarks.common import SCRATCH, machine, print_table
from benchmarks.concerts import ABSENT, as_track
from benchmarks.match import dev_catalog, indexed
from coversieve import Catalog, from_chroma
from coversieve.evaluate import tables, timelines
from coversieve.evaluate.clips import altered, clip
from coversieve.evaluate.experiment import trials_of
from coversieve.evaluate.labels import Works
from coversieve.kernels.pool import parallel_map
from coversieve.models.cuts import Cuts
from coversieve.options import MatchOptions
from coversieve.progress import Progress
from coversieve.track import FRAME_RATE
from coversieve_indexer import Writer


def by_work_id(track):
    return track.work_id


def by_folder(track):
    return Path(track.id).parent.name


def all_tracks(catalog):
    return catalog.tracks(limit=10_000).tracks


def share(outcomes):
    return tables.worded_share(timelines.share(outcomes))


def reports(matches, work, work_of):
    return any(each.is_cover and work_of(each) == work for each in matches)


def judged(catalog, show, work_of, *, with_own):
    """A sixth of its works are left out of the catalog, unless it is searched for its own songs."""
    absent = {work_of(each) for each in show.songs[1 :: len(show.songs) // ABSENT]}
    gone = [each.id for each in all_tracks(catalog) if work_of(each) in absent]
    exclude = None if with_own else {"id": [*gone, *(each.id for each in show.songs)]}
    passages = catalog.timeline(show.track, exclude=exclude).passages
    whole = catalog.match(show.track, exclude=exclude).matches
    verdicts = timelines.judge(passages, show.truth, work_of)
    songs = []
    for song, played, found in zip(show.songs, show.truth, verdicts.named, strict=True):
        alone = catalog.match(as_track(catalog.track(song.id).chroma), exclude=exclude).matches
        songs.append(
            {
                "singly": reports(alone, played.work, work_of),
                "named": any(each.is_cover for each in found),
                "by match": reports(whole, played.work, work_of),
                "copy": any(each.same_recording for each in found),
            }
        )
    return songs, verdicts


def figures(catalog, shows, work_of, *, with_own=False):
    outcomes = parallel_map(partial(judged, catalog, work_of=work_of, with_own=with_own), shows)
    songs = [song for some, _ in outcomes for song in some]
    singly = [song for song in songs if song["singly"]]
    found = timelines.timeline_figures([s.truth for s in shows], [each for _, each in outcomes])
    return {
        "named, of those reported singly": share([each["named"] for each in singly]),
        "and by `match` on the whole": share([each["by match"] for each in singly]),
        "marked as copies": share([each["copy"] for each in songs]),
        **dict(tables.timeline_table(found).rows),
    }


def print_figures(catalog, make, lists, work_of):
    whole, cut = (
        [make(s, n, excerpts=each) for n, s in enumerate(lists)] for each in (False, True)
    )
    columns = {
        "concerts of covers": figures(catalog, whole, work_of),
        "mixes of 90 s copies": figures(catalog, cut, work_of, with_own=True),
    }
    names = next(iter(columns.values()))
    print_table(["", *columns], [[n, *(each[n] for each in columns.values())] for n in names])
    return whole


def dev(arguments):
    catalog = Catalog.open(dev_catalog())
    lists = concerts.set_lists(all_tracks(catalog), by_work_id, arguments.shows)

    def make(songs, _, excerpts):
        return concerts.of_chroma(catalog, songs, by_work_id, excerpts=excerpts)

    def strangers(show):
        found = catalog.timeline(show.track, exclude={"work_id": [t.work for t in show.truth]})
        return [sum(each.is_cover for each in found.passages), len(found.passages)]

    shows = print_figures(catalog, make, lists, by_work_id)
    covers, passages = np.sum(parallel_map(strangers, shows), axis=0)
    hours = sum(show.track.duration for show in shows) / 3600
    print(
        f"With no work in the catalog: {covers} covers, {passages} passages in {hours:.0f} hours."
    )


def covers80(arguments):
    catalog = Catalog.open(indexed("covers80", arguments.folder))

    def make(songs, number, excerpts):
        return concerts.of_audio(arguments.folder, songs, by_folder, number, excerpts=excerpts)

    lists = concerts.set_lists(all_tracks(catalog), by_folder, arguments.shows)
    print_figures(catalog, make, lists, by_folder)


def albums(arguments):
    """One version of each work is the only one in a catalog: on its own, or inside an hour."""
    source, chance, pairs = Catalog.open(dev_catalog()), np.random.default_rng(0), {}
    tracks = all_tracks(source)
    for at in chance.permutation(len(tracks)):
        pairs.setdefault(tracks[at].work_id, []).append(source.track(tracks[at].id))
    works = [each[:4] for each in pairs.values() if len(each) > 1][: 16 * arguments.shows]
    hours = [works[first : first + 16] for first in range(0, len(works), 16)]
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        with Writer(f"{folder}/songs") as songs, Writer(f"{folder}/hours") as joined:
            for number, hour in enumerate(hours):
                chromas = [work[0].chroma for work in hour]
                joined.add(str(number), as_track(np.concatenate(chromas)))
                for work, chroma in zip(hour, chromas, strict=True):
                    songs.add(work[0].id, as_track(chroma))
        singly, inside = (Catalog.open(f"{folder}/{name}") for name in ("songs", "hours"))

        def found(job):
            number, (start, end), held, query = job
            alone, within = (
                each.match(as_track(query.chroma)).matches for each in (singly, inside)
            )
            covers = [each for each in within if each.is_cover]
            placed = [
                m for m in covers if m.id == str(number) and start < np.mean(m.track_span) < end
            ]
            is_found = any(each.is_cover and each.id == held.id for each in alone)
            return query is held, is_found, bool(placed), len(covers) > len(placed)

        jobs = []
        for number, hour in enumerate(hours):
            ends = np.cumsum([0, *(len(work[0].chroma) for work in hour)]) / FRAME_RATE
            jobs += [(number, ends[at : at + 2], w[0], q) for at, w in enumerate(hour) for q in w]
        is_own, alone, within, wrong = np.array(parallel_map(found, jobs)).T
    rows = [
        [
            name,
            share(within[chosen & alone]),
            share(alone[chosen]),
            share(within[chosen]),
            share(wrong[chosen]),
        ]
        for name, chosen in (("the recording", is_own), ("a cover", ~is_own))
    ]
    print_table(["query", "in its place, of those found singly", "singly", "inside", "false"], rows)


def print_altered(arguments, ways):
    """Dev's queries, each altered in several ways, with and without their own work."""
    snapshot = Catalog.open(dev_catalog()).snapshot
    by_row = {trial.query.row: trial for trial in trials_of(snapshot, Works.by_work_id(snapshot))}
    trials = [by_row[row] for row in snapshot.id_order.rows[:: arguments.every] if row in by_row]
    rows = [
        [name, *map(share, zip(*altered(trials, way, MatchOptions(), Progress()), strict=True))]
        for name, way in ways.items()
    ]
    print_table(["", "right work first", "right work reported", "false cover"], rows)


def clips(arguments):
    print_altered(arguments, {f"{each} s": partial(clip, each) for each in arguments.seconds})


def tempos(arguments):
    def paced(pace, chroma, _):
        return from_chroma(chroma, frame_rate=FRAME_RATE * pace)

    paces = (1, 0.5, 0.7, 1.4, 2)
    print_altered(arguments, {f"tempo {each}x": partial(paced, each) for each in paces})


def speed(arguments):
    """Beside `match` on each of the windows that a timeline may try."""
    catalog, source = Catalog.open(catalog_of(arguments.tracks)), Catalog.open(dev_catalog())
    lists = concerts.set_lists(all_tracks(source), by_work_id, 60, seed=1)
    chroma = np.concatenate([source.track(each.id).chroma for some in lists for each in some])
    exclude, hour = {"id": [each.id for some in lists for each in some]}, int(3600 * FRAME_RATE)

    def seconds(work, *queries):
        start = time.perf_counter()
        for query in queries:
            work(as_track(query), exclude=exclude)
        return time.perf_counter() - start

    def each_window(part):
        cuts = Cuts.of(part)
        spans = map(cuts.in_recording, cuts.windows(sliding=True))
        return seconds(catalog.match, *(part[slice(*span)] for span in spans))

    seconds(catalog.timeline, chroma[-hour:])
    rows = []
    for hours, runs in ((1, 5), (6, 1)):
        parts = [chroma[run * hour :][: hours * hour] for run in range(runs)]
        ours = [seconds(catalog.timeline, part) for part in parts]
        ratios = [
            each_window(part) / own
            for part, own in zip(parts[:3], ours, strict=False)
            if hours == 1
        ]
        spread = f"{statistics.median(ours):.2f} ({min(ours):.2f}-{max(ours):.2f})"
        rows.append([hours, spread, f"{statistics.median(ratios):.1f}x" if ratios else ""])
    print(machine())
    print_table(
        [f"hours, at {arguments.tracks:,} tracks", "seconds", "`match` on each window"], rows
    )


def main():
    parts = {each.__name__: each for each in (dev, covers80, albums, clips, tempos, speed)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--shows", type=int, default=20)
    parser.add_argument("--every", type=int, default=4, help="Take one query in so many.")
    parser.add_argument("--seconds", type=int, nargs="+", default=[15, 30, 60])
    parser.add_argument("--tracks", type=int, default=1_000_000)
    arguments = parser.parse_args()
    if arguments.folder is None and arguments.part == "covers80":
        parser.error("covers80 needs a folder")
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
