"""MEDS in and out: the published counts, the `meds` package's schemas, and round trips."""

import json
import shutil

import meds
import pandas as pd
import pyarrow.parquet as pq
import pytest

import ehr_nb
from ehr_nb.cohort.examples import toy_cohort

TASK = "ICU Mortality first 24h"


@pytest.fixture(scope="module")
def demo(data_folder):
    return data_folder / "mimic-iv-demo-meds"


@pytest.fixture(scope="module")
def anchored(demo, tmp_path_factory):
    return ehr_nb.prepare(demo, tmp_path_factory.mktemp("meds") / "cohort")


def check_export(folder):
    """What the standard asks of a dataset."""
    subjects, codes = [], set()
    for file in (folder / "data").rglob("*.parquet"):
        meds.DataSchema.validate(shard := pq.read_table(file))
        order = shard.select(["subject_id", "time"]).to_pandas()
        assert pd.MultiIndex.from_frame(order).is_monotonic_increasing
        subjects += list(order["subject_id"].unique())
        codes |= set(shard["code"].to_pylist())
    assert len(subjects) == len(set(subjects))
    meds.SubjectSplitSchema.validate(splits := pq.read_table(folder / meds.subject_splits_filepath))
    assert sorted(splits["subject_id"].to_pylist()) == sorted(subjects)
    meds.CodeMetadataSchema.validate(known := pq.read_table(folder / meds.code_metadata_filepath))
    assert set(known["code"].to_pylist()) == codes
    about = json.loads((folder / meds.dataset_metadata_filepath).read_text())
    meds.DatasetMetadataSchema.validate(about)
    for file in (folder / "tasks").iterdir():
        meds.LabelSchema.validate(pq.read_table(file))


def test_the_demo_without_a_task(demo, anchored):
    assert (anchored.funnel["all"], len(anchored)) == (140, 117)
    tables = anchored.events()["table"].value_counts()
    assert (tables.pop("facts"), tables.pop("procedure"), tables.sum()) == (2 * 117, 829, 112_343)
    assert list(anchored.labels) == ["los3", "los7"]
    rows = sum(pq.read_metadata(file).num_rows for file in (demo / "data").rglob("*.parquet"))
    again = 2 * (len(anchored) - anchored.stays["patient_id"].nunique())  # facts, for each stay
    assert anchored.summary().loc["data", "read"] == rows + again
    assert anchored.dropped["data", "outcome or billing code"] == 38
    given = pd.read_parquet(demo / meds.subject_splits_filepath).set_index("subject_id")["split"]
    pairs = set(zip(anchored.stays["split"], anchored.stays["patient_id"].map(given), strict=True))
    assert pairs == {("train", "train"), ("valid", "tuning"), ("test", "held_out")}


def test_the_demo_with_its_task(demo, tmp_path):
    cohort = ehr_nb.prepare(demo, tmp_path / "c", task_file=demo / "tasks" / f"{TASK}.parquet")
    timed = cohort.events().query("table not in ['facts', 'procedure']")
    assert (len(cohort), cohort.stays[TASK].sum(), len(timed)) == (74, 9, 58_092)


def test_a_layout_chooses_the_codes(demo, anchored, tmp_path):
    layout = tmp_path / "wards.yaml"
    layout.write_text("meds: {anchor: HOSPITAL_ADMISSION, end: HOSPITAL_DISCHARGE, drop: [LAB]}")
    cohort = ehr_nb.prepare(demo, tmp_path / "c", layout=layout, min_events=1)
    assert cohort.funnel["all"] == 275
    assert "lab" in anchored.columns and "lab" not in cohort.columns


def ward(folder, rows, described=None):
    """A simulated subject, from rows of an hour, a code and a number."""
    rows = pd.DataFrame(rows, columns=["time", "code", "numeric_value"]).assign(subject_id=1)
    rows["time"] = pd.Timestamp("2024-01-01 08:00") + pd.to_timedelta(rows["time"], "h")
    for part in ("data", "metadata"):
        (folder / part).mkdir()
    rows.to_parquet(folder / "data" / "0.parquet")
    if described:
        codes = pd.DataFrame(described.items(), columns=["code", "description"])
        codes.to_parquet(folder / "metadata" / "codes.parquet")
    return ehr_nb.prepare(folder, min_events=1)


