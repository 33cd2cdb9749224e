"""Chroma arrays saved by NumPy: .npy and .npz."""

from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile

from coversieve.errors import InputError
from coversieve.features.frames import check_shape
from coversieve.formats.bare import bare_track, pick_array
from coversieve.options import ReadOptions
from coversieve.track import Track


def read(path: Path, options: ReadOptions) -> list[Track]:
    with path.open("rb") as file:
        if path.suffix.lower() == ".npz":
            with NpzFile(file) as archive:
                return [_from_archive(archive, options)]
        shape, numeric = _header(file)
        if not numeric:
            raise InputError("The array does not hold plain numbers; save it as floats.")
        check_shape(shape)
        file.seek(0)
        return [bare_track(npy.read_array(file), options)]


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool]:
    """An array's shape and whether it holds numbers, without loading it."""
    old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    return shape, dtype.kind in "buif"


def _from_archive(archive: NpzFile, options: ReadOptions) -> Track:
    assert archive.zip is not None
    shapes = {}
    for member in archive.zip.namelist():
        if member.endswith(".npy"):
            with archive.zip.open(member) as file:
                shape, numeric = _header(file)
            if numeric:
                shapes[member.removesuffix(".npy")] = shape
    name = pick_array(shapes, options.key)
    stated = {
        field: float(np.ravel(archive[field])[0])
        for field in ("frame_rate", "duration", "tempo")
        if shapes.get(field) in ((), (1,))
    }
    tempo = stated.pop("tempo", None)
    per_frame = [(length,) for length in shapes[name]]
    times = next(
        (archive[key] for key in ("frame_times", "times") if shapes.get(key) in per_frame), None
    )
    track = bare_track(archive[name], options.model_copy(update=stated), times)
    return replace(track, tempo=tempo or None)
