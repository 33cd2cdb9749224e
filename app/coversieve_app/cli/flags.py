"""The flags that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from coversieve.errors import InputError

if TYPE_CHECKING:
    from coversieve.evaluate.labels import Works
    from coversieve.options import ReadOptions
    from coversieve.store.snapshot import Snapshot

CatalogFolder = Annotated[
    Path, Option("--catalog", metavar="DIR", envvar="COVERSIEVE_CATALOG", help="The catalog.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Jobs = Annotated[
    int | None,
    Option(
        min=1, metavar="N", envvar="COVERSIEVE_JOBS", help="Processes to use. [default: all cores]"
    ),
]
Grace = Annotated[
    float,
    Option(
        min=0,
        max=1e9,
        metavar="SECONDS",
        envvar="COVERSIEVE_GRACE",
        help="How long the files of earlier versions stay, for readers.",
    ),
]
Host = Annotated[str, Option(envvar="COVERSIEVE_HOST", help="The address to listen on.")]
Port = Annotated[
    int, Option(min=0, max=65535, envvar="COVERSIEVE_PORT", help="0 picks a free one.")
]

Matcher = Annotated[
    str | None,
    Option(metavar="NAME", help="learned (the default), dpla, qmax or cross_correlation."),
]
Shortlist = Annotated[
    int | None, Option(metavar="N", help="Align this many candidates. [default: 200]")
]

LabelFiles = Annotated[
    list[Path] | None,
    Option(
        "--labels",
        metavar="FILE...",
        help="A track_id,work_id table, a SecondHandSongs list or Da-TACOS metadata.",
    ),
]
# An option takes one value, so the files that follow the first arrive as arguments.
MoreLabelFiles = Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="FILE")]
LabelsFromFolders = Annotated[
    bool, Option("--labels-from-folders", help="The files in one folder are one work.")
]

FrameRate = Annotated[
    float | None,
    Option(metavar="HZ", envvar="COVERSIEVE_FRAME_RATE", help="Frames a second of bare arrays."),
]
FirstPitch = Annotated[
    str | None,
    Option(
        metavar="NOTE",
        envvar="COVERSIEVE_FIRST_PITCH",
        help="The first bin of bare arrays. [default: C]",
    ),
]
Kind = Annotated[
    str | None,
    Option(
        "--kind",
        metavar="KIND",
        envvar="COVERSIEVE_KIND",
        help="The chroma of bare arrays: hpcp, cens, crema, echo_nest or coversieve.",
    ),
]
Key = Annotated[
    str | None,
    Option(
        metavar="NAME", envvar="COVERSIEVE_KEY", help="Which array of a .npz or .h5 file to read."
    ),
]


def given(**flags: Any) -> dict[str, Any]:
    """The flags that were set. The option models know the defaults of the rest."""
    return {name: value for name, value in flags.items() if value is not None}


@contextmanager
def as_usage() -> Iterator[None]:
    """Faulty options are wrong usage, not a failure."""
    try:
        yield
    except InputError as error:
        raise typer.BadParameter(str(error)) from None


def read_options(
    frame_rate: float | None, first_pitch: str | None, kind: str | None, key: str | None
) -> "ReadOptions":
    from coversieve.options import ReadOptions, checked

    fields = given(frame_rate=frame_rate, first_pitch=first_pitch, kind=kind, key=key)
    with as_usage():
        return checked(ReadOptions, fields)


def labelled_works(snapshot: "Snapshot", files: list[Path], from_folders: bool) -> "Works":
    from coversieve.evaluate.labels import Works, labels_from_folders, read_labels

    if bool(files) == from_folders:
        raise typer.BadParameter("Give either --labels FILE or --labels-from-folders.")
    return Works.of(snapshot, read_labels(files) if files else labels_from_folders(snapshot))