def test_bedside_codes_are_kept_apart_and_bills_are_dropped(tmp_path):
    bills = ["PROCEDURE//ICD//10//5A1935Z", "ICD9CM/428.0", "ICD10PCS/5A1935Z", "APR/720"]
    bills += ["HCFA/871", "MIMIC_IV_Discharge_Location/DIED", "HOSPITAL_DISCHARGE//DIED"]
    described = dict.fromkeys(["PROCEDURE//START//1", "PROCEDURE//END//1"], "Ventilation")
    described |= dict.fromkeys(["LAB//1//mg/dL", "LAB//2//mmol/L"], "Glucose")
    rows = [(0, "ICU_ADMISSION", None), (48, "ICU_DISCHARGE", None), (None, "GENDER//F", None)]
    rows += [(1, code, 7.0 if "LAB" in code else None) for code in [*bills, *described]]
    cohort = ward(tmp_path, [*rows, (None, "RACE//X", None)], described)
    assert cohort.dropped["data", "outcome or billing code"] == len(bills)
    assert list(cohort.features().filter(like="count")) == [
        "facts/gender/count",
        "icu_admission/icu_admission/count",
        "lab/Glucose (mg/dL)/count",
        "lab/Glucose (mmol/L)/count",
        "procedure/Ventilation (END 1)/count",
        "procedure/Ventilation (START 1)/count",
    ]
    assert cohort.stays[["sex", "ethnicity"]].iloc[0].tolist() == ["F", "X"]


def test_a_stay_is_made_once_and_ends_with_its_own_discharge(tmp_path):
    rows = [(hour, "ICU_ADMISSION", None) for hour in (0, 2000, 2000, 2000.5, 2048)]
    rows += [(hour, "ICU_DISCHARGE", None) for hour in (2048, 2148)]
    cohort = ward(tmp_path, rows)
    assert (cohort.funnel["all"], cohort.funnel["known_end"]) == (3, 2)
    assert cohort.stays["los3"].tolist() == [0, 1]


def test_meds_comes_back_unchanged(anchored, tmp_path):
    check_export(out := anchored.export(tmp_path / "meds", "meds"))
    again = ehr_nb.prepare(out, tmp_path / "again")
    assert again.fingerprint == anchored.fingerprint


def measurements(cohort):
    events = pd.concat(e.drop_columns(["names", "cells"]).to_pandas() for _, e in cohort.chunks())
    return events.sort_values(list(events), ignore_index=True)


def test_tables_with_text_ids_and_every_kind_of_label_come_back(data_folder, tmp_path):
    cohort = ehr_nb.prepare(data_folder / "eicu-demo", tmp_path / "cohort")
    check_export(out := cohort.export(tmp_path / "meds", "meds"))
    again = ehr_nb.prepare(out, tmp_path / "again")
    assert again.labels == cohort.labels
    pd.testing.assert_frame_equal(again.stays, cohort.stays)
    pd.testing.assert_frame_equal(measurements(again), measurements(cohort), atol=1e-3)

    # Another program would go by a task file, and must find the same events, minute 0 included.
    (out / "export.json").unlink()
    tasked = ehr_nb.prepare(out, tmp_path / "tasked", task_file="tasks/los3.parquet")
    assert (len(tasked), tasked.n_events) == (len(cohort), cohort.n_events)
    assert tasked.stays["los3"].sum() == cohort.stays["los3"].sum()


def test_synthetic_stays_stay_synthetic(tmp_path):
    generator = ehr_nb.train(toy_cohort(tmp_path / "c"), "generate", preset="small", epochs=1)
    synthetic = generator.generate(20, quiet=True)
    check_export(out := synthetic.export(tmp_path / "meds", "meds"))
    again = ehr_nb.prepare(out, tmp_path / "again")
    assert (again.kind, again.n_events) == ("synthetic", synthetic.n_events)
    assert again.settings["trained_on"] == synthetic.settings["trained_on"]

    synthetic.export(out, "meds")
    (out / "tasks" / "mine.parquet").touch()
    with pytest.raises(ehr_nb.InputError, match="holds other files"):
        synthetic.export(out, "meds")


def test_a_damaged_shard_is_named(demo, tmp_path):
    shutil.copytree(
        demo / "data" / "tuning", tmp_path / "meds" / "data", copy_function=shutil.copyfile
    )
    shard = tmp_path / "meds" / "data" / "0.parquet"
    whole = shard.read_bytes()
    pd.read_parquet(shard).drop(columns="time").to_parquet(shard)
    for content, said in [(shard.read_bytes(), "no column 'time'"), (whole[:-99], "cut off")]:
        shard.write_bytes(content)
        with pytest.raises(ehr_nb.InputError, match=f"0.parquet.*{said}"):
            ehr_nb.prepare(tmp_path / "meds", tmp_path / "cohort")
    assert [path.name for path in tmp_path.iterdir()] == ["meds"]
