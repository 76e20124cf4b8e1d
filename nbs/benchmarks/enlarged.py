"""A MIMIC download at any size, and the two yardsticks that `prepare` is set beside."""

import gzip
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pandas as pd

import ehr_nb

IDS = ("subject_id", "hadm_id", "stay_id", "icustay_id")
_MARK = "@@@@"


def enlarge(demo, times, out):
    """Write each patient of `demo` `times` over, with new ids, and return each table's rows."""
    rows = {}
    for source in Path(demo).rglob("*.csv.gz"):
        target = Path(out, source.relative_to(demo))
        target.parent.mkdir(parents=True, exist_ok=True)
        table = pd.read_csv(source, dtype=str, keep_default_na=False)
        if not (ids := table.columns.intersection(IDS)).size:
            shutil.copy(source, target)
            continue
        table[ids] = (_MARK + table[ids]).where(table[ids] != "", "")
        header, _, body = table.to_csv(index=False).encode().partition(b"\n")

        def copy(i, body=body):
            return gzip.compress(body.replace(_MARK.encode(), b"%d" % (1000 + i)), 1)

        with target.open("wb") as file, ThreadPoolExecutor(2) as pool:
            file.write(gzip.compress(header + b"\n"))
            file.writelines(pool.map(copy, range(times)))
        rows[source.name.lower().partition(".")[0]] = times * len(table)
    return rows


def just_read(folder):
    """DuckDB parses every cell of every file as text, and keeps nothing."""
    for file in Path(folder).rglob("*.csv.gz"):
        duckdb.execute(
            """SELECT count(COLUMNS(*))
            FROM read_csv(?, all_varchar = true, delim = ',', quote = '"', escape = '"')""",
            [str(file)],
        ).fetchall()


def features_of(folder, layout):
    """Prepare a cohort and take its features."""
    ehr_nb.prepare(folder, layout=layout, quiet=True).features()


def with_pandas(folder, out, layout):
    """The usual way: read whole tables, join them to the stays, cut the window, write out text.

    It makes no labels and accounts for no dropped row, so it does less than `prepare`.
    """

    def read(name):
        return pd.read_csv(Path(folder, f"{name}.csv.gz"), dtype=str)

    stays = read("icu/icustays").astype({"intime": "datetime64[s]", "outtime": "datetime64[s]"})
    stays = stays.sort_values("intime").drop_duplicates("hadm_id")
    stays = stays[stays["outtime"] - stays["intime"] >= pd.Timedelta(hours=24)]
    parts, keys = [], dict(zip(["patient_id", "admission_id", "stay_id"], IDS[:3], strict=True))
    for name in layout.paper:
        spec = layout.events[name]
        key = keys[spec.link[0]]
        rows = read(spec.file).merge(stays[[key, "intime"]].assign(stay=stays["stay_id"]), on=key)
        rows["hour"] = (pd.to_datetime(rows[spec.time]) - rows["intime"]) / pd.Timedelta(hours=1)
        rows = rows[rows["hour"].between(0, 12, "left")]
        for column, lookup in spec.lookup.items():
            rows[column] = rows[column].map(read(lookup.file).set_index(lookup.key)[lookup.label])
        text = rows[spec.columns].apply(
            lambda row, name=name: " ".join([name, *(f"{k} {v}" for k, v in row.dropna().items())]),
            axis=1,
        )
        parts.append(rows[["stay", "hour"]].assign(text=text))
    pd.concat(parts).sort_values(["stay", "hour"]).to_parquet(out)
