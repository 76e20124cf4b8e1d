"""The built-in OMOP layout, on an open export and on a simulated hospital."""

import pandas as pd
import pytest
import yaml

import ehr_nb

DAYS = {
    "measurement": "measurement_date",
    "drug_exposure": "drug_exposure_start_date",
    "procedure_occurrence": "procedure_date",
    "observation": "observation_date",
    "device_exposure": "device_exposure_start_date",
}


def test_an_export_with_no_times_of_day(data_folder):
    raw = data_folder / "omop-synthea"
    visits = pd.read_csv(raw / "VISIT_OCCURRENCE.csv.gz").query("visit_concept_id == 9201")
    expected = {}
    for table, day in DAYS.items():
        rows = pd.read_csv(raw / f"{table.upper()}.csv.gz").drop(columns="visit_occurrence_id")
        rows = rows[rows.filter(like="type_concept_id").iloc[:, 0] != 32869]  # pharmacy claims
        rows = rows.merge(
            visits, left_on=["person_id", day], right_on=["person_id", "visit_start_date"]
        )
        expected |= {
            (stay, table): n for stay, n in rows["visit_occurrence_id"].value_counts().items()
        }

    cohort = ehr_nb.prepare(raw, observation_hours=24, min_events=1)

    events = cohort.events().query("table != 'facts'")
    assert events.value_counts(["stay_id", "table"]).to_dict() == expected
    assert cohort.funnel["all"] == 13 and (events["minute"] > 1439).all()
    assert not events["item"].str.isdigit().any() and "ICU" not in cohort.labels["los3"].definition
    layout = yaml.safe_load(ehr_nb.draft_layout(raw))
    assert ehr_nb.prepare(raw, layout=layout, min_events=1).fingerprint == cohort.fingerprint
    with pytest.raises(ehr_nb.InputError, match=r"no times of day.*observation_hours to 24"):
        ehr_nb.prepare(raw)


def test_version_5_3_with_unmapped_codes_and_bills(tmp_path):
    raw = ehr_nb.simulate(tmp_path, patients=60, layout="omop")
    tables = {file.name.split(".")[0]: pd.read_csv(file) for file in raw.glob("*.csv.gz")}
    first = ehr_nb.prepare(tables)
    assert first.dropped["procedure_occurrence", "outcome or billing code"] > 0

    visits, measured = tables["visit_occurrence"], tables["measurement"]
    tables["visit_occurrence"] = visits.rename(
        columns=lambda c: c.replace("discharged", "discharge")
    )
    names = tables["concept"].set_index("concept_id")["concept_name"]
    for kind in ("measurement", "unit"):
        measured[f"{kind}_source_value"] = measured[f"{kind}_concept_id"].map(names)
        measured.loc[::2, f"{kind}_concept_id"] = 0
    second = ehr_nb.prepare(tables)

    pd.testing.assert_frame_equal(second.stays, first.stays)
    pd.testing.assert_frame_equal(second.features(), first.features())
