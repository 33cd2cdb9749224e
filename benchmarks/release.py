"""This checkout beside an earlier one, in alternating runs: `python -m benchmarks.release FOLDER`.

FOLDER is a checkout of the release. It builds its own catalog, and ours is an upgrade of that.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import SCRATCH, data_folder, machine, print_table

# Runs under both versions, so it uses only what the release documents.
QUERIES = """
import json, statistics, sys, time
from pathlib import Path
import numpy as np
import coversieve

catalog, data = coversieve.Catalog.open(sys.argv[1]), Path(sys.argv[2])
ids = sorted(path.stem for path in (data / "shs100k/dev").glob("*.npy"))[::40]
paths = sorted((data / "sung/train").glob("*.npy"))[::8]
songs = [np.roll(np.load(path), 9, axis=1) for path in paths]
def tracks(chromas):
    return [coversieve.from_chroma(chroma, frame_rate=2.153) for chroma in chromas]
def best(query):
    return catalog.match(query).matches[0].probability
def altered(track_id):
    return np.delete(catalog.track(track_id).chroma, np.s_[::9], axis=0)
sure = [each for each in ids if best(each) > 0.99]
unknown = [each for each in tracks(songs) if best(each) < 0.5]
hours = [np.concatenate(songs[first:])[:7750] for first in range(0, 20, 4)]
rows = {
    "prune": (catalog.prune, ids * 4),
    "prune by `oti`": (lambda q: catalog.prune(q, rejectors={"chroma": {}}), ids * 4),
    "prune by `majority`": (lambda q: catalog.prune(q, rule="majority", limit=1000), ids * 4),
    "match by ID, with a sure cover": (catalog.match, sure),
    "match a new song, with a sure cover": (catalog.match, tracks(map(altered, sure))),
    "match a new song, with none": (catalog.match, unknown),
    "match a 30 s clip": (catalog.match, tracks(song[100:165] for song in songs)),
    "match an hour": (catalog.match, tracks(hours)),
}
def median(work, queries):
    times = []
    for query in queries:
        start = time.perf_counter()
        work(query)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:])
print(json.dumps({name: median(*row) for name, row in rows.items()}))
"""


def python_of(checkout):
    folders = (checkout / name for name in ("", "indexer", "study", "app"))
    paths = {"PYTHONPATH": os.pathsep.join(map(str, folders)), "COVERSIEVE_BENCH": SCRATCH / "old"}

    def run(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(command, cwd=checkout, env=os.environ | paths, text=True)

    return run


def milliseconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - start)


def measure(python, catalog, scratch):
    times = json.loads(python("-c", QUERIES, catalog, data_folder()))
    dev = [data_folder() / "shs100k/dev", "--frame-rate", 2.153, "--catalog", scratch / "dev"]
    times["index dev"] = milliseconds(python, "-m", "coversieve_app", "index", *dev)
    shutil.rmtree(scratch / "dev")
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tracks", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    old, new = python_of(arguments.folder.resolve()), python_of(Path(__file__).parent.parent)
    old("-m", "benchmarks.big_catalog", "--tracks", arguments.tracks)
    released, runs = (SCRATCH / "old" / f"catalog-{arguments.tracks}").resolve(), []
    for _ in range(arguments.runs):
        with tempfile.TemporaryDirectory(dir=SCRATCH) as name:
            scratch, ours = Path(name), Path(name) / "upgraded"
            copying = milliseconds(subprocess.check_call, ["cp", "-r", released, ours])
            os.sync()
            upgrading = milliseconds(new, "-m", "coversieve_app", "upgrade", "--catalog", ours)
            theirs, own = measure(old, released, scratch), measure(new, ours, scratch)
        pairs = {name: (theirs[name], own[name]) for name in own}
        runs.append(pairs | {"`upgrade`, beside `cp -r`": (copying, upgrading)})
    rows = []
    for name in runs[0]:
        before, after = zip(*(run[name] for run in runs), strict=True)
        ratios = sorted(each / other for each, other in zip(after, before, strict=True))
        times = (f"{statistics.median(each):,.2f}" for each in (before, after))
        rows.append(
            [name, *times, f"{statistics.median(ratios):.2f} ({ratios[0]:.2f}-{ratios[-1]:.2f})"]
        )
    print(machine())
    print_table([f"ms, at {arguments.tracks:,} tracks", "release", "now", "ratio"], rows)


if __name__ == "__main__":
    main()
