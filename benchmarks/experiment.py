"""An experiment the size of the 2013 paper's: the SecondHandSongs train list as queries."""

import os

from benchmarks.big_catalog import catalog_of, sizes_asked_for
from benchmarks.common import COVERSIEVE, SCRATCH, data_folder, machine, run_watched
from coversieve.evaluate import tables
from coversieve.evaluate.figures import Evaluation


def main():
    labels = data_folder() / "shs" / "shs_dataset_train.txt"
    for tracks in sizes_asked_for(__doc__):
        report = SCRATCH / f"report-{tracks}"
        flags = ["--catalog", catalog_of(tracks), "--labels", labels, "--report", report]
        before = sum(os.times()[2:4])
        seconds, _ = run_watched([*COVERSIEVE, "evaluate", *flags])
        evaluation = Evaluation.model_validate_json((report / "report.json").read_text())
        print(tables.notes(evaluation)[0], f"{seconds:.0f} s; {machine()}")
        print(f"Processor time: {sum(os.times()[2:4]) - before:.0f} s.")


if __name__ == "__main__":
    main()
