"""A simulated cohort, runs and a card in each released format open and answer as they did."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ehr_nb
from ehr_nb.fedscore import ScoreCard
from ehr_nb.fedscore.examples import trial

FORMATS = sorted((Path(__file__).parent / "stored").iterdir())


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
