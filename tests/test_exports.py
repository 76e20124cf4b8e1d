"""Files as hospitals hand them over: each gives its right value, or an error with the remedy.

All are made from one simulated ward, in which each of 20 stays has a sodium at hours 1, 3, ... 13.
"""

import gzip

import numpy as np
import pandas as pd
import pytest
import yaml

import ehr_nb
from ehr_nb import InputError

STAYS = pd.DataFrame({"stay_id": np.arange(990, 1010), "patient_id": np.arange(20) + 500})
STAYS["admitted"] = pd.Timestamp("2024-01-05 06:30") + pd.to_timedelta(np.arange(20) * 25, "h")
STAYS["discharged"], STAYS["died"] = STAYS["admitted"] + pd.Timedelta(days=3), np.arange(20) % 2
_ROWS = STAYS.loc[STAYS.index.repeat(7)].reset_index(drop=True)
_HOURS = pd.to_timedelta(1 + 2 * (_ROWS.index % 7), "h")
LABS = _ROWS[["stay_id"]].assign(
    taken=_ROWS["admitted"] + _HOURS, test="Sodium", result=130.5 + _ROWS.index % 7
)
STAY_KEYS = dict(file="stays", id="stay_id", patient="patient_id", start="admitted")
STAY_KEYS |= dict(end="discharged", labels={"mortality": "died"})
LAB_KEYS = dict(file="labs", stay="stay_id", time="taken", item="test", value="result")
LAB_KEYS |= dict(columns=["test", "result"])


def prepared(stays=STAYS, labs=LABS, *, stay_keys=None, lab_keys=None, others=None, **keys):
    layout = {"stays": STAY_KEYS | (stay_keys or {})}
    layout["events"] = {"labs": LAB_KEYS | (lab_keys or {})}
    frames = {"stays": stays, "labs": labs, **(others or {})}
    return ehr_nb.prepare(frames, layout=layout | keys, quiet=True)


def spelled(frame, format):
    times = frame.select_dtypes("datetime")
    return frame.assign(**{name: times[name].dt.strftime(format) for name in times})


def drafted(tables, **options):
    layout = yaml.safe_load(ehr_nb.draft_layout(tables, **options))
    return ehr_nb.prepare(tables, layout=layout, quiet=True)


def same_events(one, other):
    columns = ["minute", "item", "value"]
    pd.testing.assert_frame_equal(one.events()[columns], other.events()[columns])


@pytest.fixture(scope="module")
def clean():
    return prepared()


def test_the_clean_ward_and_its_account(capsys):
    tables = {"stays": STAYS, "labs": LABS}
    cohort = ehr_nb.prepare(tables, layout={"stays": STAY_KEYS, "events": {"labs": LAB_KEYS}})
    assert cohort.events(990)["minute"].tolist() == [60, 180, 300, 420, 540, 660]
    row = {"read": 140, "kept": 120, "events": 120, "with a number": 1, "outside window": 20}
    assert cohort.summary().to_dict("index") == {"labs": row}
    said = capsys.readouterr().err
    assert "kept 120 of 140 rows" in said and "outside window 20" in said and "990" not in said


@pytest.mark.parametrize("kind", ["csv", "parquet", "xlsx", "sheets", "windows-1252", "line ends"])
def test_frames_and_files_give_one_cohort(tmp_path, kind):
    labs = LABS.assign(test="Créatinine \N{EN DASH} plasma")
    encoding = {"encoding": kind} if kind == "windows-1252" else {}
    for name, frame in {"stays": STAYS, "labs": labs}.items():
        if kind == "sheets":
            book = tmp_path / "export.xlsx"
            with pd.ExcelWriter(book, mode="a" if book.exists() else "w") as writer:
                frame.to_excel(writer, sheet_name=name, index=False, startrow=2)
        elif kind in ("parquet", "xlsx"):
            write = frame.to_parquet if kind == "parquet" else frame.to_excel
            write(tmp_path / f"{name}.{kind}", index=False)
        else:
            text = frame.to_csv(index=False).replace("\n", "\r\n", 9 * (kind == "line ends"))
            (tmp_path / f"{name}.csv").write_bytes(text.encode(**encoding))
    if encoding:
        with pytest.raises(InputError, match=r"labs\.csv.*encoding: windows-1252"):
            ehr_nb.draft_layout(tmp_path)
    assert drafted(tmp_path, **encoding).fingerprint == prepared(labs=labs).fingerprint


