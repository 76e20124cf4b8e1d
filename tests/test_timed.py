"""Predictions at any time: their labels, their baseline, and that none of them sees the future."""

import numpy as np
import pandas as pd
import pytest

import ehr_nb
from ehr_nb.cohort.moments import regular_times
from ehr_nb.training.hourly_features import common_items, hourly_features

QUICK = dict(preset="small", epochs=2, width=16, device="cpu", quiet=True)
OPENS, HOUR = pd.Timestamp("2024-03-01"), pd.Timedelta(hours=1)
LAYOUT = {
    "stays": {
        **dict(file="stays", id="id", patient="id", start="start", end="end", facts=["age"]),
        "labels": {
            "died": "died",
            "days": dict(column="days", kind="number"),
            "shock": dict(file="shock", stay="id", time="time", column="shock"),
        },
    },
    "events": {
        "labs": dict(file="labs", stay="id", time="time", recorded="stored", item="test")
        | dict(value="result", columns=["test", "result"]),
        "drugs": dict(file="drugs", stay="id", time="time", item="drug", value=["amount", "rate"])
        | dict(columns=["drug", "amount", "rate"], known_at={"amount": "ended"}),
    },
}


def ward(n=60, seed=0):
    """Simulated stays, whose results come up to five hours late, on a grid that makes many ties."""
    rng = np.random.default_rng(seed)
    hours, start = rng.integers(2, 30, n), OPENS + HOUR * rng.integers(0, 12, n) / 2
    stays = pd.DataFrame(dict(id=range(n), start=start, end=start + hours * HOUR, days=hours / 24))
    stays = stays.assign(age=rng.integers(20, 90, n), died=rng.integers(0, 2, n))

    def rows(each, late):
        stay = np.arange(n).repeat(each)
        time = start[stay] + HOUR * rng.integers(0, 4 * hours[stay]) / 4
        later = time + HOUR * rng.integers(0, 20, len(stay)) / 4
        return pd.DataFrame({"id": stay, "time": time, late: later})

    labs, drugs = rows(20, "stored"), rows(4, "ended")
    labs["test"] = rng.choice(["lactate", "sodium", "urea"], len(labs))
    labs["result"] = rng.gamma(4, 1, len(labs)).round(1)
    drugs["drug"] = rng.choice(["saline", "insulin"], len(drugs))
    drugs["amount"], drugs["rate"] = rng.integers(1, 50, (2, len(drugs))).astype(float)
    drugs["rate"] = drugs["rate"].mask(rng.random(len(drugs)) < 0.5)
    shock = rows(6, "shock").drop_duplicates(["id", "time"])
    shock["shock"] = rng.integers(0, 2, len(shock))
    return dict(stays=stays, labs=labs, drugs=drugs, shock=shock)


def prepared(tables, **options):
    options = options or {"observation_hours": "all"}
    return ehr_nb.prepare(tables, layout=LAYOUT, quiet=True, **options)


@pytest.fixture(scope="module")
def whole():
    return prepared(ward())


@pytest.fixture(scope="module")
def runs(whole):
    return {
        "cnn": ehr_nb.train(whole, "shock", **QUICK),
        "transformer": ehr_nb.train(whole, "shock", encoder="transformer", baseline=False, **QUICK),
        "long steps": ehr_nb.train(whole, "died", at_hours=8, steps=3, baseline=False, **QUICK),
    }


def without_future(tables, now, rng, rewrite):
    """The tables with all that was unknown at `now` deleted, or rewritten."""
    stays, labs, drugs = (tables[name].copy() for name in ("stays", "labs", "drugs"))
    open_ = stays["end"] > now
    stays.loc[open_, "end"] = now + HOUR * rng.integers(1, 99, open_.sum()) / 4
    unknown, running = labs["stored"] > now, drugs["ended"] > now
    if rewrite:
        labs.loc[unknown, ["test", "result"]] = "new", 99.0
        labs.loc[unknown, "stored"] = now + pd.Timedelta(seconds=1)
        drugs.loc[running, ["amount", "ended"]] = 7.0, now + pd.Timedelta(seconds=1)
        drugs.loc[drugs["time"] > now, "drug"] = "other"
    else:
        drugs.loc[running, ["amount", "ended"]] = np.nan, pd.NaT
        labs, drugs = labs[~unknown], drugs[drugs["time"] <= now]
    return tables | dict(stays=stays, labs=labs, drugs=drugs)


