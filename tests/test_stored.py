"""A simulated cohort and runs, stored in each released format, open and answer as they did."""

from pathlib import Path

import numpy as np
import pytest

import ehr_nb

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
