"""The study on chroma files."""

import numpy as np
import pytest

from coversieve import compare
from coversieve.formats.mirex import read_mirex
from tests.support import as_track, random_chroma, run_json, save


def test_the_parts_that_need_no_sound_run_on_chroma_files(tmp_path):
    folder, tracks = tmp_path / "chroma", {}
    for work in range(3):
        chroma = random_chroma(work, 30).repeat(4, axis=0)
        tracks |= {f"{work}/a": chroma, f"{work}/b": np.roll(chroma[8:], 2, axis=1)}
    for name, chroma in tracks.items():
        save(folder / f"{name}.npy", chroma)
    (folder / "README").write_text("Not a song.")
    (folder / "broken.npy").write_text("Not an array.")
    asked = ("study", folder, "--frame-rate", 2.153, "--report", tmp_path / "out", "--jobs", 1)
    study = run_json(*asked, status=3)
    assert (study["tracks"], len(study["problems"]), study["microphones"]) == (6, 1, [])
    assert [each["mean_average_precision"]["value"] for each in study["systems"]] == [1] * 6
    assert [each["component"] for each in study["effects"]] == ["normalisation", "matcher"]
    queries, _, distances = read_mirex(tmp_path / "out/mirex/given-frames-max-learned.txt")
    assert queries == [f"./{name}" for name in tracks]
    expected = compare(as_track(tracks["0/a"]), as_track(tracks["1/b"])).score
    assert -np.log(distances[0, 3]) == pytest.approx(expected, abs=0.01)
