"""`prepare` against a slow restatement of its rules that shares no code or layout with it."""

import csv
import gzip
import re
from collections import defaultdict
from datetime import datetime
from functools import cache

import pandas as pd
import pytest

from ehr_nb.ingest.prepare import prepare
from ehr_nb.simulation.simulate import simulate

INPUTS = (
    "itemid amount amountuom rate rateuom ordercategoryname secondaryordercategoryname "
    "ordercomponenttypedescription ordercategorydescription patientweight"
)
DOSES = "dose_val_rx dose_unit_rx form_val_disp form_unit_disp"
LABS = "itemid value valuenum valueuom"
UNIT = "patientunitstayid"
TABLES = {  # table, join, time, recorded, columns
    "mimic-iii": [
        ("labevents", "subject_id", "charttime", None, f"{LABS} flag"),
        ("prescriptions", "hadm_id", "startdate", None,
         f"drug_type drug drug_name_poe drug_name_generic prod_strength {DOSES} route"),
        ("inputevents_mv", "icustay_id", "starttime", "storetime", INPUTS),
        ("inputevents_cv", "icustay_id", "charttime", "storetime",
         "itemid amount amountuom rate rateuom originalroute originalrate originalrateuom "
         "originalsite"),
    ],
    "mimic-iv": [
        ("labevents", "subject_id", "charttime", "storetime",
         f"{LABS} ref_range_lower ref_range_upper flag priority comments"),
        ("prescriptions", "hadm_id", "starttime", None,
         f"drug_type drug prod_strength form_rx {DOSES} doses_per_24_hrs route"),
        ("inputevents", "stay_id", "starttime", "storetime", INPUTS),
    ],
    "eicu": [
        ("lab", UNIT, "labresultoffset", "labresultrevisedoffset",
         "labname labresult labresulttext labmeasurenamesystem labmeasurenameinterface"),
        ("medication", UNIT, "drugstartoffset", "drugorderoffset",
         "drugname drughiclseqno dosage routeadmin frequency loadingdose prn drugivadmixture"),
        ("infusiondrug", UNIT, "infusionoffset", None,
         "drugname drugrate infusionrate drugamount volumeoffluid patientweight"),
    ],
}  # fmt: skip
for database, key, procedures in [
    ("mimic-iii", "icustay_id", "procedureevents_mv"),
    ("mimic-iv", "stay_id", "procedureevents"),
]:
    TABLES[database] += [
        ("chartevents", key, "charttime", "storetime", LABS),
        ("outputevents", key, "charttime", "storetime", "itemid value valueuom"),
        (procedures, key, "starttime", "storetime", "itemid value valueuom location"),
    ]
TABLES["eicu"] += [
    ("vitalperiodic", UNIT, "observationoffset", None, None),
    ("vitalaperiodic", UNIT, "observationoffset", None, None),
    ("nursecharting", UNIT, "nursingchartoffset", "nursingchartentryoffset",
     "nursingchartcelltypevallabel nursingchartcelltypevalname nursingchartvalue"),
    ("respiratorycharting", UNIT, "respchartoffset", "respchartentryoffset",
     "respchartvaluelabel respchartvalue"),
    ("intakeoutput", UNIT, "intakeoutputoffset", "intakeoutputentryoffset",
     "celllabel cellvaluenumeric"),
    ("treatment", UNIT, "treatmentoffset", None, "treatmentstring"),
]  # fmt: skip
LABELS = ["hospital_mortality", "mortality", "los3", "los7", "final_acuity", "imminent_discharge"]


@cache
def rows_by(folder, table, key):
    found = [path for path in folder.rglob("*.csv*") if path.name.lower().split(".")[0] == table]
    if not found:
        return {}
    (path,) = found
    groups = defaultdict(list)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        for raw in csv.DictReader(file):
            row = {name.lower(): cell.strip() for name, cell in raw.items()}
            groups[row[key]].append(row)
    return dict(groups)


