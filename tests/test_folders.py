"""Many queries on the command line, their spreadsheet, and the wording of verdicts."""

import csv
import io
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from coversieve import Catalog
from coversieve.track import FRAME_RATE
from coversieve_app.cli.match_text import show_comparison, show_matches
from coversieve_app.demo_songs import compose, perform
from tests.support import (
    COVERSIEVE,
    ENVIRONMENT,
    as_track,
    index,
    random_chroma,
    run,
    run_json,
    save,
)

ORIGINAL, COVER = "amber-avenue/original", "amber-avenue/cover-1"


def stored(energies):
    return np.rint(255 * energies / energies.max(axis=1, keepdims=True)).astype(np.uint8)


def another_cover():
    """Of the first generated song, and in no catalog."""
    return stored(perform(compose(np.random.default_rng(0)), np.random.default_rng(1))[0])


def faint_cover(catalog):
    """Under just so much noise that it is only worth a listen."""
    chroma, (low, high) = another_cover(), (0, 1)
    noise = np.repeat(random_chroma(3, len(chroma)), 4, axis=0)[: len(chroma)]
    for _ in range(20):
        share = (low + high) / 2
        mixed = stored((1 - share) * chroma + share * noise)
        verdict = catalog.match(as_track(mixed)).matches[0].verdict
        if verdict == "possible":
            return mixed
        low, high = (low, share) if verdict == "other" else (share, high)
    pytest.fail("no mixture is a possible cover")


@pytest.fixture(scope="module")
def folder(song_folder, tmp_path_factory):
    home = tmp_path_factory.mktemp("repertoire")
    rows = [f"{name},=Motörhead,-3,Acme" for name in (ORIGINAL, COVER)]
    (home / "rights.csv").write_text("\n".join(["id,artist,error,publisher", *rows]))
    index(shutil.copytree(song_folder, home / "catalog"), metadata=home / "rights.csv")
    return home / "catalog"


def test_a_folder_becomes_a_spreadsheet(folder, tmp_path):
    catalog, uploads = Catalog.open(folder), tmp_path / "=up"
    files = {
        "a copy.npz": np.roll(catalog.track(ORIGINAL).chroma, 3, axis=1),
        "b/cöver.npz": another_cover(),
        "c.npz": np.repeat(random_chroma(3), 4, axis=0),
        "d.npz": faint_cover(catalog),
    }
    for name, chroma in (files | {"._c.npz": 1, "#recycle/e.npz": 2}).items():
        save(uploads / name, chroma, frame_rate=FRAME_RATE)
    for name in ("README", "cover.jpg", os.fsdecode(b"e\xff.mp3")):
        (uploads / name).write_text("No music.")
    (uploads / "f").symlink_to(tmp_path / "unplugged")
    with (uploads / "out.csv").open("w") as out:
        command = [*COVERSIEVE, "match", "=up", COVER, "nope", "--catalog", folder, "--csv"]
        env = ENVIRONMENT | {"PYTHONIOENCODING": "ascii"}
        assert subprocess.run(command, stdout=out, cwd=tmp_path, env=env).returncode == 3
    text = (uploads / "out.csv").read_text("utf-8")
    assert text.startswith("\ufeffquery,verdict,")
    rows = list(csv.DictReader(io.StringIO(text[1:])))
    names = [f"'=up/{name}" for name in (*files, "e\\xff.mp3", "f")]
    assert [row["query"] for row in rows] == [*names, COVER, "nope"]
    for row, name in zip(rows, files, strict=False):
        work = catalog.match(uploads / name, group_by="work").works[0]
        assert (row["verdict"], row["work_id"]) == (work.verdict, work.work_id)
        assert row["track_id"] == work.tracks[0]
        assert float(row["probability"]) == pytest.approx(work.probability, abs=1e-4)
    copy, cover, stranger, _, broken, unlisted, by_id, unknown = rows
    assert [row["verdict"] for row in (copy, cover, stranger, by_id, broken)] == [
        *("copy", "cover", "other", "cover", "error")
    ]
    expected = {"track_id": ORIGINAL, "artist": "'=Motörhead", "key_shift": "-3", "error": ""}
    expected |= {"fields.error": "'-3", "query_start": "0:00:00", "version_verdict": "cover"}
    assert expected.items() <= copy.items()
    assert copy["version_track_id"].startswith("amber-avenue/cover")
    assert (cover["version_track_id"], by_id["query_title"]) == ("", "Amber Avenue")
    assert broken["error"].startswith("The file is not audio")
    assert "leads nowhere" in unlisted["error"]
    assert "no track with the ID" in unknown["error"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--where", "publsher=Acme"], "The fields are"),
        (["--where", "publisher=Nobody"], "No track passes"),
        (["--max-loss", 0.1], "needs a calibration"),
    ],
)
def test_a_mistake_that_fails_every_query_is_one_error(folder, songs, flags, cause):
    done = run("match", songs, "--catalog", folder, "--csv", *flags, status=1)
    assert (done.stdout, done.stderr.count(cause)) == ("", 1)


