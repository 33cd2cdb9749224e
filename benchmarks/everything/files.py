"""The features that need no catalog: reading, comparing and the study."""

import json
import shutil
from functools import partial

import h5py
import numpy as np

import coversieve
from benchmarks.audio import with_librosa
from benchmarks.everything import inputs
from benchmarks.everything.sheet import command, milliseconds
from benchmarks.matchers import essentia_qmax
from benchmarks.msd_indexing import read_fields
from benchmarks.peer_chroma import essentia_hpcp
from coversieve.track import FRAME_RATE
from tests.sounds import encode


def _as_stored(chroma, starts=None):
    """The rest of a reader's work, as a user would write it."""
    starts = np.arange(len(chroma)) / inputs.SOURCE_RATE if starts is None else starts
    assert np.isfinite(chroma).all()
    frames = np.add.reduceat(chroma, np.unique((starts * FRAME_RATE).astype(int), True)[1])
    return np.rint(255 * frames / frames.max(axis=1, keepdims=True).clip(1e-9)).astype(np.uint8)


def _plain_json(path):
    segments = json.loads(path.read_bytes())["segments"]
    return _as_stored(*(np.array([s[field] for s in segments]) for field in ("pitches", "start")))


def _plain_hdf5(path):
    with h5py.File(path) as file:
        return _as_stored(file["chroma"][:])


CHROMA_PEERS = {
    "song.npy": ("NumPy", lambda path: _as_stored(np.load(path))),
    "song.npz": ("NumPy", lambda path: _as_stored(np.load(path)["arr_0"])),
    "song.csv": ("NumPy", lambda path: _as_stored(np.loadtxt(path, delimiter=","))),
    "song.h5": ("h5py, NumPy", _plain_hdf5),
    "msd.h5": ("h5py, NumPy", lambda path: _as_stored(*read_fields(path)[1:])),
    "analysis.json": ("json, NumPy", _plain_json),
}
AUDIO_PEERS = {"librosa": with_librosa, "Essentia": essentia_hpcp}


def readers(sheet):
    """The command's time includes a prune of 1,000 tracks."""
    for name in (*CHROMA_PEERS, "song.wav", "song.flac", "song.mp3"):
        for length, seconds in inputs.LENGTHS.items():
            _reader(sheet, name, length, inputs.file(name, seconds))


def _reader(sheet, name, length, path):
    if name in CHROMA_PEERS:
        (peer, theirs), over_http = CHROMA_PEERS[name], None
    else:
        trial, body = inputs.file(name, 15), path.read_bytes()
        peer = min(AUDIO_PEERS, key=lambda p: milliseconds(lambda _: AUDIO_PEERS[p](trial)))
        theirs, over_http = AUDIO_PEERS[peer], lambda _: sheet.call("/v1/features", body)
    sheet.row(
        f"read {name}, {length}",
        lambda _: coversieve.read(path, frame_rate=inputs.SOURCE_RATE),
        lambda _: sheet.command("prune", path, "--frame-rate", inputs.SOURCE_RATE, "--json"),
        over_http,
        beside=(peer, lambda _: theirs(path)),
    )


def compare(sheet):
    for length, seconds in inputs.LENGTHS.items():
        _compare(sheet, length, seconds, "learned")
    for matcher in ("qmax", "dpla", "cross_correlation"):
        _compare(sheet, "4 min", 240, matcher)


def _compare(sheet, length, seconds, matcher):
    paths = [inputs.file("msd.h5", each) for each in (seconds, 240)]
    pair = inputs.track(seconds), sheet.catalog.track(sheet.id(0))
    body = {"query": {"features": pair[0].features()}, "track": {"track_id": sheet.id(0)}}
    body = json.dumps(body | {"matcher": matcher}).encode()
    sheet.row(
        f"compare by `{matcher}`, {length} with a song",
        lambda _: coversieve.compare(*pair, matcher=matcher),
        lambda _: command("compare", *paths, "--matcher", matcher),
        lambda _: sheet.call("/v1/compare", body),
        beside=(
            "Essentia Qmax",
            lambda _: essentia_qmax(*(t.chroma / np.float32(255) for t in pair)),
        ),
    )


def study(sheet):
    """All 38 systems, beside Essentia running one of them."""
    rate, seconds, paths = 16_000, 60, []
    for number, piece in enumerate(np.resize(inputs.samples(rate), (8, seconds * rate))):
        for stated_rate in (rate, 17_000):
            paths.append(sheet.scratch / "study" / str(number) / f"{stated_rate}.wav")
            paths[-1].parent.mkdir(parents=True, exist_ok=True)
            paths[-1].write_bytes(encode(piece, stated_rate))

    def ours(_):
        shutil.rmtree(sheet.scratch / "cache", ignore_errors=True)
        command(
            "study", sheet.scratch / "study", "--cache", sheet.scratch / "cache", "--microphones=0"
        )

    def theirs(_):
        chromas = [essentia_hpcp(path)[::10].copy() for path in paths]
        return [list(map(partial(essentia_qmax, query), chromas)) for query in chromas]

    sheet.row(f"study, {len(paths)} files", None, ours, beside=("Essentia, 1 of 38", theirs))