@pytest.fixture(autouse=True)
def forget_rows():
    yield
    rows_by.cache_clear()


def seconds(stay, cell):
    if not cell:
        return None
    if "intime" not in stay:
        return int(cell) * 60
    return (datetime.fromisoformat(cell) - datetime.fromisoformat(stay["intime"])).total_seconds()


def mimic_stays(folder, key):
    for (row,) in rows_by(folder, "icustays", key).values():
        (person,) = rows_by(folder, "patients", "subject_id")[row["subject_id"]]
        (visit,) = rows_by(folder, "admissions", "hadm_id")[row["hadm_id"]]
        year, length = int(row["intime"][:4]), seconds(row, row["outtime"])
        if "dob" not in person:
            age = int(person["anchor_age"]) + year - int(person["anchor_year"])
        else:
            age = year - int(person["dob"][:4]) - (row["intime"][5:10] < person["dob"][5:10])
        place = visit["discharge_location"].upper()
        died = visit["hospital_expire_flag"] == "1" or place in ("DEAD/EXPIRED", "DIED")
        end = seconds(row, (died and visit["deathtime"]) or visit["dischtime"])
        in_icu = died and None not in (end, length) and end <= length
        yield row | {
            "id": int(row[key]), "visit": row["hadm_id"], "turn": row["intime"], "age": age,
            "length": length, "end": end, "died": died, "in_icu": in_icu, "known": True,
            "place": place,
        }  # fmt: skip


def eicu_stays(folder):
    for (row,) in rows_by(folder, "patient", UNIT).values():
        status, place = row["hospitaldischargestatus"], row["hospitaldischargelocation"].upper()
        in_icu = row["unitdischargestatus"] == "Expired"
        died = in_icu or status == "Expired" or place == "DEATH"
        length = seconds(row, row["unitdischargeoffset"])
        yield row | {
            "id": int(row[UNIT]), "visit": row["patienthealthsystemstayid"],
            "turn": int(row["unitvisitnumber"]), "length": length,
            "age": int(row["age"].replace("> 89", "90") or -1),
            "end": length if in_icu else seconds(row, row["hospitaldischargeoffset"]),
            "died": died, "in_icu": in_icu, "known": died or bool(status), "place": place,
        }  # fmt: skip


def labels_of(stay, seen, opens, closes):
    place, end, died = stay["place"], stay["end"], stay["died"]
    if not place or not stay["known"]:
        destination = None
    elif place in ("HOME", "HOME HEALTH CARE", "HOME WITH HOME IV PROVIDR"):
        destination = "home"
    elif place in ("REHAB", "REHAB/DISTINCT PART HOSP", "REHABILITATION"):
        destination = "rehabilitation"
    elif place in ("SNF", "SNF-MEDICAID ONLY CERTIF", "SKILLED NURSING FACILITY"):
        destination = "skilled_nursing"
    else:
        destination = "other"
    if end is None or end < opens:
        mortality = discharge = None
    elif end > closes:
        mortality, discharge = 0, "no_discharge"
    else:
        mortality = int(died) if stay["known"] else None
        discharge = "death" if died else destination
    acuity = "death_in_icu" if stay["in_icu"] else "death_in_hospital" if died else destination
    days = stay["length"] / 86400
    in_window = died and end is not None and end < seen
    in_hospital = int(died) if stay["known"] and not in_window else None
    return [in_hospital, mortality, int(days > 3), int(days > 7), acuity, discharge]


def written(cell):
    if cell.isdigit() or not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", cell):
        return cell
    return f"{float(cell):z.4f}".rstrip("0").rstrip(".")


