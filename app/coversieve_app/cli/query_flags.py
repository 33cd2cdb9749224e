"""The flags that name a query and choose its candidates, for `prune` and `match`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from coversieve_app.cli.flags import given

Query = Annotated[
    str | None,
    Argument(metavar="QUERY", help="A track ID, or else a file. ./NAME always means a file."),
]
Queries = Annotated[
    Path | None,
    Option(metavar="FILE", help="Many queries, one a line. With --json, one result a line."),
]
QueryDuration = Annotated[
    float | None, Option(metavar="SECONDS", help="The duration of a query file.")
]
QueryTempo = Annotated[float | None, Option(metavar="BPM", help="The tempo of a query file.")]

Duration = Annotated[
    float | None, Option(metavar="PCT", help="Keep durations within this percentage.")
]
Tempo = Annotated[float | None, Option(metavar="BPM", help="Keep tempos this near.")]
Octaves = Annotated[bool, Option("--octaves", help="Also keep half and double the tempo.")]
Chroma = Annotated[
    float | None, Option(metavar="FRACTION", help="Keep this share, by bag of words.")
]
ChromaKeep = Annotated[int | None, Option(metavar="N", help="Keep this many, by bag of words.")]
Distance = Annotated[
    str | None, Option(metavar="NAME", help="For chroma: euclidean or bhattacharyya.")
]
Transpose = Annotated[str | None, Option(metavar="NAME", help="For chroma: oti or nearest.")]
Progression = Annotated[
    float | None, Option(metavar="FRACTION", help="Keep this share, by chord order.")
]
ProgressionKeep = Annotated[int | None, Option(metavar="N", help="Keep this many, by chord order.")]
MaxLoss = Annotated[
    float | None, Option(metavar="P", help="Prune most within this calibrated loss.")
]
Rule = Annotated[
    str | None,
    Option("--rule", metavar="RULE", help="union, majority, intersection, or k for at least k."),
]


def sieve_options(flags: Mapping[str, Any]) -> dict[str, Any]:
    """`rejectors`, `rule` and `max_loss`, from the parameters of a command with these flags."""
    from coversieve.options import PAPER_REJECTORS

    rejectors = {
        "duration": given(tolerance_percent=flags["duration"]),
        "tempo": given(tolerance_bpm=flags["tempo"], octaves=flags["octaves"] or None),
        "chroma": given(
            keep_fraction=flags["chroma"],
            keep=flags["chroma_keep"],
            distance=flags["distance"],
            transpose=flags["transpose"],
        ),
        "progression": given(keep_fraction=flags["progression"], keep=flags["progression_keep"]),
    }
    rule = flags["rule"]
    amounts = ("duration", "tempo", "chroma", "chroma_keep", "progression", "progression_keep")
    # A rule with no amounts means the paper's rejectors, which the other flags then adjust.
    implied = PAPER_REJECTORS.chosen() if rule and all(flags[a] is None for a in amounts) else {}
    return given(
        rejectors={name: each for name, each in rejectors.items() if each or name in implied}
        or None,
        rule=int(rule) if rule and rule.isdecimal() else rule,
        max_loss=flags["max_loss"],
    )
