"""How an evaluation is presented, and the curves that a calibration keeps for the page."""

import re
from collections import defaultdict

import numpy as np
import pytest

from coversieve.evaluate import experiment as experiments
from coversieve.evaluate.calibrate import calibrate
from coversieve.evaluate.labels import Works
from coversieve.evaluate.report import report
from coversieve.progress import Progress
from tests.support import all_ids


@pytest.fixture(scope="module")
def experiment(song_catalog):
    snapshot = song_catalog.snapshot
    return experiments.Experiment(snapshot, Works.by_work_id(snapshot), Progress())


@pytest.fixture(scope="module")
def evaluation(experiment):
    """By a clock on which a query takes 1 ms, and the first of each set of rejectors 1 s more."""
    seen, now = set(), [0.0]

    class ColdPruner(experiments.Pruner):
        def result(self):
            team = tuple(self._rejectors)
            now[0] += 0.001 + (team not in seen)
            seen.add(team)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(experiments, "Pruner", ColdPruner)
        patch.setattr(experiments.time, "perf_counter", lambda: now[0])
        return experiment.evaluation()


def test_no_time_is_that_of_a_warm_up(evaluation):
    times = [point.milliseconds for curve in evaluation.curves for point in curve.points]
    assert times == pytest.approx([1] * len(times))


def test_settings_have_units_and_each_curve_one_colour_of_its_own(evaluation):
    page = report(evaluation)
    for setting in ("tempo ±0 bpm", "duration ±20%", "chroma keep 1% euclidean oti"):
        assert f"<td>{setting}</td>" in page
    colours, names = defaultdict(set), [curve.name for curve in evaluation.curves]
    for legend in re.findall(r'<g id="legend_1">.*?</svg>', page, re.DOTALL):
        for entry in legend.split('<g id="line2d_')[1:]:
            colours[re.search(">([^<>]+)</text>", entry)[1]] |= {
                *re.findall(r"stroke: (#\w+)", entry)
            }
    assert all(len(colours[name]) == 1 for name in names)
    assert len(set().union(*(colours[name] for name in names))) == len(names)


def test_a_rejector_alone_loses_what_its_calibration_says(experiment, song_catalog):
    (setting,) = (
        each
        for each in calibrate(experiment).alone
        if each.rejectors.tempo and each.rejectors.tempo.tolerance_bpm == 5
    )
    lost = []
    for track_id in all_ids(song_catalog):
        kept = song_catalog.prune(track_id, rejectors=setting.rejectors).ids
        lost.append(not any(each.split("/")[0] == track_id.split("/")[0] for each in kept))
    assert 0 < setting.loss == pytest.approx(np.mean(lost))