def test_specimens_and_units_are_kept_apart():
    odd = LABS.index % 7 % 2 == 1
    for key, cells, names in [
        ("specimen", ["Blood", "Urine"], ["Sodium", "Sodium, Urine"]),
        ("unit", ["mg/dL", "mmol/L"], ["Sodium (mg/dL)", "Sodium (mmol/L)"]),
    ]:
        labs = LABS.assign(**{key: np.take(cells, odd.astype(int))})
        with pytest.raises(InputError, match=f"Add {key}: {key}"):
            prepared(labs=labs, lab_keys={"columns": ["test", "result", key]})
        features = drafted({"stays": STAYS, "labs": labs}).features()
        assert [features[f"labs/{name}/mean"].mean() for name in names] == [132.5, 133.5]


def test_each_cell_of_a_wide_table_is_an_event():
    wide = LABS[["stay_id", "taken"]].assign(pulse=80, systolic=[120, "-", None, 0, 0, 0, 0] * 20)
    keys = {"item": [], "value": [], "columns": ["pulse", "systolic"]}
    with pytest.raises(InputError, match=r"wide: \[pulse, systolic\]"):
        prepared(labs=wide, lab_keys=keys)
    cohort = prepared(labs=wide, lab_keys=keys | {"wide": True}, missing=["-", 0])
    assert cohort.features().filter(regex="mean|count").iloc[0].tolist() == [80, 6, 120, 1]
    assert cohort.summary().loc["labs", ["read", "kept", "events"]].tolist() == [140, 120, 140]
    assert drafted({"stays": STAYS, "labs": wide}).features()["labs/systolic/count"].eq(4).all()


def test_numbers_in_text_are_read_and_keep_their_text():
    labs = LABS.assign(result=["<0.01", ">500", "8", "8", "8", "clotted", "8"] * 20)
    cohort = prepared(labs=labs)
    assert cohort.features().filter(regex="min|max").iloc[0].tolist() == [0.01, 500]
    assert cohort.events()["text"][0].endswith("<0.01")
    assert cohort.summary().loc["labs", "with a number"] == pytest.approx(5 / 6)
    calcium = prepared(labs=LABS.assign(result="8.6 mg/dL")).events()
    assert set(calcium["value"]) == {8.6} and set(calcium["unit"]) == {"mg/dL"}


def test_a_label_with_two_values_is_binary(clean):
    words = STAYS.assign(died=STAYS["died"].map({0: "Alive", 1: "Dead"}))
    assert prepared(words).fingerprint == clean.fingerprint
    coded = STAYS.assign(died=STAYS["died"] + 1)
    with pytest.raises(InputError, match="positive"):
        prepared(coded)
    labels = {"mortality": {"column": "died", "positive": 2}}
    assert prepared(coded, stay_keys={"labels": labels}).fingerprint == clean.fingerprint


def test_facts_are_inputs_and_kept_columns_are_not():
    stays = STAYS.assign(sex=["F", "M"] * 10, sofa=[-1, 7] * 10)
    cohort = prepared(stays, stay_keys={"facts": "sex", "keep": "sofa"}, missing=-1)
    assert cohort.features()["facts/sex=F/count"].tolist() == [1, 0] * 10
    assert cohort.stays["sofa"].count() == 10 and "sofa" not in str(list(cohort.features()))
    with pytest.raises(InputError, match="min_events"):
        prepared(stays, stay_keys={"facts": "sex"}, min_events=7)


def test_a_split_column_is_followed():
    stays = STAYS.assign(part=["train"] * 15 + ["Test"] * 5)
    splits = prepared(stays, stay_keys={"split": "part"}).stays["split"]
    assert set(splits[:15]) == {"train", "valid"} and set(splits[15:]) == {"test"}
    with pytest.raises(InputError, match="patient"):
        prepared(stays.assign(patient_id=1), stay_keys={"split": "part"})


