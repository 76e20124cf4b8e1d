"""What must not change a cohort: the future, the order of rows, and how the files were saved."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from ehr_nb.ingest.prepare import prepare
from ehr_nb.simulation.simulate import simulate

# For each event table, the times that must all precede the end of the window.
CLOCKS = {
    "labevents": ["charttime", "storetime"],
    "prescriptions": ["startdate", "starttime"],
    "inputevents": ["starttime", "storetime"],
    "inputevents_mv": ["starttime", "storetime"],
    "inputevents_cv": ["charttime", "storetime"],
    "lab": ["labresultoffset", "labresultrevisedoffset"],
    "medication": ["drugstartoffset", "drugorderoffset"],
    "infusiondrug": ["infusionoffset"],
    "chartevents": ["charttime", "storetime"],
    "outputevents": ["charttime", "storetime"],
    "procedureevents": ["starttime", "storetime"],
    "procedureevents_mv": ["starttime", "storetime"],
    "vitalperiodic": ["observationoffset"],
    "vitalaperiodic": ["observationoffset"],
    "nursecharting": ["nursingchartoffset", "nursingchartentryoffset"],
    "respiratorycharting": ["respchartoffset", "respchartentryoffset"],
    "intakeoutput": ["intakeoutputoffset", "intakeoutputentryoffset"],
    "treatment": ["treatmentoffset"],
}
LINKS = ["subject_id", "hadm_id", "icustay_id", "stay_id", "patientunitstayid"]
HINDSIGHT = [
    "stoptime", "enddate", "drugstopoffset", "totalamount", "originalamount", "icd_code",
    "icd9_code", "icd9code", "discharge_location", "hospital_expire_flag", "last_careunit", "los",
    "hospitaldischargestatus", "hospitaldischargelocation", "unitdischargestatus",
    "activeupondischarge", "intaketotal", "outputtotal", "nettotal", "stopped", "dischargeweight",
]  # fmt: skip


@pytest.fixture(scope="module", params=["mimic-iii", "mimic-iv", "eicu"])
def hospital(request, tmp_path_factory):
    """A simulated hospital's tables as text, and their cohort."""
    root = tmp_path_factory.mktemp(request.param)
    raw = simulate(root / "raw", patients=50, seed=1, layout=request.param)
    tables = {}
    for path in sorted(raw.rglob("*.csv*")):
        frame = pd.read_csv(path, dtype=str, keep_default_na=False)
        tables[path.name.lower().split(".")[0]] = frame.rename(columns=str.lower)
    return tables, prepare(raw, root / "cohort")


def prepared(tables, root, **settings):
    (root / "raw").mkdir(exist_ok=True)
    for name, frame in tables.items():
        frame.to_csv(root / "raw" / f"{name}.csv", index=False)
    return prepare(root / "raw", root / "cohort", **settings)


def after_window(tables, cohort, frame, column):
    """Whether a time is at or past the end of the last window of the row's patient."""
    if column.endswith("offset"):
        return pd.to_numeric(frame[column]) >= 12 * 60
    stays = tables["icustays"]
    ids = stays["stay_id" if "stay_id" in stays else "icustay_id"].astype(int)
    kept = stays[ids.isin(cohort.stays["stay_id"])]
    closes = pd.to_datetime(kept["intime"]).groupby(kept["subject_id"]).max() + pd.Timedelta("12h")
    times = pd.to_datetime(frame[column])
    if column == "startdate":
        times += pd.Timedelta("23:59:59")
    return times >= closes.reindex(frame["subject_id"]).to_numpy()


