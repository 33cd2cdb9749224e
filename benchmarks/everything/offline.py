"""The long work: evaluating and grouping a catalog, and writing to it."""

import csv
import os
import shutil
from itertools import count, islice

from threadpoolctl import threadpool_limits

from benchmarks import spliced
from benchmarks.everything.sheet import at_its_best, command, milliseconds, read_files
from coversieve import Catalog
from coversieve.kernels.pool import CORES
from coversieve_indexer.write import maintain

QUERIES = 200
ADDED = 1000
SMALL_COMMITS = 5


def analyse(sheet):
    labels, peers = sheet.scratch / "labels.csv", sheet.peers
    with labels.open("w") as file:
        rows = ((sheet.id(turn), turn // 2) for turn in range(QUERIES))
        csv.writer(file).writerows([("track_id", "work_id"), *rows])
    sheet.row(
        f"evaluate, {QUERIES} queries",
        None,
        lambda _: sheet.command("evaluate", "--labels", labels, "--json"),
        beside=(
            "NumPy, ranks alone",
            QUERIES * at_its_best(lambda n: peers.rank_all(sheet.place(n))),
        ),
        repeat=False,
    )


def write(sheet):
    """On a copy, each step once. A catalog's files never change, so links make a safe copy."""
    folder = shutil.copytree(sheet.folder, sheet.scratch / "catalog", copy_function=os.link)
    songs, numbers, source = spliced.songs(seed=5), count(), sheet.scratch / "source"
    source.mkdir()

    def new_file(tracks):
        some = [(f"new-{next(numbers)}", *song[1:]) for song in islice(songs, tracks)]
        spliced.write_aggregate(path := source / f"{some[0][0]}.h5", some)
        return path

    def row(work, beside, *arguments, catalog=folder):
        step = [*arguments, "--catalog", catalog]
        sheet.row(work, None, lambda _: command(*step), beside=beside, repeat=False)

    def files():
        return [folder / file.name for file in Catalog.open(folder).snapshot.manifest.files()]

    def copy(_):
        for path in files():
            with shutil.copyfile(path, sheet.scratch / "copy").open() as copied:
                os.fsync(copied.fileno())

    path, peers = new_file(ADDED), sheet.peers
    chromas = [sheet.catalog.track(sheet.id(turn)).chroma for turn in range(32)]
    # On one core each, and taken to scale perfectly.
    with threadpool_limits(1):
        counting = milliseconds(lambda turn: peers.bags(chromas[turn])) / CORES
        describing = milliseconds(lambda turn: peers.describe(chromas[turn])) / CORES
    indexing = "PyTorch, scikit-learn", ADDED * (describing + counting)
    if len(sheet.catalog) == ADDED:
        row(f"index {ADDED:,} tracks anew", indexing, "index", path, catalog=sheet.scratch / "new")
    row(f"index {ADDED:,} more", indexing, "index", source, "--grace=0")
    manifest = "reading the manifest", lambda _: read_files([folder / "manifest.json"])
    row("index again, with nothing changed", manifest, "index", source, "--grace=0")
    for _ in range(SMALL_COMMITS):
        command("index", new_file(10), "--catalog", folder, "--grace=0")
    row("remove a track", manifest, "remove", "new-0", "--grace=0")
    asked = {sheet.id(turn) for turn in range(256)}
    maintain.remove(folder, [each for each in sheet.tables.ids[::10] if each not in asked], 0)

    worn = Catalog.open(folder)
    for name, options in {"default": {}, "`majority`": {"rule": "majority", "limit": 1000}}.items():
        sheet.row(
            f"{name} prune, {worn.info().segments} segments with a tenth removed",
            lambda turn, options=options: worn.prune(sheet.id(turn), **options),
            beside=("before", lambda turn, o=options: sheet.catalog.prune(sheet.id(turn), **o)),
        )
    paths = files()
    row("verify", ("reading its files", lambda _: read_files(paths)), "verify")
    row("compact", ("copying its files", milliseconds(copy, repeat=False)), "compact", "--grace=0")
    row(
        "train the codebook",
        ("scikit-learn, bags alone", len(sheet.catalog) * counting),
        "train",
        "--grace=0",
    )
