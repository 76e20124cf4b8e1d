"""Pooling hospitals, applying a run to a new one, and fine-tuning."""

import numpy as np
import pytest

import ehr_nb
from ehr_nb.cohort.examples import toy_cohort

QUICK = dict(preset="small", epochs=2, baseline=False, device="cpu", quiet=True)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("hospitals")


@pytest.fixture(scope="module")
def toy(home):
    return toy_cohort(home / "toy", stays=200)


@pytest.fixture(scope="module")
def eicu(home):
    return ehr_nb.prepare(ehr_nb.simulate(home / "raw", patients=100, layout="eicu"), home / "eicu")


@pytest.fixture(scope="module")
def trained(home, toy):
    return ehr_nb.train(toy, "mortality", home / "run", **QUICK | {"epochs": 30})


def test_a_pooled_run_learns_from_both_and_is_tested_on_both(toy, eicu):
    run = ehr_nb.train([toy, eicu.folder], "mortality", **QUICK | {"epochs": 20, "baseline": True})
    assert {key.split("/")[0] for key in run.serializer.ranks.knots} >= {"labs", "lab"}
    apart = [run.evaluate(cohort, check=False) for cohort in (toy, eicu)]
    stays = [figures["mortality/stays"] for figures in apart]
    brier = np.average([figures["mortality/brier"] for figures in apart], weights=stays)
    assert run.metrics["mortality/stays"] == sum(stays)
    assert run.metrics["mortality/brier"] == pytest.approx(brier, rel=1e-4)
    assert min(apart[0]["mortality/auroc"], run.metrics["mortality/boosting_auroc"]) > 0.8


def test_an_unseen_item_is_read_by_its_digits(toy, eicu):
    trained = ehr_nb.train(toy, "mortality", model="items", **QUICK)
    batch = next(trained.batches(eicu))
    assert batch.rank.isnan().all()
    assert trained.predict(eicu, check=False)["mortality"].nunique() == len(eicu)


def test_fine_tuning_starts_where_the_run_ended(trained, toy, eicu):
    assert trained.metrics["mortality/auroc"] > 0.95
    before = trained.predict(toy)
    frozen = ehr_nb.train(eicu, "mortality", init=trained.folder, learning_rate=0, **QUICK)
    np.testing.assert_allclose(frozen.predict(toy), before, atol=1e-6)
    assert set(frozen.serializer.ranks.knots) > set(trained.serializer.ranks.knots)

    tuned = ehr_nb.train(eicu, ["mortality", "los3"], init=trained, **QUICK)
    assert list(tuned.predict(eicu)) == ["mortality", "los3"]
    assert trained.predict(toy).equals(before)


def test_two_draws_of_one_hospital_are_never_mixed(home, eicu):
    redrawn = ehr_nb.prepare(home / "raw", home / "redrawn", seed=1)
    run = ehr_nb.train(eicu, "mortality", **QUICK)
    for leak in [
        lambda: ehr_nb.train([eicu, redrawn], "mortality", **QUICK),
        lambda: ehr_nb.train(redrawn, "mortality", init=run, **QUICK),
        lambda: run.evaluate(redrawn),
    ]:
        with pytest.raises(ehr_nb.InputError, match="one seed"):
            leak()


def test_labels_and_windows_that_differ_are_named(home, toy, eicu, trained):
    with pytest.raises(ehr_nb.InputError, match="no label 'los3'"):
        ehr_nb.train([eicu, toy], "los3", **QUICK)
    with pytest.raises(ehr_nb.InputError, match="'final_acuity' has classes"):
        ehr_nb.train([toy, eicu], "final_acuity", **QUICK)
    with pytest.warns(UserWarning, match="windows of 12 hours"):
        trained.predict(ehr_nb.prepare(home / "raw", observation_hours=18), check=False)


def test_a_collapsed_or_diverged_run_says_so(toy, tmp_path):
    with pytest.warns(UserWarning, match="no better than a constant"):
        run = ehr_nb.train(toy, learning_rate=0, **QUICK)
    assert len(run.summary["problems"]) == 1
    with pytest.raises(ehr_nb.InputError, match="diverged"):
        ehr_nb.train(toy, "mortality", tmp_path / "run", learning_rate=1e9, **QUICK)
    assert not list(tmp_path.iterdir())
