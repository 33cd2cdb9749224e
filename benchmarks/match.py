"""How well `match` does: on dev, on covers80, across kinds of chroma, and on altered audio.

    python -m benchmarks.match dev [--matcher NAME]
    python -m benchmarks.match works
    python -m benchmarks.match possible FOLDER
    python -m benchmarks.match large [--tracks N] [--every N]
    python -m benchmarks.match covers80 FOLDER [--matcher NAME]
    python -m benchmarks.match rules FOLDER
    python -m benchmarks.match kinds CHROMA
    python -m benchmarks.match altered FOLDER [--every N]
    python -m benchmarks.match non-music FOLDER

FOLDER holds covers80's audio, a folder a work. CHROMA is what `benchmarks.peer_chroma` made of it.
"""

import argparse
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import alterations
from benchmarks.big_catalog import catalog_of
from benchmarks.common import COVERSIEVE, SCRATCH, data_folder, print_table, samples_of
from benchmarks.peer_chroma import KINDS, audio_files
from coversieve import Catalog, Track
from coversieve.audio.analysis import from_samples
from coversieve.audio.spectra import SAMPLE_RATE
from coversieve.evaluate import tables
from coversieve.evaluate.experiment import Experiment, trials_of
from coversieve.evaluate.labels import Works, labels_from_folders, read_labels
from coversieve.evaluate.matching import match_figures
from coversieve.evaluate.metrics import WorkResampler
from coversieve.extract.query import Query
from coversieve.kernels.pool import parallel_map
from coversieve.options import MatchOptions
from coversieve.progress import Progress
from coversieve.search.match import match
from coversieve.track import FRAME_RATE
from tests.sounds import non_music


def indexed(name, source, *flags):
    folder = SCRATCH / f"match-{name}"
    command = [*COVERSIEVE, "index", source, "--catalog", folder, *flags]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return folder


def evaluate(folder, matcher, *labels):
    flags = ["--catalog", folder, *labels, "--match", "--matcher", matcher]
    subprocess.run([*COVERSIEVE, "evaluate", *flags], check=True)


def dev_catalog():
    reading = ["--frame-rate", str(FRAME_RATE), "--first-pitch", "A"]
    works = ["--metadata", data_folder() / "shs100k/dev.csv"]
    return indexed("dev", data_folder() / "shs100k/dev", *reading, *works)


def dev(arguments):
    evaluate(dev_catalog(), arguments.matcher, "--labels", data_folder() / "shs100k/dev.csv")


def works(_):
    """Dev's first work, by its best track and pooled. A false one has the query's work removed."""
    catalog = Catalog.open(dev_catalog())
    tracks = catalog.tracks(limit=10_000).tracks

    def judged(track):
        outcomes = []
        for group_by in (None, "work"):
            own, other = (
                catalog.match(track.id, group_by=group_by, exclude=exclude)
                for exclude in (None, {"work_id": track.work_id})
            )
            own, other = ((found.works or found.matches)[0] for found in (own, other))
            is_right, sure = own.work_id == track.work_id, ("copy", "cover")
            right = [is_right, is_right and own.verdict in sure]
            outcomes.append([*right, other.verdict in sure, other.verdict != "other"])
        return outcomes

    by_track, pooled = np.array(parallel_map(judged, tracks), float).transpose(1, 2, 0)
    estimate = WorkResampler(np.array([track.work_id for track in tracks])).estimate
    names = "first work is right", "and is reported", "false cover", "false cover or possible"
    rows = [
        [name, f"{old.sum():.0f}", f"{new.sum():.0f}", tables.worded(estimate(new - old))]
        for name, old, new in zip(names, by_track, pooled, strict=True)
    ]
    print_table([f"of {len(tracks):,} queries", "best track", "pooled", "paired gain"], rows)


