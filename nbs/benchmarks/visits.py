"""Three real tables of (patient, visit, code), ways to leak them, and the plain distance loop."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from ehr_nb.privacy import audit_privacy
from ehr_nb.privacy.examples import patients

COLUMNS = ["id", "time", "visit_codes"]
_LABS = (
    "Albumin ALP ALT AST Bilirubin BUN Cholesterol Creatinine Glucose HCO3 HCT K Lactate Mg Na "
    "PaCO2 PaO2 pH Platelets SaO2 TroponinI TroponinT WBC"
)


def _lab(data):
    events = pd.read_parquet(Path(data, "icu-challenge-2012", "events.parquet"))
    events = events[events["Parameter"].isin(_LABS.split())]
    item = events["Parameter"].astype(str)
    fifth = np.ceil(5 * events["Value"].groupby(item).rank(pct=True)).astype(int)
    return events["RecordID"], events["Minute"] // 360, item + fifth.astype(str)


def _eicu(data, file, offset, code):
    rows = pd.read_csv(Path(data, "eicu-demo", f"{file}.csv.gz"), low_memory=False)
    stays = pd.read_csv(Path(data, "eicu-demo", "patient.csv.gz"))
    rows = rows.dropna(subset=code)
    stays = stays[stays["patientunitstayid"].isin(rows["patientunitstayid"])]
    rows = rows.merge(stays.drop_duplicates("uniquepid")[["patientunitstayid"]])
    return rows["patientunitstayid"], rows[offset] // 1440, rows[code]


def visits(name, data):
    """Quintiles by six hours for "lab", else eICU rows by day, with one stay a patient."""
    if data is None:
        return patients(300, 0)[COLUMNS]
    eicu = {
        "drug": ("medication", "drugorderoffset", "drughiclseqno"),
        "diagnosis": ("diagnosis", "diagnosisoffset", "diagnosisstring"),
    }
    patient, visit, code = _lab(data) if name == "lab" else _eicu(data, *eicu[name])
    table = {"id": patient, "time": visit, "visit_codes": pd.factorize(code)[0]}
    return pd.DataFrame(table).drop_duplicates(ignore_index=True)


def dealt(table, size, rng):
    """Training, test and "synthetic" tables of `size` different patients each."""
    ids = rng.permutation(table["id"].unique())[: 3 * size]
    return [table[table["id"].isin(own)] for own in np.array_split(ids, 3)]


def replaced(copies, pool, rng):
    """A fifth of each patient's codes, rounded up, become other patients' codes."""
    shuffled = copies.sample(frac=1, random_state=rng)
    by_patient = shuffled.groupby("id")
    chosen = by_patient.cumcount() < by_patient["id"].transform("size") / 5
    others = rng.choice(pool["visit_codes"], len(shuffled))
    return shuffled.assign(visit_codes=np.where(chosen, others, shuffled["visit_codes"]))


def with_a_visit_in_front(copies, pool, rng):
    """Each patient gains another patient's first visit."""
    firsts = pool[pool["time"] == pool.groupby("id")["time"].transform("min")]
    ids = copies["id"].unique()
    donors = pd.DataFrame({"to": ids, "id": rng.choice(firsts["id"].unique(), len(ids))})
    added = donors.merge(firsts).assign(id=lambda rows: rows["to"], time=-(10**6))
    return pd.concat([copies, added[COLUMNS]])


def without_the_first_visit(copies, pool, rng):
    """Each patient with several visits loses the first."""
    times = copies.groupby("id")["time"]
    return copies[(copies["time"] > times.transform("min")) | (times.transform("nunique") == 1)]


def leaking(train, syn, share, edit, rng):
    """`syn` with patients replaced by copies of a `share` of `train`."""
    n = round(share * train["id"].nunique())
    copies = train[train["id"].isin(rng.permutation(train["id"].unique())[:n])]
    kept = syn[~syn["id"].isin(rng.permutation(syn["id"].unique())[:n])]
    return pd.concat([kept, edit(copies, syn, rng) if edit else copies])


def resampled(table, size, first_id, rng):
    """`size` patients drawn with replacement, with 30% of their codes shuffled."""
    drawn = rng.choice(table["id"].unique(), size)
    rows = pd.DataFrame({"new": first_id + np.arange(size), "id": drawn}).merge(table)
    codes, chosen = rows["visit_codes"].to_numpy().copy(), rng.random(len(rows)) < 0.3
    codes[chosen] = rng.permutation(codes[chosen])
    return rows.assign(id=rows["new"], visit_codes=codes)[COLUMNS]


def as_lists(table):
    """Each patient as a list of visits, each a set of codes."""
    sets = table.groupby(["id", "time"])["visit_codes"].agg(set)
    return [list(own) for _, own in sets.groupby("id")]


def distance(a, b):
    """The distance of two patients, a visit at a time."""
    shared = min(len(a), len(b))
    unmatched = sum(len(visit) for visit in a[shared:] + b[shared:])
    return sum(len(x ^ y) for x, y in zip(a, b, strict=False)) + unmatched + (len(a) != len(b))


def looped(xs, ys=None):
    """Each patient's distance to the nearest of `ys`, or to the nearest other of `xs`."""
    if ys is None:
        others = ((distance(x, y) for j, y in enumerate(xs) if i != j) for i, x in enumerate(xs))
    else:
        others = ((distance(x, y) for y in ys) for x in xs)
    return np.array([min(own, default=np.inf) for own in others])


def looped_nnaar(train, test, syn):
    """NNAAR of whole tables, pair by pair."""
    made, accuracies = as_lists(syn), []
    for real in map(as_lists, (test, train)):
        shares = [(looped(a, b) > looped(a)).mean() for a, b in [(real, made), (made, real)]]
        accuracies.append(np.mean(shares))
    return accuracies[0] - accuracies[1]


def looped_membership(train, test, syn):
    """The accuracy of one run of membership inference, pair by pair."""
    train, test, made = map(as_lists, (train, test, syn))
    half = min(len(train), len(test), 1000) // 2
    drawn = [t[i] for t in (train, test) for i in np.random.choice(len(t), half, replace=False)]
    distances = looped(drawn, made)
    return ((distances < np.median(distances)) == (np.arange(2 * half) < half)).mean()


def audited(data, size):
    """Patients a table, and the seconds of a whole audit of so many resampled lab patients."""
    lab, rng = visits("lab", data), np.random.default_rng(0)
    tables = [resampled(lab, size, i * size, rng) for i in range(3)]
    began = time.perf_counter()
    print(audit_privacy(*tables))
    return size, time.perf_counter() - began
