"""Transcription against faster-whisper's defaults, on the same converted model and cores.

    python -m benchmarks.transcription FOLDER [--songs N] [--threads N] [--model NAME_OR_FOLDER]

FOLDER holds songs, such as covers80's. This needs `pip install faster-whisper`.
"""

import argparse
import random
import time
from pathlib import Path

from faster_whisper import WhisperModel
from threadpoolctl import threadpool_limits

from benchmarks.common import machine, print_table
from benchmarks.peer_chroma import audio_files
from coversieve.audio import transcription


def timed(transcribe, path):
    """Seconds on the clock, seconds of processor time, and the number of different words."""
    wall, processor = time.perf_counter(), time.process_time()
    words = set(transcribe(path).lower().split())
    return time.perf_counter() - wall, time.process_time() - processor, len(words)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--songs", type=int, default=6)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--model", default=transcription.DEFAULT_MODEL)
    arguments = parser.parse_args()

    folder = transcription.download(arguments.model)
    ours = transcription.load(arguments.model, threads=arguments.threads)
    peer = WhisperModel(str(folder), device="cpu", cpu_threads=arguments.threads)
    ways = {
        "coversieve": lambda path: ours.transcribe(path).text,
        "faster-whisper": lambda path: " ".join(s.text for s in peer.transcribe(str(path))[0]),
    }
    songs = random.Random(0).sample(audio_files(arguments.folder), arguments.songs)
    with threadpool_limits(arguments.threads):
        runs = [[timed(way, path) for way in ways.values()] for path in songs]

    print(f"{machine()}; {arguments.model}, {len(songs)} songs, threads: {arguments.threads}\n")
    rows = [
        [name, *(f"{sum(figure) / len(songs):.1f}" for figure in zip(*own, strict=True))]
        for name, own in zip(ways, zip(*runs, strict=True), strict=True)
    ]
    print_table(["mean of a song", "seconds", "processor seconds", "different words"], rows)
    overall = sum(peers[0] for _, peers in runs) / sum(own[0] for own, _ in runs)
    each = ", ".join(f"{peers[0] / own[0]:.1f}" for own, peers in runs)
    print(f"{overall:.1f} times as fast; song by song {each}.")


if __name__ == "__main__":
    main()
