"""What each released format stored, all of it simulated, opens and answers as it did."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import ehr_nb
from ehr_nb.cohort.examples import toy_cohort
from ehr_nb.fedscore import ScoreCard
from ehr_nb.fedscore.examples import trial
from ehr_nb.sweeps.search import report_sweep
from ehr_nb.sweeps.table import cohort_of, read_results

STORED = Path(__file__).parent / "stored"
FORMATS = sorted(STORED.iterdir())


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_format_still_opens(folder):
    cohort, then = ehr_nb.Cohort.open(folder / "cohort"), np.load(folder / "answers.npz")
    assert cohort.events()["text"].tolist() == then["text"].tolist()
    np.testing.assert_allclose(
        ehr_nb.load(folder / "reconstruct").encode(cohort), then["latents"], atol=1e-4
    )
    np.testing.assert_allclose(
        ehr_nb.load(folder / "predict").predict(cohort), then["risks"], atol=1e-4
    )
    for codes in ("fields", "learned"):
        np.testing.assert_allclose(
            ehr_nb.load(folder / codes).encode(cohort), then[codes], atol=1e-4
        )
    assert len(ehr_nb.load(folder / "fields").generate(3, labels={"mortality": 1})) == 3
    card = ScoreCard.load(folder / "card.json")
    np.testing.assert_allclose(card.risk(card.totals(trial(500)[:20])), then["card"])


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/sweep")), ids=lambda f: f.parent.name)
def test_a_stored_sweep_still_opens(folder, tmp_path):
    table, then = read_results(folder), pd.read_csv(folder / "results.csv")
    assert table["status"].tolist() == ["done", "done"]
    compared = ["run", "seed", "los3/auroc", "los3/brier", "parameters"]
    pd.testing.assert_frame_equal(table[compared], then[compared], check_dtype=False)
    for row in then.to_dict("records"):
        run = ehr_nb.load(folder / "runs" / row["run"] / "run")
        scored = run.evaluate(cohort_of(folder, row["run"]))
        assert scored["los3/brier"] == pytest.approx(row["los3/brier"], abs=1e-4)
    assert report_sweep(shutil.copytree(folder, tmp_path / "sweep")).exists()


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/meds")), ids=lambda f: f.parent.name)
def test_a_stored_meds_export_still_reads_back(folder, tmp_path):
    back, source = ehr_nb.prepare(folder, tmp_path), ehr_nb.Cohort.open(folder.parent / "cohort")
    assert (back.kind, back.labels) == (source.kind, source.labels)
    pd.testing.assert_frame_equal(back.stays, source.stays)
    pd.testing.assert_frame_equal(
        *(one.features().filter(regex="/(min|max|count)$") for one in (back, source)), rtol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "manifest", "open_it"),
    [
        ("cohort", "cohort/cohort.json", ehr_nb.Cohort.open),
        ("predict", "predict/run.json", ehr_nb.load),
        ("card.json", "card.json", ScoreCard.load),
    ],
)
def test_a_newer_format_is_refused_by_name(name, manifest, open_it, tmp_path):
    file = shutil.copytree(FORMATS[-1], tmp_path / "stored") / manifest
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    with pytest.raises(ehr_nb.InputError, match=f"{file.name} has format 99"):
        open_it(tmp_path / "stored" / name)


def sort_stays(folder):
    stays = pq.read_table(folder / "stays.parquet")
    pq.write_table(stays.sort_by("mortality"), folder / "stays.parquet")


def drop_a_stay(folder):
    pq.write_table(pq.read_table(folder / "stays.parquet")[1:], folder / "stays.parquet")


def drop_an_event(folder):
    file = folder / "events.parquet"
    events, notes = pq.read_table(file), pq.read_metadata(file).metadata
    with pq.ParquetWriter(file, events.schema) as writer:
        writer.write_table(events[1:])
        writer.add_key_value_metadata({"fingerprint": notes[b"fingerprint"]})


@pytest.mark.parametrize("edit", [sort_stays, drop_a_stay, drop_an_event])
def test_an_edited_cohort_does_not_open(edit, tmp_path):
    stored = [shutil.copytree(f / "cohort", tmp_path / f.name) for f in FORMATS]
    for folder in [*stored, toy_cohort(tmp_path / "new").folder]:
        edit(folder)
        with pytest.raises(ehr_nb.InputError, match="was changed"):
            ehr_nb.Cohort.open(folder)


@pytest.mark.parametrize("name", ["predict", "fields"])
def test_zeroed_weights_do_not_load(name, tmp_path):
    old = shutil.copytree(FORMATS[0] / name, tmp_path / "old")
    ehr_nb.load(old).save(tmp_path / "new")
    for folder, spoilt in [(old, None), (tmp_path / "new", 64)]:
        data = (folder / "weights.safetensors").read_bytes()
        spoilt = spoilt or len(data) - 8 - int.from_bytes(data[:8], "little")
        (folder / "weights.safetensors").write_bytes(data[:-spoilt] + bytes(spoilt))
        with pytest.raises(ehr_nb.InputError, match=r"weights\.safetensors is missing or damaged"):
            ehr_nb.load(folder)


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/timed")), ids=lambda f: f.parent.name)
def test_stored_whole_stays_still_give_their_hourly_risks(folder):
    cohort, then = ehr_nb.Cohort.open(folder / "cohort"), np.load(folder / "answers.npz")
    np.testing.assert_allclose(cohort.timed_labels.astype(float), then["labels"])
    for name in ("cnn", "transformer"):
        risks = ehr_nb.load(folder / name).predict(cohort, every_hours=7.5)
        np.testing.assert_allclose(risks, then[name], atol=1e-4, rtol=1e-4)