@pytest.mark.filterwarnings("ignore:This run was trained on windows")
@pytest.mark.parametrize("seed", range(4))
def test_no_prediction_sees_the_future(whole, runs, seed):
    rng, tables = np.random.default_rng(seed), ward()
    now, items = OPENS + HOUR * int(rng.integers(28, 60)) / 4, common_items([whole])
    elapsed = ((now - tables["stays"]["start"]) / pd.Timedelta(minutes=1)).to_numpy()
    changed = prepared(without_future(tables, now, rng, rewrite=seed % 2))
    live = prepared(tables, now=now)
    assert set(live.stays["stay_id"]) == set(tables["stays"].query("end > @now")["id"])

    def curves(cohort):
        cases = regular_times(cohort.observed, 0.25)
        index = pd.MultiIndex.from_arrays([cohort.stays["stay_id"][cases["stay"]], cases["minute"]])
        found = {n: run.predict(cohort, every_hours=0.25, check=False) for n, run in runs.items()}
        found["boosting"] = hourly_features([cohort], cases, items).set_index(index)
        return pd.concat(found, axis=1)

    before, after, known = map(curves, (whole, changed, live))
    past = before[before.index.get_level_values(1) <= elapsed[before.index.get_level_values(0)]]
    np.testing.assert_allclose(after.loc[past.index], past, atol=1e-5)
    np.testing.assert_allclose(known, before.loc[known.index], atol=1e-5)
    later = before.index.intersection(after.index).difference(past.index)
    for name, run in runs.items():
        assert np.nanmax(abs(after.loc[later, name] - before.loc[later, name])) > 1e-4
        risk = run.predict(live)
        then = before[name].loc[list(zip(risk.index, elapsed[risk.index], strict=True))]
        np.testing.assert_allclose(risk, then, atol=1e-5)


def test_a_timed_label_is_predicted_at_its_own_times(whole, runs, tmp_path):
    tables, run = ward(), runs["cnn"]
    given = tables["shock"].merge(tables["stays"]).assign(stay_id=lambda rows: rows["id"])
    given["minute"] = (given["time"] - given["start"]) / pd.Timedelta(minutes=1)
    expected = given.set_index(["stay_id", "minute"])["shock"].sort_index()
    assert whole.timed_labels["shock"].to_dict() == expected.to_dict()
    assert not {"shock"} & set(whole.events()["item"])
    run.save(tmp_path / "run")
    risk = ehr_nb.load(tmp_path / "run").predict(whole)
    assert list(risk.index) == list(expected.index) and risk.index.names == ["stay_id", "minute"]
    assert run.metrics["shock/times"] > run.metrics["shock/stays"] > 0
    assert 0 <= run.metrics["shock/boosting_auroc"] <= 1
    assert run.evaluate(whole)["shock/auroc"] == pytest.approx(run.metrics["shock/auroc"])

    again = whole.with_label("again", given[["stay_id", "minute", "shock"]][::-1])
    assert again.timed_labels["again"].equals(whole.timed_labels["shock"])
    exported = pd.read_csv(again.export(tmp_path / "tables") / "timed labels.csv")
    assert exported.set_index(["stay_id", "minute"])["again"].to_dict() == expected.to_dict()


def test_a_stay_is_explained_and_drawn_as_it_was_known(whole, runs):
    run, stay = runs["cnn"], int(whole.observed.argmax())
    live = prepared(ward(), now=ward()["stays"]["start"][stay] + 3.5 * HOUR)
    early, then = run.explain(whole, stay, at_hours=3.5), run.explain(live, stay)
    pd.testing.assert_frame_equal(early.sort_index(), then.sort_index(), atol=1e-5, rtol=0)
    drawn = run.plot_risk(whole, stay).axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(drawn, run.predict(whole, every_hours=1).loc[stay, "shock"], 1e-4)


