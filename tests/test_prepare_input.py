"""A user's own tables: odd files are read rightly, and mistakes are named."""

import gzip
import traceback

import pandas as pd
import pytest
import yaml

from ehr_nb.base.errors import InputError
from ehr_nb.cohort.cohort import Cohort
from ehr_nb.ingest.prepare import prepare
from ehr_nb.simulation.simulate import simulate

# Simulated tables. Every id starts with 7701, so a message that quotes one is easy to spot.
STAYS = "visit,person,age,came,went,died\n" + "".join(
    f"77010{i},77019{i},{60 + i},2020-03-01 08:00:00,2020-03-04 08:00:00,{'yes' if i else 'no'}\n"
    for i in range(4)
)
LABS = "visit,taken,filed,test,result\n" + "".join(
    f"77010{i},2020-03-01 {hour}:30:00,2020-03-01 {hour}:45:00,urea,{hour}.5\n"
    for i in range(4)
    for hour in range(10, 18)
)
LAYOUT = """
stays: {file: stays, id: visit, patient: person, age: age, start: came, end: went,
        labels: {mortality: died}}
events:
  labs: {file: labs, stay: visit, time: taken, recorded: filed, item: test, columns: [test, result]}
"""
DAY_FIRST = LABS.replace("2020-03-01", "01/03/2020")
COMMAS = LABS.replace(",", ";").replace(".5", ",5")


def run(root, files=None, **settings):
    raw = root / "raw"
    raw.mkdir(exist_ok=True)
    clean = {"stays.csv": STAYS, "labs.csv": LABS, "ward.yaml": LAYOUT}
    for name, content in (clean | (files or {})).items():
        if content is not None:
            (raw / name).write_bytes(content.encode() if isinstance(content, str) else content)
    settings = {
        "folder": raw,
        "out": root / "new" / "cohort",
        "layout": raw / "ward.yaml",
    } | settings
    return prepare(**settings)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return run(tmp_path_factory.mktemp("clean"))


def test_the_clean_tables(clean):
    assert clean.funnel.to_dict() == {"all": 4, "age": 4, "min_stay": 4, "min_events": 4}
    assert clean.labels["mortality"].kind == "binary"
    assert clean.stays["mortality"].tolist() == [0, 1, 1, 1]
    assert sorted(clean.stays["split"]) == ["test", "train", "train", "valid"]
    first = [770100, 150, "labs", "urea", 10.5, "labs test urea result 10.5"]
    assert clean.events().drop(columns="unit").iloc[0].tolist() == first
    assert clean.features().iloc[0].tolist() == [10.5, 17.5, 10.5, 17.5, 14, 8]


SAME = {
    "tabs": {"labs.csv": LABS.replace(",", "\t")},
    "titles": {"stays.csv": "Export,,,,,\n,,,,,\n" + STAYS, "labs.csv": "\nLabs, all\n\n" + LABS},
    "mark and CRLF": {"labs.csv": ("\ufeffLabs\n\n" + LABS).replace("\n", "\r\n")},
    "extra column": {"labs.csv": LABS.replace("\n", ",more\n")},
    "blanks": {"labs.csv": LABS.replace(",", " , ")},
    "empty rows": {"stays.csv": STAYS + ",,,,,\n\n", "labs.csv": LABS + "\n,,,,\n"},
    "time zone": {
        "labs.csv": LABS.replace("-01 1", "-01T0").replace(":00,", ":00-10:00,"),
        "ward.yaml": LAYOUT + "time_zone: UTC",
    },
    "day first": {"labs.csv": DAY_FIRST, "ward.yaml": LAYOUT + "time_format: '%d/%m/%Y %H:%M:%S'"},
    "decimal commas": {"labs.csv": COMMAS, "ward.yaml": LAYOUT + "decimal: ','"},
    "utf-16": {
        "stays.csv": STAYS.encode("utf-16"),
        "labs.csv": LABS.encode("utf-16"),
        "ward.yaml": LAYOUT + "encoding: utf-16",
    },
    "typed parquet": {
        "labs.csv": None,
        "labs.parquet": pd.DataFrame(
            [line.split(",") for line in LABS.splitlines()[1:]],
            columns=["visit", "taken", "filed", "test", "result"],
        )
        .astype({"visit": float, "taken": "datetime64[ns]", "result": "float32"})
        .to_parquet(),
    },
}


@pytest.mark.parametrize("case", SAME)
def test_another_way_of_saving_gives_the_same_cohort(clean, tmp_path, case):
    assert run(tmp_path, SAME[case]).fingerprint == clean.fingerprint


def test_a_quoted_newline_late_in_a_large_file(clean, tmp_path):
    filler = "770100,2020-02-01 10:00:00,,urea,1\n" * 400_000
    late = '770103,2020-03-01 19:00:00,,note,"said ""ow"",\n770100,then slept"\n'
    cohort = run(tmp_path, {"labs.csv": LABS + filler + late})
    assert cohort.events()["text"].tolist() == [
        *clean.events()["text"],
        'labs test note result said "ow",\n770100,then slept',
    ]
    assert cohort.dropped.to_dict() == {("labs", "outside window"): 400_000}


