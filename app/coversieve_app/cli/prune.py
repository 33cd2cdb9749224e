"""`coversieve prune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from coversieve_app.cli import flags, query_flags
from coversieve_app.cli.flags import given
from coversieve_app.cli.output import clock, complain, print_table

if TYPE_CHECKING:
    from coversieve import Catalog, PruneResult, Track
    from coversieve.options import ReadOptions


def prune(
    context: Context,
    query: query_flags.Query,
    catalog: flags.CatalogFolder,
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
    limit: Annotated[int | None, Option(metavar="N", help="Give only the best N.")] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add scores, and each rejector's count and time.")
    ] = False,
    query_duration: query_flags.QueryDuration = None,
    query_tempo: query_flags.QueryTempo = None,
    frame_rate: flags.FrameRate = None,
    first_pitch: flags.FirstPitch = None,
    kind: flags.Kind = None,
    key: flags.Key = None,
    json: flags.Json = False,
) -> None:
    """List the tracks that may be versions of a query, best first.

    \b
    coversieve prune TRAAAAW128F429D538 --catalog msd --limit 20
    coversieve prune song.h5 --catalog msd --duration 20 --tempo 10 --chroma 0.01 --rule majority
    """
    from coversieve import Catalog
    from coversieve.options import PruneOptions, checked

    options = query_flags.sieve_options(context.params) | given(limit=limit, explain=explain)
    with flags.as_usage():
        checked(PruneOptions, options)
    read = flags.read_options(frame_rate, first_pitch, kind, key)
    opened = Catalog.open(catalog)
    stated = given(duration=query_duration, tempo=query_tempo)
    result = opened.prune(resolve_query(query, opened, read, stated), **options)
    if json:
        print(result.model_dump_json(exclude_none=True))
    else:
        show_candidates(result, opened)


def resolve_query(
    query: str, catalog: "Catalog", options: "ReadOptions", stated: dict[str, float]
) -> "str | Track":
    """A known ID as it is; anything else that names a file, as that file's track."""
    from dataclasses import replace

    from coversieve.errors import InputError, UnknownTrackError
    from coversieve.formats import read_track

    if query in catalog:
        if stated:
            raise InputError("A track ID has its stored duration and tempo; give these for a file.")
        return query
    if not Path(query).exists():
        raise UnknownTrackError(
            f"{query!r} is neither a track ID in the catalog nor a file. "
            "`coversieve tracks WORDS` searches the catalog."
        )
    timed = options.model_copy(update=given(duration=stated.get("duration")))
    return replace(read_track(Path(query), timed), **stated)  # type: ignore[arg-type]


def show_candidates(result: "PruneResult", catalog: "Catalog") -> None:
    tracks = map(catalog.snapshot.track, catalog.snapshot.rows_of(result.ids).tolist())
    scores = result.scores or [None] * len(result.ids)
    print_table(
        ("#", "id", "shift", "score", "length", "title", "artist"),
        (
            (
                rank,
                t.id,
                shift,
                "" if score is None else f"{score:.4g}",
                clock(t.duration),
                t.title,
                t.artist,
            )
            for rank, (t, shift, score) in enumerate(
                zip(tracks, result.transpositions, scores, strict=True), 1
            )
        ),
    )
    for name, report in (result.explanation or {}).items():
        complain(f"{name} kept {report.count:,} in {report.milliseconds:.1f} ms.")
    if basis := result.calibration:
        complain(
            f"This setting lost {basis.loss:.1%} (at most {basis.loss_upper_bound:.1%}) of "
            f"{basis.queries:,} queries with {basis.mean_versions:.1f} other versions on average, "
            f"among {basis.catalog_size:,} tracks."
        )
    names = list(result.rejectors.chosen())
    setting = names[0] if len(names) == 1 else f"rule {result.rule} over {', '.join(names)}"
    complain(
        f"Kept {result.count:,} of {result.catalog_size:,} tracks ({result.pruning:.2%} pruned) "
        f"by {setting}"
        + (f"; the best {len(result.ids):,} are shown." if result.truncated else ".")
    )