@pytest.mark.parametrize("model", ["timeline", "items"])
def test_at_hours_reads_what_a_window_would(whole, model):
    settings = QUICK | dict(model=model, width=64, epochs=1)
    run = ehr_nb.train(whole, ["died", "days"], at_hours=8.1, **settings)
    fixed = prepared(ward(), observation_hours=8.1, min_stay_hours=8.1, min_events=0)
    short = run.predict(fixed)
    pd.testing.assert_frame_equal(short, run.predict(whole).loc[short.index], atol=1e-4, rtol=0)
    tested = (whole.stays["split"] == "test") & (whole.observed >= 8.1 * 60)
    assert run.metrics["died/stays"] == run.evaluate(whole)["days/stays"] == tested.sum()
    assert short["days"].between(short["days/low"], short["days/high"]).all()


def test_what_would_give_the_outcome_away_is_refused(whole):
    items = ehr_nb.train(whole, "died", at_hours=8, **QUICK | dict(model="items", width=64))
    for call, cause in [
        (lambda: ehr_nb.train(whole, "died"), "at_hours=24"),
        (lambda: ehr_nb.train(whole, ["shock", "died"]), "cannot share a run"),
        (lambda: ehr_nb.train(whole, "shock", model="items"), "with times .* timeline"),
        (lambda: ehr_nb.train(whole, "generate"), "same window"),
        (lambda: items.predict(whole, every_hours=1), "Only model='timeline'"),
        (lambda: items.predict(prepared(ward(), now=OPENS + 7 * HOUR)), "needs 8 hours"),
        (lambda: prepared(ward(), now="yesterday"), "now must be a time"),
        (lambda: prepared(ward(), now="2024-03-01 09:00Z"), "UTC offset"),
        (lambda: prepared(ward(), now="2020-01-01"), "no stay is open"),
    ]:
        with pytest.raises(ehr_nb.InputError, match=cause):
            call()


def test_a_ward_needs_no_end_no_outcome_and_no_event(runs):
    tables = {name: rows for name, rows in ward().items() if name != "shock"}
    tables["stays"] = tables["stays"][["id", "start", "age"]].assign(age=np.nan)
    risk = runs["cnn"].predict(prepared(tables, now=OPENS))
    assert len(risk) == (tables["stays"]["start"] == OPENS).sum() > 1
    assert risk["shock"].between(0, 1).all()


def test_a_stay_of_ninety_days(runs):
    tables = ward(n=12)
    tables["stays"].loc[0, "end"] = tables["stays"]["start"][0] + 90 * 24 * HOUR
    for name in ("cnn", "transformer"):
        curve = runs[name].predict(prepared(tables), every_hours=1).loc[0, "shock"]
        assert len(curve) == 90 * 24 and curve.between(0, 1).all()


def test_the_built_in_hourly_labels(tmp_path):
    raw = ehr_nb.simulate(tmp_path / "raw", 80)
    cohort = ehr_nb.prepare(raw, observation_hours="all", quiet=True)
    stays, admissions = (pd.read_csv(next(raw.rglob(f"{n}.*"))) for n in ("icustays", "admissions"))
    expected = {}
    for stay in stays.merge(admissions, on="hadm_id").itertuples():
        start, end, death = map(pd.Timestamp, (stay.intime, stay.outtime, stay.deathtime))
        end, hour = death if death < end else end, 4
        while stay.stay_id in cohort.stays["stay_id"].array and (at := start + hour * HOUR) < end:
            expected[stay.stay_id, 60 * hour] = death <= at + 24 * HOUR, (end - at) / HOUR / 24
            hour += 1
    found = cohort.timed_labels[["death_in_24h", "remaining_days"]]
    assert list(found.index) == sorted(expected) and found["death_in_24h"].any()
    np.testing.assert_allclose(found.astype(float), [expected[key] for key in found.index])
    assert "mortality" not in cohort.labels and "hospital_mortality" in cohort.labels


