"""`coversieve evaluate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from coversieve.options import DEFAULT_TRANSPOSE, MatchOptions, Transpose
from coversieve_app.cli import flags
from coversieve_app.cli.option_flags import Flags
from coversieve_app.cli.output import complain, inert, print_table
from coversieve_indexer import GRACE_SECONDS


def evaluate(
    catalog: flags.CatalogFolder,
    aligning: Annotated[MatchOptions, Flags("matcher", "shortlist")],
    labels: flags.LabelFiles = None,
    more_labels: flags.MoreLabelFiles = None,
    labels_from_folders: flags.LabelsFromFolders = False,
    report: Annotated[
        Path | None, Option(metavar="DIR", help="Write report.html and report.json here.")
    ] = None,
    calibrate: Annotated[
        bool, Option("--calibrate", help="Store the best settings in the catalog, for --max-loss.")
    ] = False,
    match: Annotated[
        bool, Option("--match", help="Also measure what `match` ranks and reports.")
    ] = False,
    transpose: Annotated[Transpose, Option(help="For chroma.")] = DEFAULT_TRANSPOSE,
    excerpt: Annotated[
        float | None,
        Option(min=1, max=3600, metavar="SECONDS", help="Query with random excerpts this long."),
    ] = None,
    grace: flags.Grace = GRACE_SECONDS,
    json: flags.Json = False,
) -> None:
    """Measure what each setting prunes, and how many covers it loses.

    \b
    coversieve evaluate --catalog mine --match
    coversieve evaluate --catalog msd --labels shs_dataset_train.txt --report report
    coversieve evaluate --catalog mine --labels-from-folders --calibrate
    """
    from coversieve.evaluate import tables
    from coversieve.evaluate.calibrate import calibrate as calibration_of
    from coversieve.evaluate.calibrate import check_independent
    from coversieve.evaluate.experiment import Experiment
    from coversieve.evaluate.matching import match_figures
    from coversieve.store.snapshot import Snapshot
    from coversieve_app.cli.progress import ProgressBar

    if calibrate and excerpt:
        raise typer.BadParameter("A calibration is for whole tracks; leave out --excerpt.")
    if aligning.model_fields_set and not match:
        raise typer.BadParameter("--matcher and --shortlist are for --match; add it.")
    snapshot = Snapshot.open(catalog)
    works = flags.labelled_works(
        snapshot, (labels or []) + (more_labels or []), labels_from_folders
    )
    if calibrate:
        check_independent(works)
    if report:
        report.mkdir(parents=True, exist_ok=True)
    with ProgressBar() as progress:
        experiment = Experiment(
            snapshot, works, progress, transpose=transpose, excerpt_seconds=excerpt
        )
        evaluation = experiment.evaluation()
        if match:
            figures = match_figures(experiment.trials, aligning, progress)
            evaluation = evaluation.model_copy(update={"matching": figures})
    as_json = evaluation.model_dump_json(exclude_none=True)
    if json:
        print(as_json)
    else:
        print(*map(inert, tables.notes(evaluation)), sep="\n")
        for table in tables.summary_tables(evaluation):
            print(f"\n{table.title}")
            print_table(table.header, table.rows)
    if report:
        from coversieve.evaluate.report import report as as_html

        (report / "report.json").write_text(as_json, encoding="utf-8")
        (report / "report.html").write_text(as_html(evaluation), encoding="utf-8")
        complain(f"Wrote {report / 'report.html'}.")
    if calibrate:
        from coversieve_indexer.write.maintain import store_calibration

        calibration = calibration_of(experiment)
        store_calibration(catalog, calibration, grace)
        complain(f"Calibrated on {calibration.queries:,} queries of {calibration.works:,} works.")