@pytest.mark.parametrize("kind", ["number", "duration"])
def test_hours_since_admission(clean, kind):
    labs = LABS.assign(taken=_HOURS if kind == "duration" else _HOURS / pd.Timedelta(hours=1))
    same_events(prepared(labs=labs, lab_keys={"time": None, "hours": "taken"}), clean)


@pytest.mark.parametrize(
    "format",
    ["%Y-%m-%d %-I:%M %p", "%d/%m/%Y %H:%M", "%-m/%-d/%y %-H:%M", "%d.%m.%Y %H:%M", "%d%b%Y:%T"],
)
def test_times_in_other_spellings_need_no_setting(clean, format):
    cohort = prepared(spelled(STAYS, "%d/%m/%Y %H:%M"), spelled(LABS, format))
    assert cohort.fingerprint == clean.fingerprint


def test_each_column_has_one_order_of_day_and_month(clean):
    both = ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"]
    stays, labs = spelled(STAYS, both[0]), spelled(LABS, both[1])
    assert prepared(stays, labs, time_format=both).fingerprint == clean.fingerprint
    with pytest.raises(InputError, match=r"'taken'.*order of day, month and year.*time_format"):
        prepared(stays, labs[:28], time_format=both)
    assert prepared(stays, labs[:28], lab_keys={"time_format": both[1]}).n_events == 24


@pytest.mark.parametrize("side", ["stays", "labs"])
def test_offsets_on_one_side_need_a_zone(clean, side):
    tables = {"stays": STAYS, "labs": LABS}
    tables[side] = spelled(tables[side], "%Y-%m-%d %H:%M:%S-05:00")
    with pytest.raises(InputError, match=r"(?=.*'taken')(?=.*'admitted').*time_zone"):
        prepared(**tables)
    assert prepared(**tables, time_zone="America/New_York").fingerprint == clean.fingerprint