def test_names_and_values_in_a_layout_stay_text(tmp_path):
    odd = 'µ\'s "x"); -- {i} ? $1'
    layout = yaml.safe_load(LAYOUT)
    labs = layout["events"]["labs"] | {"columns": ["test", odd], "drop": {odd: [odd, "10.5"]}}
    layout["events"], layout["stays"]["labels"] = {odd: labs}, {odd: "died"}
    header = '"' + odd.replace('"', '""') + '"'
    files = {"ward.yaml": yaml.safe_dump(layout), "labs.csv": LABS.replace("result", header)}
    cohort = run(tmp_path, files)
    assert cohort.events()["text"][0] == f"{odd} test urea {odd} 11.5"
    assert cohort.dropped.to_dict() == {(odd, "cancelled"): 4}
    assert cohort.stays[odd].sum() == 3


def test_a_few_unreadable_times_are_counted_and_announced(clean, tmp_path):
    more = "770100,yesterday,,urea,1\n770100,NULL,,urea,1\n"
    with pytest.warns(UserWarning, match="1 rows of .*labs.csv have an unreadable time"):
        cohort = run(tmp_path, {"labs.csv": LABS + more})
    assert cohort.fingerprint == clean.fingerprint
    assert cohort.dropped["labs"].to_dict() == {"no time": 1, "unreadable time": 1}


@pytest.mark.parametrize("cell", ['"1,234.5"', "1 234", "(1.5)", "\N{MINUS SIGN}1.5"])
def test_a_number_in_another_spelling_is_refused_until_it_is_called_text(tmp_path, cell):
    files = {"labs.csv": LABS.replace("10.5", cell)}
    with pytest.raises(InputError, match=r"'result' of .* plain numbers"):
        run(tmp_path, files)
    cohort = run(tmp_path, files | {"ward.yaml": LAYOUT + "thousands: none"})
    assert cohort.events()["text"][0].endswith(cell.strip('"'))
    assert cohort.features()["labs/urea/first"].tolist() == [11.5] * 4


@pytest.mark.parametrize(
    ("cell", "keys"), [('"1,234.5"', "thousands: ','"), ('"1.234,5"', "thousands: .\ndecimal: ','")]
)
def test_thousands_separators_are_read_once_named(tmp_path, cell, keys):
    cohort = run(tmp_path, {"labs.csv": LABS.replace("10.5", cell), "ward.yaml": LAYOUT + keys})
    assert cohort.features()["labs/urea/first"].tolist() == [1234.5] * 4


def test_a_row_belongs_to_each_stay_whose_window_holds_it(tmp_path):
    files = {
        "stays.csv": STAYS.replace("770191,61,2020-03-01 08", "770190,61,2020-03-01 15"),
        "labs.csv": LABS.replace("77010", "77019"),
        "ward.yaml": LAYOUT.replace("stay: visit", "patient: visit"),
    }
    cohort = run(tmp_path, files, min_events=1)
    assert len(cohort.events(770100)) == 8
    assert cohort.events(770101)["minute"].tolist() == [30, 90, 150]


def test_an_empty_table_and_one_of_strangers_add_no_events(clean, tmp_path):
    more = "".join(
        f"  {name}: {{file: {name}, stay: visit, time: taken, columns: test}}\n" for name in "ab"
    )
    files = {"a.csv": "visit,taken,test\n", "b.csv": LABS.replace("7701", "1")}
    cohort = run(tmp_path, files | {"ward.yaml": LAYOUT + more})
    assert cohort.dropped.to_dict() == {("b", "unknown stay"): 32}
    assert cohort.fingerprint == clean.fingerprint
    assert cohort.tables()["a"].empty