def events_of(folder, database, stay, window):
    for rank, (table, key, when, recorded, columns) in enumerate(TABLES[database]):
        for row in rows_by(folder, table, key).get(stay[key], []):
            stamp = row[when][:10] + " 23:59:59" if when == "startdate" and row[when] else row[when]
            time = seconds(stay, stamp)
            if time is None or not 0 <= time < window:
                continue
            if row.get(recorded) and seconds(stay, row[recorded]) >= window:
                continue
            if row.get("statusdescription") == "Rewritten" or int(row.get("cancelreason") or 0):
                continue
            if row.get("drugordercancelled") == "Yes":
                continue
            if "1" in (row.get("error"), row.get("iserror")) or row.get("itemid") == "226545":
                continue
            if columns is None:  # each filled cell is an event
                for name in row.keys() - {key, when, f"{table}id"}:
                    if row[name]:
                        yield time / 60, rank, f"{table} item {name} value {written(row[name])}"
                continue
            cells = {name: row[name] for name in columns.split()}
            if "endtime" in row and not (row["endtime"] and seconds(stay, row["endtime"]) < window):
                cells |= dict.fromkeys(
                    ["amount", "amountuom"] if columns == INPUTS else ["value", "valueuom"], ""
                )
            if table == "medication" and row["drugname"]:
                cells["drughiclseqno"] = ""
            if "itemid" in cells:
                names = rows_by(folder, "d_labitems" if rank == 0 else "d_items", "itemid")
                cells["itemid"] = names.get(row["itemid"], [{}])[0].get("label") or row["itemid"]
            pairs = [f"{k} {written(v)}" for k, v in cells.items() if v not in ("", "___")]
            yield (
                time / 60,
                rank,
                " ".join([table.replace("procedureevents_mv", "procedureevents"), *pairs]),
            )


def check_windows(folder, database, out):
    if database == "eicu":
        everyone = list(eicu_stays(folder))
    else:
        everyone = list(mimic_stays(folder, "stay_id" if database == "mimic-iv" else "icustay_id"))
    first = {}
    for stay in sorted(everyone, key=lambda stay: (stay["turn"], stay["id"])):
        first.setdefault(stay["visit"], stay["id"])
    for w, m, p, age, fewest in [(4.5, 4.5, 20, 0, 1), (30, 40, 100, 65, 12)]:
        old = [stay for stay in everyone if stay["age"] >= age]
        long = [stay for stay in old if (stay["length"] or 0) >= m * 3600]
        firsts = {stay["id"]: stay for stay in long if first[stay["visit"]] == stay["id"]}
        events = {i: sorted(events_of(folder, database, s, w * 3600)) for i, s in firsts.items()}
        kept = sorted(i for i in firsts if len(events[i]) >= fewest)

        cohort = prepare(
            folder,
            out,
            observation_hours=w,
            min_stay_hours=m,
            prediction_hours=p,
            min_age=age,
            min_events=fewest,
        )

        assert cohort.funnel.tolist() == list(map(len, [everyone, old, long, firsts, kept]))
        rows = cohort.events()
        facts = rows.query("table == 'facts' and item == 'age'")
        assert facts["value"].tolist() == [min(90, firsts[i]["age"]) for i in kept]
        rows = rows.loc[rows["table"] != "facts", ["stay_id", "minute", "text"]]
        found = rows.itertuples(index=False, name=None)
        assert list(found) == [(i, minute, text) for i in kept for minute, _, text in events[i]]
        labels = cohort.stays[LABELS].astype(object).to_numpy().tolist()
        labels = [[None if pd.isna(value) else value for value in row] for row in labels]
        assert labels == [labels_of(firsts[i], w * 3600, m * 3600, (w + p) * 3600) for i in kept]


@pytest.mark.parametrize("database", TABLES)
def test_other_windows_on_the_demo_databases(data_folder, tmp_path, database):
    check_windows(data_folder / f"{database}-demo", database, tmp_path / "cohort")


@pytest.mark.parametrize("database", TABLES)
def test_other_windows_on_a_simulated_hospital(tmp_path, database):
    folder = simulate(tmp_path / "raw", patients=60, seed=3, layout=database)
    check_windows(folder, database, tmp_path / "cohort")