def possible(arguments):
    """How many of covers80's unsure first covers are possible, and how many strangers on dev."""
    catalog = Catalog.open(indexed("covers80", arguments.folder))
    ids = [track.id for track in catalog.tracks(limit=1000).tracks]
    firsts = parallel_map(lambda each: catalog.match(f"id:{each}").matches[0], ids)
    unsure = [
        first.verdict
        for each, first in zip(ids, firsts, strict=True)
        if Path(each).parent == Path(first.id).parent and not first.is_cover
    ]
    print(f"{unsure.count('possible')} of {len(unsure)} unreported first covers are possible.")
    catalog = Catalog.open(dev_catalog())
    tracks = catalog.tracks(limit=10_000).tracks

    def is_possible(number, size):
        query = tracks[number]
        strangers = [each.id for each in tracks if each.work_id != query.work_id]
        drawn = np.random.default_rng(number).choice(strangers, size, replace=False).tolist()
        return catalog.match(query.id, where={"id": drawn}).matches[0].verdict != "other"

    for size in (40, 165, 600):
        given = parallel_map(partial(is_possible, size=size), range(0, len(tracks), 8))
        print(f"Among {size} strangers, {np.mean(given):.1%} of queries find one possible.")


def large(arguments):
    """Dev's queries among many more tracks, which are spliced from the train split."""
    snapshot = Catalog.open(catalog_of(arguments.tracks)).snapshot
    works = Works.of(snapshot, read_labels([data_folder() / "shs100k/dev.csv"]))
    trials = trials_of(snapshot, works)[:: arguments.every]
    for table in tables.match_tables(match_figures(trials, MatchOptions(), Progress())):
        print_table(table.header, table.rows)


def covers80(arguments):
    evaluate(indexed("covers80", arguments.folder), arguments.matcher, "--labels-from-folders")


def rules(arguments):
    """The 2013 paper's claims: the least loss at a pruning, and the most pruning at a loss."""
    snapshot = Catalog.open(indexed("covers80", arguments.folder)).snapshot
    works = Works.of(snapshot, labels_from_folders(snapshot))
    every = [f"{percent}%" for percent in range(5, 100, 5)]
    prunings, losses, rows = ("50%", "75%", "90%"), (0.01, 0.05, 0.1), []
    for curve in Experiment(snapshot, works, Progress(), prunings=every).evaluation().curves:
        least = [f"{curve.best[at].loss.value:.3f}" if at in curve.best else "-" for at in prunings]
        points = [(point.pruning, point.loss.value) for point in curve.points] + [(0, 0)]
        most = [max(pruning for pruning, loss in points if loss <= at) for at in losses]
        rows.append([curve.name, *least, *(f"{x:.0%}" for x in most)])
    header = [f"loss at {x}" for x in prunings] + [f"pruning at loss {x}" for x in losses]
    print_table(["", *header], rows)


def kinds(arguments):
    """A query's own recording is left out of the catalog, in whatever kind."""
    catalogs = {
        kind: Catalog.open(indexed(kind, arguments.folder / kind, "--frame-rate", str(FRAME_RATE)))
        for kind in KINDS
    }
    rows = []
    for name, source in catalogs.items():
        rows.append([name])
        for snapshot in (catalog.snapshot for catalog in catalogs.values()):
            trials = []
            for trial in trials_of(snapshot, Works.of(snapshot, labels_from_folders(snapshot))):
                track = source.track(trial.query.track.id)
                query = replace(trial.query, track=track, as_stored=False)
                trials.append(replace(trial, query=query))
            figures = match_figures(trials, MatchOptions(), Progress())
            rows[-1].append(tables.worded(figures.mean_average_precision))
    print_table(["MAP; query \\ catalog", *catalogs], rows)