MISTAKES = {
    "missing table": ({"labs.csv": None}, {}, "no table 'labs'"),
    "missing column": (
        {"labs.csv": LABS.replace("filed", "x")},
        {},
        "labs.csv has no column 'filed'",
    ),
    "missing label": ({"stays.csv": STAYS.replace("died", "x")}, {}, "no column 'died'"),
    "column twice": ({"labs.csv": LABS.replace("result", "TEST")}, {}, "two columns called 'test'"),
    "no header": ({"stays.csv": STAYS.partition("\n")[2]}, {}, "stays.csv .* has a header"),
    "long cell": (
        {"labs.csv": LABS.replace("urea", "urea" * 30_000, 1)},
        {},
        "labs.csv has a cell",
    ),
    "plain login page": ({"labs.csv": "\n<!DOCTYPE html>\n<p>7701"}, {}, "labs.csv is a web page"),
    "ditto marks": (
        {"labs.csv": LABS.replace("urea,11.5", 'urea,"', 1).replace("urea,15.5", 'urea,"', 1)},
        {},
        "labs.csv: a cell has swallowed rows",
    ),
    "task file": ({}, {"task_file": "task.parquet"}, "task_file is for MEDS"),
    "empty file": ({"labs.csv": ""}, {}, "labs.csv is blank"),
    "login page": ({"labs.csv": None, "labs.csv.gz": "<html>"}, {}, "labs.csv.gz"),
    "cut-off gzip": (
        {"labs.csv": None, "labs.csv.gz": gzip.compress((LABS * 5000).encode())[:-200]},
        {},
        "labs.csv.gz.* cut off",
    ),
    "damaged parquet": (
        {
            "labs.csv": None,
            "labs.parquet": b"PAR1" + b"\xff" * 200 + SAME["typed parquet"]["labs.parquet"][204:],
        },
        {},
        "labs.parquet.* damaged",
    ),
    "ragged row": ({"labs.csv": LABS + "770100,1\n"}, {}, "labs.csv at line 34"),
    "stay twice": ({"stays.csv": STAYS.replace("770101", "770100")}, {}, "stays.csv .* 'visit'"),
    "no patient": ({"stays.csv": STAYS.replace("770191", "")}, {}, "have no 'person'"),
    "day first": ({"labs.csv": DAY_FIRST}, {}, "'taken' of .*labs.csv.*time_format"),
    "late column unreadable": ({"labs.csv": LABS.replace(":45:00", "h45")}, {}, "'filed'"),
    "stay time": ({"stays.csv": STAYS.replace("2020-03-04", "4 Mar")}, {}, "'went' .*time_format"),
    "age in words": ({"stays.csv": STAYS.replace(",61,", ",old,")}, {}, "column 'age'"),
    "decimal commas": ({"labs.csv": COMMAS}, {}, "'result' .* decimal commas"),
    "no stays": ({"stays.csv": STAYS.partition("\n")[0]}, {}, "filter 'all'"),
    "too young": ({}, {"min_age": 99}, "filter 'age'"),
    "too short": ({}, {"min_stay_hours": 99}, "filter 'min_stay'"),
    "too few events": ({}, {"observation_hours": 3}, "filter 'min_events'.*outside window: 28"),
    "unknown key": ({"ward.yaml": LAYOUT + "min_event: 3"}, {}, "unknown key 'min_event'"),
    "empty layout": ({"ward.yaml": ""}, {}, "ward.yaml"),
    "unknown layout": ({}, {"layout": "mimic"}, "Unknown layout 'mimic'"),
    "unknown database": ({}, {"layout": "auto"}, "no stay table of a known database"),
    "wrong folder": ({}, {"folder": "no such folder"}, "no such folder is not a folder"),
    "no window": ({}, {"observation_hours": 0}, "observation_hours"),
    "window as text": ({}, {"observation_hours": "12h"}, "observation_hours"),
    "window past the stay": ({}, {"observation_hours": 30}, "min_stay_hours"),
    "negative events": ({}, {"min_events": -1}, "min_events"),
    "negative seed": ({}, {"seed": -1}, "seed"),
}


@pytest.mark.parametrize("case", MISTAKES)
def test_a_mistake_is_named_and_leaves_nothing(tmp_path, case):
    files, settings, said = MISTAKES[case]
    with pytest.raises(InputError, match=said) as caught:
        run(tmp_path, files, **settings)
    printed = "".join(traceback.format_exception(caught.value))
    assert "7701" not in printed and "urea" not in printed
    assert [path.name for path in tmp_path.iterdir()] == ["raw"]


def test_a_failure_keeps_the_earlier_cohort_and_raw_tables_are_never_replaced(tmp_path):
    earlier = run(tmp_path)
    with pytest.raises(InputError, match="line 34"):
        run(tmp_path, {"labs.csv": LABS + "broken\n"})
    assert Cohort.open(earlier.folder).events().shape == (32, 7)
    assert list(earlier.folder.parent.iterdir()) == [earlier.folder]
    with pytest.raises(InputError, match="holds other files"):
        run(tmp_path, out=tmp_path / "raw")


def test_a_known_database_with_a_part_missing_or_beside_another(tmp_path):
    both, out = tmp_path / "both", tmp_path / "cohort"
    raw = simulate(both / "one", patients=5, layout="mimic-iv")
    simulate(both / "two", patients=5, layout="eicu")
    with pytest.raises(InputError, match="holds eicu and mimic-iv"):
        prepare(both, out)

    (stays,) = raw.rglob("icustays.*")
    pd.read_csv(stays).drop(columns="stay_id").to_csv(stays, index=False)
    with pytest.raises(InputError, match=r"icustays.* no column 'stay_id'"):
        prepare(raw, out)
    next(raw.rglob("d_items.*")).unlink()
    with pytest.raises(InputError, match="no table 'icu/d_items'"):
        prepare(raw, out)
