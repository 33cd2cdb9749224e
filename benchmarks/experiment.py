"""The size of the 2013 paper's experiment, and the dev split's loss among a million tracks."""

from benchmarks.big_catalog import catalog_of, sizes_asked_for
from benchmarks.common import COVERSIEVE, SCRATCH, data_folder, machine, print_table, run_watched
from coversieve.evaluate import tables
from coversieve.evaluate.figures import Evaluation

LABELS = {"shs": "shs/shs_dataset_train.txt", "dev": "shs100k/dev.csv"}


def main():
    for tracks in sizes_asked_for(__doc__):
        for name, labels in LABELS.items():
            report = SCRATCH / f"report-{name}-{tracks}"
            flags = ["--catalog", catalog_of(tracks), "--labels", data_folder() / labels]
            seconds, peak = run_watched([*COVERSIEVE, "evaluate", *flags, "--report", report])
            evaluation = Evaluation.model_validate_json((report / "report.json").read_text())
            print(tables.notes(evaluation)[0], f"{seconds:.0f} s, {peak / 1e9:.1f} GB mapped.")
        # Only dev's labels are real covers of each other here.
        for table in tables.summary_tables(evaluation):
            print_table(table.header, table.rows)
        print(machine())


if __name__ == "__main__":
    main()
