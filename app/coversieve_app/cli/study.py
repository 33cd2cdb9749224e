"""`coversieve study`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from coversieve.options import ReadOptions
from coversieve_app.cli import flags
from coversieve_app.cli.option_flags import Flags, as_usage
from coversieve_app.cli.output import FILES_LEFT_OUT, complain, inert, print_table


def _only(levels: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = Option(metavar="NAME", help=f"Only this one: {levels}.")
    return option


def study(
    folder: Annotated[
        Path, Argument(help="Audio or chroma; without --labels, a subfolder a work.")
    ],
    read: Annotated[
        ReadOptions,
        Flags("frame_rate", "first_pitch", "layout", "scale", "key", from_environment=True),
    ],
    labels: Annotated[
        Path | None,
        Option(metavar="FILE", help="A track_id,work_id table. IDs are paths below FOLDER."),
    ] = None,
    report: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write report.html, report.json and MIREX matrices here."),
    ] = None,
    front_end: Annotated[str | None, _only("cif, hpcp, pcp, coversieve or given")] = None,
    averaging: Annotated[str | None, _only("beats or frames")] = None,
    normalisation: Annotated[str | None, _only("none, unit or max")] = None,
    matcher: Annotated[str | None, _only("cross_correlation, dpla, qmax or learned")] = None,
    microphones: Annotated[
        int, Option(min=0, metavar="N", help="Performances to put through two microphones.")
    ] = 40,
    cache: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            envvar="COVERSIEVE_STUDY_CACHE",
            help="Keep work here. [default: cache in the report, else ~/.cache/coversieve-study]",
        ),
    ] = None,
    jobs: flags.Jobs = None,
    json: flags.Json = False,
) -> None:
    """Compare front ends, averaging, normalisation and matchers. A stopped run resumes.

    \b
    coversieve study covers32k --report study
    coversieve study covers32k --front-end cif --averaging frames --matcher dpla
    coversieve study hpcp --frame-rate 21.5 --first-pitch A
    """
    from coversieve.evaluate.labels import read_labels
    from coversieve_app.cli.progress import ProgressBar
    from coversieve_indexer.workers.local import Workers
    from coversieve_study import tables
    from coversieve_study.collection import holds_audio
    from coversieve_study.run import run_study
    from coversieve_study.systems import CHROMA_SYSTEMS, GIVEN, SYSTEMS, choose

    cache = cache or (report / "cache" if report else Path.home() / ".cache" / "coversieve-study")
    of_audio = front_end != GIVEN and holds_audio(folder, cache)
    with as_usage():
        systems = choose(
            SYSTEMS if of_audio else CHROMA_SYSTEMS,
            front_end=front_end,
            averaging=averaging,
            normalisation=normalisation,
            matcher=matcher,
        )
    with ProgressBar() as progress, Workers(jobs) as workers:
        outcome = run_study(
            folder,
            read_labels([labels]) if labels else None,
            systems,
            cache_folder=cache,
            performances=microphones,
            workers=workers,
            progress=progress,
            read=read,
        )
    if json:
        print(outcome.study.model_dump_json())
    else:
        print(*map(inert, tables.notes(outcome.study)), sep="\n")
        for table in tables.tables(outcome.study):
            print(f"\n{table.title}")
            print_table(table.header, table.rows)
    if report:
        from coversieve_study.report import write_report

        write_report(outcome, report)
        complain(f"Wrote {report / 'report.html'}.")
    if outcome.study.problems:
        raise typer.Exit(FILES_LEFT_OUT)
