"""`coversieve prune`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from coversieve_app.cli import flags, query_flags
from coversieve_app.cli.flags import given
from coversieve_app.cli.output import clock, complain, print_table
from coversieve_app.cli.queries import answer_queries

if TYPE_CHECKING:
    from coversieve import Catalog, PruneResult


def prune(
    context: Context,
    catalog: flags.CatalogFolder,
    query: query_flags.Query = None,
    queries: query_flags.Queries = None,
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
    answer_queries(context.params, partial(Catalog.prune, **options), show_candidates)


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
