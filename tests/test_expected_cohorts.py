"""The open demo databases give the expected cohorts."""

import csv
import gzip
import json

import pandas as pd
import pytest

from ehr_nb.ingest.diagnoses import code_classes
from ehr_nb.ingest.prepare import prepare


@pytest.mark.parametrize("demo", ["mimic-iii-demo", "mimic-iv-demo", "eicu-demo"])
def test_stays_counts_labels_and_funnel(data_folder, tmp_path, demo):
    answers = data_folder.parent / "expected" / "cohorts"
    expected = pd.read_csv(answers / f"{demo}.csv", dtype="string")
    funnel = json.loads((answers / "funnel.json").read_text())[demo]

    cohort = prepare(data_folder / demo, tmp_path / "cohort", inputs="paper")

    events = cohort.events()
    counts = pd.crosstab(events["stay_id"], events["table"]).add_prefix("n_")
    found = cohort.stays.join(counts, on="stay_id")[expected.columns]
    found["diagnosis"] = found["diagnosis"].map(lambda c: "|".join(map(str, c)), na_action="ignore")
    pd.testing.assert_frame_equal(found.astype("string"), expected, check_like=True)
    assert list(cohort.funnel.items()) == list(funnel.items())
    assert cohort.kind == "real"
    assert (cohort.stays["site"].nunique() > 1) == (demo == "eicu-demo")
    assert cohort.labels["diagnosis"].classes == tuple(range(1, 19))


@pytest.mark.parametrize(("demo", "deaths"), [("mimic-iv-demo", 11), ("eicu-demo", 89)])
def test_deaths_in_hospital(data_folder, tmp_path, demo, deaths):
    stays = prepare(data_folder / demo, tmp_path, inputs="paper").stays
    assert stays["hospital_mortality"].sum() == deaths
    assert (stays["icu_mortality"] <= stays["hospital_mortality"]).all()


def test_the_study_layout_works_as_written(data_folder, tmp_path):
    raw = data_folder / "icu-challenge-2012"
    layout = data_folder.parent / "layouts" / "icu-challenge-2012-study.yaml"
    cohort = prepare(raw, tmp_path, layout=layout, observation_hours=1, min_events=1)
    given = pd.read_csv(raw / "stays.csv", na_values=-1).sort_values("RecordID")
    for name, column in {"SAPS-I": "SAPS-I", "SOFA": "SOFA", "days": "Length_of_stay"}.items():
        assert cohort.stays[name].tolist() == pytest.approx(given[column].tolist(), nan_ok=True)
    assert (cohort.labels["days"].kind, cohort.keep) == ("number", ["SAPS-I", "SOFA"])
    assert cohort.features()["measurement/Height/min"].min() > 0


def test_the_challenge_layout_works_as_written(data_folder, tmp_path):
    raw = data_folder / "icu-challenge-2012"
    layout = data_folder.parent / "layouts" / "icu-challenge-2012.yaml"
    rows = pd.read_parquet(raw / "events.parquet")
    stays = pd.read_csv(raw / "stays.csv", index_col="RecordID").sort_index()

    whole = prepare(raw, tmp_path / "whole", layout=layout)
    assert whole.n_events == len(rows)
    assert whole.funnel.to_dict() == {"all": len(stays), "min_events": len(stays)}
    assert whole.labels["mortality"].kind == "binary"
    assert whole.stays["mortality"].tolist() == stays["In-hospital_death"].tolist()

    early = prepare(raw, tmp_path / "early", layout=layout, observation_hours=12)
    assert early.stays.equals(whole.stays)
    assert early.n_events == (rows["Minute"] < 720).sum()
    features = early.features()
    pulse = rows.query("Minute < 720 and Parameter == 'HR'").groupby("RecordID")["Value"]
    for statistic in ["min", "max", "mean", "count"]:
        found = features.loc[list(pulse.groups), f"measurement/HR/{statistic}"]
        assert found.tolist() == pytest.approx(pulse.agg(statistic).tolist(), abs=1e-4)


def test_every_icd9_code_has_the_class_in_the_multi_level_file(data_folder):
    with gzip.open(data_folder / "icd-maps" / "ccs_multi_dx_tool_2015.csv.gz", "rt") as file:
        rows = [[cell.strip("' ") for cell in row[:2]] for row in csv.reader(file)][1:]
    expected = {code: {int(level)} for code, level in rows if code}
    assert len(expected) > 15_000
    assert {code: code_classes(code, 9) for code in expected} == expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("database", "table"), [("mimic-iii-demo", "ICUSTAYS"), ("eicu-demo", "patient")]
)
def test_a_tenth_of_the_stay_table_is_no_alarm(data_folder, tmp_path, database, table):
    for file in (data_folder / database).iterdir():
        if file.name.split(".")[0] == table:
            rows = pd.read_csv(file, dtype=str, keep_default_na=False)[::10]
            rows.to_csv(tmp_path / f"{table}.csv", index=False)
        else:
            (tmp_path / file.name).symlink_to(file)
    assert prepare(tmp_path, inputs="paper").funnel["all"] == len(rows)
