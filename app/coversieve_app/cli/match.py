"""`coversieve match` and `coversieve compare`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from coversieve_app.cli import flags, query_flags
from coversieve_app.cli.flags import given
from coversieve_app.cli.output import clock, complain, inert, print_table
from coversieve_app.cli.queries import answer_queries

if TYPE_CHECKING:
    from coversieve import Match, MatchResult

Explain = Annotated[bool, Option("--explain", help="Add the alignment's path.")]


def match(
    context: Context,
    catalog: flags.CatalogFolder,
    query: query_flags.Query = None,
    queries: query_flags.Queries = None,
    top: Annotated[int | None, Option(metavar="N", help="Give the best N. [default: 10]")] = None,
    matcher: flags.Matcher = None,
    shortlist: flags.Shortlist = None,
    explain: Explain = False,
    duration: query_flags.Duration = None,
    tempo: query_flags.Tempo = None,
    octaves: query_flags.Octaves = False,
    chroma: query_flags.Chroma = None,
    chroma_keep: query_flags.ChromaKeep = None,
    distance: query_flags.Distance = None,
    transpose: query_flags.Transpose = None,
    progression: query_flags.Progression = None,
    progression_keep: query_flags.ProgressionKeep = None,
    max_loss: query_flags.MaxLoss = None,
    rule: query_flags.Rule = None,
    query_duration: query_flags.QueryDuration = None,
    query_tempo: query_flags.QueryTempo = None,
    frame_rate: flags.FrameRate = None,
    first_pitch: flags.FirstPitch = None,
    kind: flags.Kind = None,
    key: flags.Key = None,
    json: flags.Json = False,
) -> None:
    """Find the versions of a song in a catalog.

    The rejectors' flags choose the candidates to align, as they do for prune.

    \b
    coversieve match song.mp3 --catalog mine
    coversieve match TRAAAAW128F429D538 --catalog msd --top 20 --matcher qmax
    """
    from coversieve import Catalog
    from coversieve.options import MatchOptions, checked

    aligning = given(top=top, matcher=matcher, shortlist=shortlist, explain=explain)
    options = query_flags.sieve_options(context.params) | aligning
    with flags.as_usage():
        checked(MatchOptions, options)
    answer_queries(
        context.params, partial(Catalog.match, **options), lambda result, _: show_matches(result)
    )


def compare(
    query: Annotated[Path, Argument(metavar="FILE")],
    track: Annotated[Path, Argument(metavar="FILE")],
    matcher: flags.Matcher = None,
    explain: Explain = False,
    frame_rate: flags.FrameRate = None,
    first_pitch: flags.FirstPitch = None,
    kind: flags.Kind = None,
    key: flags.Key = None,
    json: flags.Json = False,
) -> None:
    """Say whether two files are versions of one song, and where they correspond.

    \b
    coversieve compare original.flac cover.mp3
    """
    import coversieve
    from coversieve.formats import read_track
    from coversieve.options import CompareOptions, checked

    options = given(matcher=matcher, explain=explain)
    with flags.as_usage():
        checked(CompareOptions, options)
    read = flags.read_options(frame_rate, first_pitch, kind, key)
    found = coversieve.compare(read_track(query, read), read_track(track, read), **options)
    if json:
        print(found.model_dump_json(exclude_none=True))
        return
    if found.same_recording:
        print("The same recording.")
    else:
        print("Versions of one song." if found.is_cover else "No cover was found.")
    _print_matches([found])


def show_matches(result: "MatchResult") -> None:
    copies = [each for each in result.matches if each.same_recording]
    covers = [each for each in result.matches if each.is_cover and not each.same_recording]
    others = [each for each in result.matches if not each.is_cover]
    groups = {
        "Copies of this recording:": copies,
        "Other versions:" if copies else "Covers:": covers,
        "Probably other songs:": others,
    }
    if not covers:
        print("No cover was found" + (", only copies.\n" if copies else ".\n"))
    for heading, matches in groups.items():
        if matches:
            print(heading)
            _print_matches(matches)
            print()
    complain(f"Aligned {result.aligned:,} of {result.catalog_size:,} tracks by {result.matcher}.")


def _print_matches(matches: "list[Match]") -> None:
    print_table(
        ("id", "probability", "shift", "in query", "in track", "title", "artist", "via"),
        (
            (
                each.id,
                _percent(each.probability),
                f"{(each.transposition + 5) % 12 - 5:+d}" if each.transposition else "0",
                _passage(each.query_span),
                _passage(each.track_span),
                each.title,
                each.artist,
                each.via or "",
            )
            for each in matches
        ),
    )
    for each in matches:
        if each.path:
            landmarks = [*each.path[: -1 : -(-len(each.path) // 8)], each.path[-1]]
            pairs = (f"{clock(here)}={clock(there)}" for here, there in landmarks)
            print(inert(f"Path {each.id}".strip() + ":"), *pairs)


def _percent(probability: float) -> str:
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def _passage(span: tuple[float, float]) -> str:
    return f"{clock(span[0])}-{clock(span[1])}" if span[1] else ""