@pytest.mark.parametrize("anchored", [False, True])
def test_a_meds_task_with_many_times_is_a_timed_label(tmp_path, anchored):
    rows = [(s, OPENS + h * HOUR, "LAB//sodium", 140.0) for s in range(12) for h in range(8)]
    rows += [(s, OPENS + HOUR, "ICU_ADMISSION", None) for s in range(12) if anchored]
    task = [(s, OPENS + h * HOUR, h > s) for s in range(12) for h in (2, 3, 5)]
    for folder in ("data", "metadata"):
        (tmp_path / folder).mkdir()
    columns = ["subject_id", "time", "code", "numeric_value"]
    pd.DataFrame(rows, columns=columns).to_parquet(tmp_path / "data/0.parquet")
    columns = ["subject_id", "prediction_time", "boolean_value"]
    pd.DataFrame(task, columns=columns).to_parquet(tmp_path / "aki.parquet")
    cohort = ehr_nb.prepare(tmp_path, task_file="aki.parquet", observation_hours="all")
    expected = {(s, 60 * (h - anchored)): h > s for s in range(12) for h in (2, 3, 5)}
    assert cohort.timed_labels["aki"].to_dict() == expected


def test_another_hospitals_names_and_units_are_noticed(tmp_path):
    def hospital(name, factor):
        rng = np.random.default_rng(0)
        died = rng.random(100) < 0.3
        labs = pd.DataFrame({"id": np.arange(100).repeat(5), "minute": 60, "test": name})
        labs["result"] = (factor * rng.normal(6 + 3 * died.repeat(5))).round(1)
        layout = {
            "stays": dict(file="stays", id="id", patient="id", labels={"died": "died"}),
            "events": {"labs": dict(file="labs", stay="id", minutes="minute", item="test")},
        }
        layout["events"]["labs"]["columns"] = ["test", "result"]
        tables = dict(stays=pd.DataFrame({"id": range(100), "died": died}), labs=labs)
        return ehr_nb.prepare(tables, layout=layout, quiet=True)

    home, names, units = hospital("Glucose", 1), hospital("GLU", 1), hospital("Glucose", 18)
    for model in ("timeline", "items"):
        ehr_nb.train(home, "died", tmp_path / "run", **QUICK | dict(model=model, width=64))
        run = ehr_nb.load(tmp_path / "run")
        for cohort, cause in [(names, "100% .* labs/GLU"), (units, "labs/Glucose has a median")]:
            for call in (run.predict, run.evaluate):
                with pytest.raises(ehr_nb.InputError, match=cause):
                    call(cohort)
            assert len(run.predict(cohort, check=False)) == len(run.encode(cohort)) == 100
        assert run.predict(names, rename={"GLU": "Glucose"}).equals(run.predict(home))


def test_a_label_is_never_an_event_and_an_open_stay_has_no_outcome():
    tables, events = ward(), dict(file="shock.csv", stay="id", time="time", columns=["Shock"])
    with pytest.raises(ehr_nb.InputError, match="is a label"):
        ehr_nb.prepare(tables, layout=LAYOUT | {"events": {"shock": events}})

    layout = LAYOUT | {"outcomes": dict(died={"died": 1}, discharge="end", location="days")}
    tables["stays"].loc[0, ["end", "died"]] = pd.NaT, 0
    stays = ehr_nb.prepare(tables, layout=layout, observation_hours="all").stays
    undefined = stays[["los3", "hospital_mortality", "icu_mortality"]].isna()
    assert undefined.iloc[0].all() and not undefined.iloc[1:].any(axis=None)
    tables["stays"].loc[0, "end"] = pd.Timestamp("2099-12-31")
    with pytest.raises(ehr_nb.InputError, match="over 1,000 days"):
        ehr_nb.prepare(tables, layout=layout, observation_hours="all")


def test_the_case_of_a_name_changes_no_risk(whole, runs):
    tables = ward()
    tables["labs"]["test"] = tables["labs"]["test"].str.upper()
    assert runs["cnn"].predict(prepared(tables)).equals(runs["cnn"].predict(whole))
