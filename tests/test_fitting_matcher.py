"""The commands that make the matcher's weights and odds."""

import numpy as np
import pytest

from coversieve import from_chroma
from coversieve.models.embedding import DEPTH
from coversieve.models.equaliser import equalised
from coversieve.models.fingerprint import Fitting, fingerprint
from coversieve.models.model import Model
from coversieve.search import evidence
from coversieve.search.shortlist import measure, prepare
from coversieve_app.demo_songs import FRAME_RATE, compose, perform
from coversieve_indexer import fit_odds
from coversieve_indexer.training.train_split import train_chroma, train_labels
from tests.test_learned_matcher import COSTS, WEIGHTS, features_of, plain_score, plain_z_scores


@pytest.fixture(scope="module")
def works():
    chance = np.random.default_rng(0)
    return [
        [from_chroma(perform(song, chance)[0], frame_rate=FRAME_RATE).chroma for _ in range(2)]
        for song in [compose(chance) for _ in range(32)]
    ]


def test_fitted_odds_report_covers_and_few_strangers(works, monkeypatch):
    monkeypatch.setattr(fit_odds, "SHORTLIST", 20)
    monkeypatch.setattr(fit_odds, "CLIPS", 1)
    trials = list(fit_odds.trials(works[16:], works[:16], np.random.default_rng(0)))
    measured = [measure(t.query, prepare(t.shortlist, "learned", Model.bundled())) for t in trials]
    odds, reported, is_version = fit_odds.fit(trials, measured), [], []
    assert [fit.frames for fit in odds.fits] == [*fit_odds.CLIP_FRAMES, fit_odds.SONG_FRAMES]
    for trial, each in zip(trials[::4], measured[::4], strict=True):
        scores = evidence.scores(each, odds)
        reported += list(
            scores + odds.at(each.query_frames).catalog_prior(scores, trial.others) > 0
        )
        is_version += list(trial.is_version)
    assert np.count_nonzero(np.not_equal(reported, is_version)) <= 2 < sum(is_version)


def test_training_scores_what_the_kernels_score_and_is_seeded(works):
    torch = pytest.importorskip("torch")
    from coversieve_indexer.training import matcher, matcher_batches

    network = matcher.Network()
    network.load_state_dict({name: torch.tensor(WEIGHTS[name]) for name in network.state_dict()})
    crops = np.array([np.resize(work[side], (320, 12)) for side in (0, 1) for work in works[:4]])
    features, running = network(torch.tensor(crops) / 255), list(map(features_of, crops))
    np.testing.assert_allclose(features.detach(), np.array(running)[..., :DEPTH], atol=0.02)
    levelled = 255 * matcher_batches.Equaliser()(torch.tensor(crops) / 255)
    np.testing.assert_allclose(levelled, [*map(equalised, crops)], atol=3)

    pairs = torch.tensor([[0, 1, 2, 3, 0, 2], [0, 1, 2, 3, 1, 0]])
    scores = matcher.Pairs(features[:4], features[4:], torch.tensor(COSTS)).rescored(pairs)
    for (query, other), score in zip(pairs.T.tolist(), scores.tolist(), strict=True):
        z = plain_z_scores(running[query][:, :DEPTH], running[4 + other][:, :DEPTH], 0)
        assert score == pytest.approx(plain_score(z, COSTS), rel=0.05)

    first, again = (matcher.fit_matcher(works, Model.bundled().descriptor, 2, 0) for _ in range(2))
    assert first.keys() == WEIGHTS.keys()
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not np.allclose(first["costs"], matcher.FIRST_COSTS, atol=1e-4)


def test_the_bundle_records_what_each_part_saw(data):
    model, labels = Model.bundled(), train_labels(data)
    held_out = set(model.descriptor.arrays()["held_out_works"].tolist())
    every = {track: fingerprint(train_chroma(data, track)) for track in labels}
    trained = [each for track, each in every.items() if labels[track] not in held_out]
    assert model.fittings.keys() == {"codebook", "descriptor", "matcher", "scores", "words"}
    for part, seen in (("descriptor", trained), ("matcher", trained), ("scores", every.values())):
        assert model.fittings[part] == Fitting.on(seen, **model.fittings[part].settings), part
