"""`coversieve index` on Million Song Dataset files, beside one process that only reads them."""

import argparse
import shutil
import time

import h5py

from benchmarks.common import (
    COVERSIEVE,
    SCRATCH,
    data_folder,
    machine,
    print_table,
    require_disk,
    run_watched,
)


def song_files(count):
    """Copies of the real sample, each with an ID of its own, kept for later runs."""
    folder = SCRATCH / f"msd-{count}"
    originals = sorted((data_folder() / "msd").rglob("*.h5"))
    paths = [folder / f"{number % 97}" / f"TR{number:016}.h5" for number in range(count)]
    if not paths[-1].exists():
        require_disk(count * 300_000)
        for number, path in enumerate(paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(originals[number % len(originals)], path)
            with h5py.File(path, "r+") as file:
                song = file["analysis/songs"][:]
                song["track_id"] = path.stem
                file["analysis/songs"][:] = song
    return folder, paths


def read_fields(path):
    with h5py.File(path, "r") as file:
        song, names = file["analysis/songs"][0], file["metadata/songs"][0]
        facts = (
            song["track_id"],
            song["duration"],
            song["tempo"],
            names["title"],
            names["artist_name"],
        )
        return facts, file["analysis/segments_pitches"][:], file["analysis/segments_start"][:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=30_000)
    count = parser.parse_args().files
    folder, paths = song_files(count)
    for path in paths:
        path.read_bytes()  # both sides read from the page cache
    start = time.perf_counter()
    for path in paths:
        read_fields(path)
    reading = time.perf_counter() - start

    catalog, rows = (
        SCRATCH / "msd-catalog",
        [["h5py, reading only", f"{count / reading:,.0f}", "1x"]],
    )
    shutil.rmtree(catalog, ignore_errors=True)
    for work in ("index: start-up, codebook and commits included", "index again, nothing changed"):
        seconds, _ = run_watched([*COVERSIEVE, "index", folder, "--catalog", catalog])
        rows.append([work, f"{count / seconds:,.0f}", f"{reading / seconds:.2f}x"])
    shutil.rmtree(catalog)
    print(f"{count:,} files; {machine()}")
    print_table(["work", "files a second", "ratio"], rows)


if __name__ == "__main__":
    main()