def altered_versions(samples, other, chance):
    """Each alteration's name, and a way to make it."""
    shift = chance.choice([-5, -4, -3, -2, -1, 1, 2, 3, 4, 5, 6])

    def heard(change, *settings):
        return lambda: from_samples([change(samples, *settings)])

    def behind(samples, seconds):
        return np.concatenate([np.resize(other, seconds * SAMPLE_RATE), samples])

    return {
        "unchanged": heard(np.copy),
        "MP3 at 24 kbit/s": lambda: alterations.reencoded(samples, "24k"),
        "transposed": heard(alterations.higher, shift),
        **{f"{c:+} cents": heard(alterations.higher, c / 100) for c in (-50, 50)},
        **{f"tempo {f}x": heard(alterations.faster, f) for f in (0.5, 0.7, 1.4, 2)},
        **{f"noise at {d} dB": heard(alterations.noisy, d, chance) for d in (10, 0, -10)},
        **{f"{s} s excerpt": heard(alterations.excerpt, s, chance) for s in (60, 30, 15)},
        **{f"{s} s of other music in front": heard(behind, s) for s in (60, 240)},
    }


def altered(arguments):
    catalog = Catalog.open(indexed("covers80", arguments.folder))
    paths = audio_files(arguments.folder)[:: arguments.every]
    others = [samples_of(path) for path in audio_files(data_folder() / "audio")]
    outcomes = {}
    for number, path in enumerate(paths):
        # Altering takes far longer than matching, so the chroma is kept.
        own = path.relative_to(arguments.folder)
        kept = SCRATCH / "match-altered" / own.parent.name / f"{path.stem}.npz"
        if not kept.exists():
            chance = np.random.default_rng(number)
            other = np.concatenate([others[place] for place in chance.permutation(len(others))])
            ways = altered_versions(samples_of(path), other, chance)
            kept.parent.mkdir(parents=True, exist_ok=True)
            np.savez(kept, **{name: make().chroma for name, make in ways.items()})
        for name, chroma in np.load(kept).items():
            track = Track(chroma, len(chroma) / FRAME_RATE)
            matches = catalog.match(track).matches
            # Left in, the recording itself would lead to its covers.
            without_own = Query(catalog.snapshot, track, catalog.snapshot.rows_of([str(own)])[0])
            rest = match(without_own, MatchOptions()).matches
            covers = [each for each in rest if Path(each.id).parent == own.parent]
            outcomes.setdefault(name, []).append(
                (
                    matches[0].id == str(own),
                    any(each.same_recording for each in matches if each.id == str(own)),
                    rest[0] in covers,
                    any(each.is_cover for each in covers),
                    any(each.same_recording for each in rest),
                )
            )
    header = ["itself first", "marked a copy", "a cover first", "cover reported", "false copy"]
    rows = [[name, *np.sum(each, axis=0)] for name, each in outcomes.items()]
    print_table([f"of {len(paths)} queries", *header], rows)


def not_music(arguments):
    """Against real music, and against other sounds of the same sort."""
    folders = {"dev": dev_catalog(), "covers80": indexed("covers80", arguments.folder)}
    catalogs = [Catalog.open(folder) for folder in folders.values()]
    sorts = [
        non_music(seconds, SAMPLE_RATE, seed) for seed, seconds in enumerate((5, 30, 240, 240))
    ]
    rows = []
    for name in sorts[0]:
        tracks = [from_samples([sounds[name]]) for sounds in sorts]
        found = [[c.match(track, top=1).matches[0] for track in tracks] for c in catalogs]
        found.append([catalogs[0].compare(track, tracks[-1]) for track in tracks[:-1]])
        rows.append([name, *(f"{max(m.probability for m in some):.4f}" for some in found)])
    print_table(["highest probability", *folders, "another of its sort"], rows)


def main():
    parts = {
        "dev": dev,
        "works": works,
        "possible": possible,
        "large": large,
        "covers80": covers80,
        "rules": rules,
        "kinds": kinds,
        "altered": altered,
        "non-music": not_music,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--matcher", default=MatchOptions().matcher)
    parser.add_argument("--tracks", type=int, default=100_000)
    parser.add_argument("--every", type=int, default=4, help="Take one recording in so many.")
    arguments = parser.parse_args()
    if arguments.folder is None and arguments.part not in ("dev", "works", "large"):
        parser.error(f"{arguments.part} needs a folder")
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
