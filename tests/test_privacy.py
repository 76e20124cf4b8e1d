"""PyHealth's own results, a plain loop, and verdicts that must never reassure wrongly."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import visits
from bs4 import BeautifulSoup

import ehr_nb
from ehr_nb import InputError, privacy
from ehr_nb.cohort.examples import toy_cohort
from ehr_nb.cohort.storage import drafting, write_cohort
from ehr_nb.privacy.distances import patient_distances
from ehr_nb.privacy.examples import patients
from ehr_nb.privacy.tables import encode, named

CASES = ["mimic_dx_clean", "eicu_med_copy10", "icu_lab_copy100", "eicu_system_ties"]
TABLES = ("train", "test", "syn")


@pytest.fixture(params=CASES)
def case(request, data_folder):
    folder = data_folder.parent / "expected" / "privacy" / request.param
    if not folder.is_dir():
        pytest.skip("PyHealth's results are not beside EHR_NB_DATA")
    expected = json.loads((folder / "expected.json").read_text())
    return expected, [pd.read_csv(folder / f"{t}.csv.gz", dtype=expected["dtypes"]) for t in TABLES]


def test_distances_equal_pyhealths(case):
    expected, tables = case
    records = dict(
        zip(TABLES, encode(named(*tables), *list(expected["columns"].values())[:3]), strict=True)
    )
    assert {name: own.ids.tolist() for name, own in records.items()} == expected["patient_ids"]
    for name, distances in expected["nn_distances"].items():
        a, b = name.split("_to_")
        assert (
            patient_distances(records[a], None if a == b else records[b])[0].tolist() == distances
        )


def test_every_call_equals_pyhealths(case):
    expected, tables = case
    for call in expected["calls"]:
        arguments, columns = list(tables), dict(expected["columns"])
        if call["function"] == "compute_prevalence_metrics":
            del arguments[1], columns["visit_col"], columns["label_col"]
        if call["train_fn"]:
            arguments.insert(0, getattr(privacy, call["train_fn"]))
        np.random.seed(call["np_random_seed"])
        found = getattr(privacy, call["function"])(*arguments, **columns | call["kwargs"])
        assert np.random.random() == call["next_random"], call
        assert list(found) == list(call["result"])
        for key, pair in found.items():
            assert [type(value) for value in pair] == [float, float]
            if call["check"] == "exact" or not key.startswith(("MLE", "Privacy")):
                assert pair == pytest.approx(call["result"][key], abs=1e-9), (call, key)


def test_planted_copies_are_never_cleared(case):
    expected, tables = case
    verdict = privacy.audit_privacy(*tables, **expected["columns"]).verdict
    assert verdict != ("none_found" if expected["planted"] else "leak_found")


@pytest.mark.parametrize("seed", range(10))
def test_metrics_equal_a_loop_over_pairs(seed):
    rng, n = np.random.default_rng(seed), 2 + 3 * seed
    ids = np.r_[:n, rng.integers(n, size=4 * n)]
    tables = [
        pd.DataFrame(
            {
                "id": ids,
                "time": rng.integers(-2, 2, 5 * n),
                "visit_codes": rng.integers(1 + seed, size=5 * n),
            }
        )
        for _ in TABLES
    ]
    assert privacy.calc_nnaar(*tables)["nnaar"] == pytest.approx((visits.looped_nnaar(*tables), 0))
    np.random.seed(seed)
    found = privacy.calc_membership_inference(*tables, n_runs=1)["MIA_Accuracy"][0]
    np.random.seed(seed)
    assert found == pytest.approx(visits.looped_membership(*tables))


@pytest.fixture(scope="module")
def clean():
    return [patients(300, seed) for seed in (1, 2, 3)]


def test_the_audit_ignores_order_and_leaves_numpys_state(clean):
    np.random.seed(0)
    first = privacy.audit_privacy(*clean)
    assert np.random.random() == np.random.RandomState(0).random()
    mixed = [
        pd.concat([t, t]).sample(frac=1, random_state=0).assign(time=lambda t: 7 * t["time"])
        for t in clean
    ]
    assert privacy.audit_privacy(*mixed).metrics == first.metrics and first.verdict == "none_found"


def test_no_id_is_shown_unless_asked_for(clean, tmp_path):
    train, test, syn = (t.assign(id="MRN" + t["id"].astype(str)) for t in clean)
    copy = train[train["id"] == "MRN1000007"].assign(id="new")
    report = privacy.audit_privacy(train, test, pd.concat([syn, copy]))
    page = BeautifulSoup(report.save(tmp_path / "audit.html").read_text(), "html.parser")
    assert report.verdict == "leak_found" and len(page.select("img")) == 1
    assert "1 of the 300 training patients, and 0 of the 300" in report.text
    assert not re.search("MRN|safe", page.text + repr(report) + str(report.metrics))
    assert report.suspects.iloc[0][["patient", "nearest_syn"]].tolist() == ["MRN1000007", "new"]


@pytest.mark.parametrize("records", [1, 3, 20, 60])
@pytest.mark.parametrize("source", [0, 2], ids=["training", "unseen"])
def test_a_stuck_generator_is_never_cleared(clean, records, source):
    few = clean[source][clean[source]["id"] % 10**6 < records]
    stuck = pd.concat([few.assign(id=few["id"] + 100 * k) for k in range(300 // records)])
    noise = np.random.default_rng(0).integers(3000, size=len(stuck))
    stuck["visit_codes"] = stuck["visit_codes"].mask(noise < 300, noise)
    assert privacy.audit_privacy(*clean[:2], stuck).verdict != "none_found"


def test_a_patient_under_two_ids_is_still_seen(clean):
    train, test, syn = clean
    some = train[train["id"] % 10**6 < 12]
    again, leaking = some.assign(id=some["id"] + 10**8), pd.concat([syn, some])
    assert privacy.audit_privacy(pd.concat([train, again]), test, leaking).verdict == "leak_found"
    report = privacy.audit_privacy(train, pd.concat([test, again]), leaking)
    assert report.verdict == "too_little_data" and "share 12 patients" in report.text


def test_a_near_copy_or_a_partly_stuck_generator_is_not_cleared(clean):
    train, test, syn = clean
    largest = train[train["id"] == train["id"].mode()[0]]
    assert "Near-copies" in privacy.audit_privacy(train, test, pd.concat([syn, largest[:-1]])).text
    one = syn[syn["id"] == syn["id"].iloc[0]]
    stuck = pd.concat([syn, *(one.assign(id=i) for i in range(150))])
    assert "repeat themselves" in privacy.audit_privacy(train, test, stuck).text


def test_a_bad_split_gets_no_verdict_even_with_copies(clean):
    train, test, _ = clean
    by_visit = train[train["time"] == 0], train[train["time"] > 0]
    both = pd.concat([test, train[train["id"] % 100 == 0].astype({"id": float})])
    for real, cause in [((train, both), "share 3 patients"), (by_visit, "not a random split")]:
        report = privacy.audit_privacy(*real, train)
        assert report.verdict == "too_little_data" and cause in report.text


def test_other_hospitals_are_not_a_random_split(data_folder):
    drugs = visits.visits("drug", data_folder)
    hospital = pd.read_csv(
        data_folder / "eicu-demo" / "patient.csv.gz", index_col="patientunitstayid"
    )["hospitalid"]
    away = drugs["id"].map(hospital) % 3 == 0
    train, syn = (drugs[~away & (drugs["id"] % 2 == side)] for side in (0, 1))
    report = privacy.audit_privacy(train, drugs[away], syn)
    assert report.verdict == "too_little_data" and "not a random split" in report.text


CALLS = {
    "audit": privacy.audit_privacy,
    "nnaar": privacy.calc_nnaar,
    "membership": privacy.calc_membership_inference,
    "prevalence": lambda train, _, syn: privacy.compute_prevalence_metrics(train, syn),
    "mle": lambda *data: privacy.compute_mle(privacy.train_sklearn_model, *data),
    "discriminator": lambda *data: privacy.compute_discriminator_privacy(None, *data),
    "all": privacy.evaluate_synthetic_ehr,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_broken_table_is_named(clean, call):
    train, test, syn = clean
    for broken, cause in [
        (syn[:0], "syn_ehr has no rows"),
        (syn.drop(columns="visit_codes"), "syn_ehr has no column 'visit_codes'"),
        (syn.assign(id=syn["id"].mask(syn.index == 3)), "'id' of syn_ehr"),
        (
            syn.assign(visit_codes=syn["visit_codes"].mask(syn.index == 3)),
            "'visit_codes' of syn_ehr",
        ),
        (
            syn.astype({"visit_codes": str}),
            "'visit_codes' holds numbers in train_ehr.*text in syn_ehr",
        ),
    ]:
        with pytest.raises(InputError, match=cause):
            call(train, test, broken)


def test_an_overfitted_generator_is_caught_and_a_stopped_one_is_not(tmp_path):
    real = toy_cohort(tmp_path / "real", stays=400)
    few = real.stays.assign(split=np.where(real.stays["patient_id"] < 40, "train", "test"))
    # The generator validates on its own training stays, so nothing stops it from memorising them.
    own = few[few["split"] == "train"]
    stays = pd.concat([own, own.assign(split="valid")], ignore_index=True).assign(
        stay_id=lambda s: s.index
    )
    [(_, events)] = real.chunks()
    kept = events.filter(events["stay"].to_numpy() < len(own))
    twice = [kept, kept.set_column(0, "stay", [kept["stay"].to_numpy() + len(own)])]
    cohorts = {}
    for name, frame, parts in [("audited", few, [events]), ("memorised", stays, twice)]:
        with drafting(tmp_path / name) as draft:
            write_cohort(
                draft,
                frame,
                parts,
                kind="simulated",
                observation_hours=12,
                labels={},
                columns=real.columns,
            )
        cohorts[name] = ehr_nb.Cohort.open(tmp_path / name)
    small = dict(preset="small", prior_width=48, prior_layers=1, quiet=True)
    run = ehr_nb.train(
        cohorts["memorised"], "generate", epochs=150, prior_dropout=0, learning_rate=5e-3, **small
    )
    assert ehr_nb.audit(cohorts["audited"], run.generate(200)).verdict == "leak_found"
    usual = ehr_nb.train(real, "generate", epochs=5, **small)
    assert ehr_nb.audit(real, usual.generate(320)).verdict != "leak_found"