@pytest.mark.parametrize("seed", [0, 1])
def test_nothing_unknown_at_the_end_of_the_window_changes_an_event(hospital, tmp_path, seed):
    tables, cohort = hospital
    rng, changed = np.random.default_rng(seed), {}
    for name, original in tables.items():
        frame = original.copy()
        for column in frame.columns.intersection(HINDSIGHT):
            frame[column] = rng.permutation(frame[column].to_numpy())
        if "endtime" in frame:
            running = after_window(tables, cohort, frame, "endtime")
            totals = frame.columns.intersection(["amount", "amountuom", "value", "valueuom"])
            frame.loc[running, totals] = "666"
            frame.loc[running, "endtime"] = "2250-01-01 00:00:00"
        if clocks := [column for column in CLOCKS.get(name, []) if column in frame]:
            future = np.any([after_window(tables, cohort, frame, c) for c in clocks], axis=0)
            assert future.any()
            for column in frame.columns.difference([*clocks, *LINKS]):
                frame.loc[future, column] = rng.choice(frame[column].to_numpy(), future.sum())
            frame = pd.concat(
                [frame[~future], frame[future].sample(frac=2, replace=True, random_state=rng)]
            )
        changed[name] = frame

    other = prepared(changed, tmp_path)

    pd.testing.assert_frame_equal(other.events(), cohort.events())
    assert other.stays["split"].equals(cohort.stays["split"])
    assert other.fingerprint != cohort.fingerprint  # the labels did change


@pytest.mark.parametrize("seed", [0, 1])
def test_the_order_of_rows_and_columns_changes_nothing(hospital, tmp_path, seed):
    tables, cohort = hospital
    shuffled = {
        name: frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
        for name, frame in tables.items()
    }
    other = prepared(shuffled, tmp_path)
    assert other.fingerprint == cohort.fingerprint
    assert other.dropped.equals(cohort.dropped)
    assert (cohort.kind, other.kind) == ("simulated", "real")  # the marker file was not copied


def test_the_way_files_were_saved_changes_nothing(hospital, tmp_path):
    tables, cohort = hospital
    folder = tmp_path / 'Zoë\'s "data" [1]' / "files" / "site=2"
    folder.mkdir(parents=True)
    for i, (name, original) in enumerate(tables.items()):
        frame = original.assign(extra='a "b",\nc')
        for column in frame.columns.intersection([*LINKS, "itemid"]) if i % 2 else []:
            frame[column] = frame[column].str.replace(r"(\d)$", r"\1.0", regex=True)
        frame, path = frame.rename(columns=str.upper), folder / name.upper()
        if i % 3 == 0:
            frame.to_parquet(f"{path}.parquet")
        elif i % 3 == 1:
            frame.to_csv(f"{path}.csv.gz", index=False)
        else:
            options = {"sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"}
            frame.to_csv(f"{path}.CSV", index=False, **options)
    assert prepare(folder.parents[1], tmp_path / "cohort").fingerprint == cohort.fingerprint


def test_every_row_is_an_event_or_counted_as_dropped(hospital):
    tables, cohort = hospital
    summary = cohort.summary().drop(["facts", "diagnosis codes"])
    for name, row in summary.to_dict("index").items():
        assert row["read"] == len(tables.get(name, tables.get(f"{name}_mv")))
        assert row["kept"] + cohort.dropped[name].sum() == row["read"]
        assert row["events"] == row["kept"] or name.startswith("vital")


def test_a_patient_has_one_split_whatever_the_window(hospital, tmp_path):
    tables, cohort = hospital
    wider = prepared(tables, tmp_path, observation_hours=6, min_stay_hours=6, min_events=1).stays
    both = pd.concat([cohort.stays, wider])
    assert wider["patient_id"].duplicated().any()
    assert (both.groupby("patient_id")["split"].nunique() == 1).all()
    assert set(wider["split"]) == {"train", "valid", "test"}

    reseeded = prepared(tables, tmp_path, seed=1).stays
    assert (reseeded.groupby("patient_id")["split"].nunique() == 1).all()
    assert not reseeded["split"].equals(cohort.stays["split"])


def test_a_cohort_opens_without_duckdb_or_torch(tmp_path):
    program = (
        "import sys; sys.modules.update(duckdb=None, torch=None, nbdev=None, pydantic=None);"
        "from ehr_nb.cohort.examples import toy_cohort;"
        "cohort = toy_cohort(sys.argv[1]); cohort.features(); cohort.tables(); print(cohort)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "toy"], text=True)
    assert re.match(r"Cohort\(simulated: 60 stays", printed)