def test_a_clock_change_moves_no_event(clean):
    def local(frame):
        times = frame.select_dtypes("datetime") + pd.Timedelta(days=70, hours=22)
        walls = {c: times[c].dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin") for c in times}
        return spelled(
            frame.assign(**{c: t.dt.tz_localize(None) for c, t in walls.items()}), "%F %R"
        )

    stays, labs = local(STAYS), local(LABS)
    assert prepared(stays, labs).fingerprint != clean.fingerprint
    assert prepared(stays, labs, time_zone="Europe/Berlin").fingerprint == clean.fingerprint


def test_a_date_and_a_time_apart(clean):
    labs = LABS.assign(taken_date=LABS["taken"].dt.date, taken_time=LABS["taken"].dt.time)
    labs = labs.drop(columns="taken")
    with pytest.raises(InputError, match=r"time: \[taken_date, taken_time\]"):
        prepared(labs=labs, lab_keys={"time": None, "date": "taken_date"})
    assert drafted({"stays": STAYS, "labs": labs}).fingerprint == clean.fingerprint


def test_times_with_no_hour(clean):
    assert prepared(STAYS.assign(discharged=STAYS["discharged"].dt.date)).n_events == 120
    labs = LABS.assign(taken=LABS["taken"].dt.normalize())
    with pytest.raises(InputError, match="no times of day"):
        prepared(labs=labs)
    assert prepared(labs=labs, observation_hours=24).events(990)["minute"].min() > 17 * 60


def test_ids_that_differ_only_in_their_spelling(clean):
    stays = STAYS.assign(stay_id=STAYS["stay_id"].map("{:04}".format))
    with pytest.raises(InputError, match=r"70 rows .*\(50%\).*leading zeros.*loose_ids"):
        prepared(stays)
    same_events(prepared(stays, loose_ids=True), clean)
    same_events(drafted({"stays": stays, "labs": LABS}), clean)
    assert len(prepared(stays, accept="misspelt id")) == 10
    assert prepared(STAYS[::10]).dropped["labs", "unknown stay"] == 126


def test_an_id_that_is_written_only_once_for_its_rows():
    labs = LABS.assign(stay_id=LABS["stay_id"].where(LABS.index % 7 == 0))
    with pytest.raises(InputError, match=r"120 rows .* nothing in 'stay_id'"):
        prepared(labs=labs, min_events=1)


def test_a_join_whose_key_has_two_names():
    people = {"people": pd.DataFrame({"person_no": STAYS["patient_id"], "age": range(16, 36)})}

    def joined(key):
        keys = {"join": [{"file": "people", "key": key}], "age": "age"}
        return prepared(stay_keys=keys, others=people)

    assert joined(["patient_id", "person_no"]).funnel["age"] == 18
    assert drafted({"stays": STAYS, "labs": LABS, **people}).funnel["age"] == 18
    for key in ("patient_id", "person_no", ["stay_id", "person_no"]):
        with pytest.raises(InputError, match="key"):
            joined(key)


def test_diagnosis_codes():
    def coded(version, *codes):
        rows = pd.DataFrame({"stay_id": STAYS["stay_id"][: len(codes)], "code": codes})
        keys = {"file": "codes", "stay": "stay_id", "code": "code", "version": version}
        return prepared(others={"codes": rows}, diagnoses=keys)

    with pytest.raises(InputError, match="leading zeros"):
        coded(9, 389, 845, 4280)
    assert coded(9, 38.9, 8.45, 428.0).stays["diagnosis"][:3].tolist() == [[1], [9], [7]]
    cohort = coded(10, "U07.1", "I50.9", "none given")
    assert cohort.stays["diagnosis"][:2].tolist() == [[1], [7]]
    assert cohort.summary().loc["diagnosis codes", "code without a class"] == 1


@pytest.mark.parametrize("copy", ["labs.csv.gz", "backup/labs.csv", "labs (1).csv"])
def test_a_draft_takes_a_table_once(clean, tmp_path, copy):
    (tmp_path / "backup").mkdir()
    STAYS.to_csv(tmp_path / "stays.csv", index=False)
    LABS.to_csv(tmp_path / "labs.csv", index=False)
    text = (tmp_path / "labs.csv").read_bytes()
    (tmp_path / copy).write_bytes(gzip.compress(text) if copy.endswith(".gz") else text)
    assert "is a copy of" in ehr_nb.draft_layout(tmp_path)
    same_events(drafted(tmp_path), clean)


def test_a_draft_of_a_flowsheet():
    sheet = LABS.rename(columns={"test": "FLO_MEAS_NAME", "result": "MEAS_VALUE"})
    sheet.insert(1, "ENTRY_TIME", LABS["taken"] + pd.Timedelta(minutes=30))
    sheet = sheet.rename(columns={"taken": "RECORDED_TIME"}).assign(STATUS="Final")
    sheet.loc[::7, "STATUS"] = "Canceled"
    events = drafted({"stays": STAYS, "flowsheet": sheet}).events(990)
    assert set(events["item"]) == {"Sodium"} and events["minute"].min() == 180


def test_a_draft_tells_heart_rate_from_hours_and_takes_no_label_as_an_input():
    wide = LABS[["stay_id"]].assign(HR=80, Temp=37.5, ICULOS=LABS.index % 7, SepsisLabel=0)
    events = drafted({"stays": STAYS, "hourly": wide}).events()
    assert events["item"].value_counts().to_dict() == {"HR": 140, "Temp": 140}


def test_a_word_for_death_that_the_layout_missed():
    stays = STAYS.assign(went=["Home", "Expired"] * 10)
    outcomes = {"died": {"went": "Deceased"}, "discharge": "discharged", "location": "went"}
    with pytest.raises(InputError, match="'went' has 'expired'"):
        prepared(stays, outcomes=outcomes)


def test_a_flag_after_a_number_is_no_unit():
    cohort = prepared(labs=LABS.assign(result=["2.9 L", "4", "6.1 H", "4", "4", "4", "4"] * 20))
    assert cohort.features().filter(regex="min|max").iloc[0].tolist() == [2.9, 6.1]


def test_an_item_in_another_case_is_the_same_item(clean):
    same_events(prepared(labs=LABS.assign(test=["SODIUM ", *["Sodium"] * 139])), clean)


def test_a_stray_cell_does_not_make_a_binary_label_multiclass():
    with pytest.raises(InputError, match="binary but for 1 of its cells"):
        prepared(STAYS.assign(died=["#DIV/0!", *STAYS["died"][1:]]))