def test_a_name_may_be_a_folder_a_file_and_a_track(folder, tmp_path):
    there = {"cwd": tmp_path, "env": {"COVERSIEVE_CATALOG": str(folder)}}
    (tmp_path / ORIGINAL).mkdir(parents=True)
    assert "query" not in run_json("prune", ORIGINAL, **there)
    assert "holds no file" in run("prune", f"./{ORIGINAL}", status=1, **there).stderr
    save(tmp_path / ORIGINAL / "a.npz", 1, frame_rate=2)
    names = [ORIGINAL, f"./{ORIGINAL}", f"id:{ORIGINAL}"]
    lines = run("prune", *names, "--json", status=3, **there).stdout.splitlines()
    both, inside, track = map(json.loads, lines)
    assert f"Give ./{ORIGINAL} for the folder, or id:" in both["error"]
    assert (inside["query"], track["ids"][0][:13]) == (f"./{ORIGINAL}/a.npz", "amber-avenue/")


def test_compare_takes_ids_and_two_files_need_no_catalog(folder, songs):
    files = [songs / f"{name}.npz" for name in (ORIGINAL, COVER)]
    expected = Catalog.open(folder).compare(files[0], COVER)
    found = run_json("compare", files[0], COVER, env={"COVERSIEVE_CATALOG": str(folder)})
    assert found == expected.model_dump(mode="json", exclude_none=True)
    assert run_json("compare", *files, env={"COVERSIEVE_CATALOG": "unplugged"})["is_cover"]
    assert "add --catalog" in run("compare", ORIGINAL, COVER, status=1).stderr


@pytest.mark.parametrize("group_by", [None, "work"])
def test_text_has_a_heading_for_each_verdict(folder, capsys, group_by):
    catalog = Catalog.open(folder)

    def shown(query, **options):
        result = catalog.match(query, group_by=group_by, **options)
        show_matches(result)
        return result, *capsys.readouterr()

    clip = as_track(faint_cover(catalog))
    result, text, _ = shown(clip)
    assert "No cover" not in text
    errors = result.grounds.errors
    assert f"at least 50%, and a possible one {100 * result.grounds.possible:g}%." in text
    quoted = re.search(r"Measured on ([\d,]+) .*: (.*)% wrongly .* (.*)% ", text)
    assert int(quoted[1].replace(",", "")) == errors.trials > 2000
    rates = [100 * errors.false_covers, 100 * errors.false_possibles]
    assert list(map(float, quoted.groups()[1:])) == pytest.approx(rates, rel=0.05)
    assert rates[0] <= 1 < rates[1] <= 10
    if not group_by:
        assert text.startswith("Possible covers")
        show_comparison(result.matches[0], result.grounds)
        assert capsys.readouterr().out.startswith("Possibly versions")
    _, text, notes = shown(ORIGINAL, where={"publisher": "Acme"})
    heading, _, row = text.splitlines()[:3]
    assert heading.startswith("Works that this is a version of" if group_by else "Covers")
    assert {COVER, "amber-avenue"} <= set(row.split())
    assert "the 2 tracks that pass the filter" in notes
    assert shown(ORIGINAL, where={"publisher": "Nobody"})[1].startswith("No track passes")
