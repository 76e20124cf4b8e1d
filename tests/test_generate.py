"""Generators from end to end: valid rows, no planted secret, resuming, and clear refusals."""

import json
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import ehr_nb
from ehr_nb import InputError
from ehr_nb.cohort.examples import toy_cohort
from ehr_nb.cohort.items import EVENT_SCHEMA
from ehr_nb.cohort.storage import drafting, write_cohort
from ehr_nb.training import loop

pytestmark = pytest.mark.filterwarnings("ignore:Most events that the model writes")

SMALL = dict(preset="small", prior_width=32, prior_layers=1, quiet=True)
LEARNED = dict(
    SMALL, codes="learned", width=32, event_tokens=32, max_events=32, latent=(32, 16), batch_size=8
)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return toy_cohort(tmp_path_factory.mktemp("toy") / "cohort", stays=100)


@pytest.fixture(scope="module")
def run(cohort):
    return ehr_nb.train(cohort, "generate", epochs=3, **SMALL)


def rows_of(cohort):
    return [row for _, events in cohort.chunks() for row in events.to_pylist()]


def rewritten(cohort, out, rows, stays=None, **changes):
    facts = {k: getattr(cohort, k) for k in ("kind", "observation_hours", "labels", "columns")}
    events = pa.Table.from_pylist(
        sorted(rows, key=lambda r: (r["stay"], r["minute"])), EVENT_SCHEMA
    )
    with drafting(out) as draft:
        write_cohort(draft, cohort.stays if stays is None else stays, [events], **facts | changes)
    return ehr_nb.Cohort.open(out)


def assert_valid(real, synthetic):
    assert synthetic.kind == "synthetic" and synthetic.columns == real.columns
    assert not set(synthetic.stays["stay_id"]) & set(real.stays["stay_id"].astype(str))
    assert synthetic.events()["minute"].between(0, 60 * real.observation_hours, "left").all()
    assert ehr_nb.fidelity(real, synthetic, labels=[]).metrics["item_rcs"] == 1


def test_synthetic_stays_are_a_cohort_like_any_other(cohort, run):
    synthetic = run.generate(80)
    assert_valid(cohort, synthetic)
    assert synthetic.labels == cohort.labels
    assert list(synthetic.features()) == list(cohort.features())
    predictor = ehr_nb.train(synthetic, "mortality", preset="small", epochs=5, quiet=True)
    assert len(predictor.predict(cohort)) == len(cohort)
    assert run.encode(cohort).shape == (len(cohort), 1, 32)


def test_a_seed_repeats_training_and_sampling(cohort, run):
    again = ehr_nb.train(cohort, "generate", epochs=3, **SMALL)
    first, second, other = run.generate(30), again.generate(30), run.generate(30, seed=1)
    assert first.fingerprint == second.fingerprint
    assert not first.events()["text"].equals(other.events()["text"])


def test_batches_join_up(run):
    with patch("ehr_nb.synthesis.generator._NUMBERS_AT_ONCE", 7 * run.method.numbers_a_stay):
        synthetic = run.generate(30, labels={"mortality": 1})
    assert synthetic.events()["stay_id"].nunique() == 30
    assert (synthetic.stays["mortality"] == 1).all()


def test_each_class_gets_its_own_ids_and_draws(run):
    alive, dead = (run.generate(50, labels={"mortality": y}).events() for y in (0, 1))
    assert not set(alive["stay_id"]) & set(dead["stay_id"])
    firsts = [events.groupby("stay_id")["text"].first().to_numpy() for events in (alive, dead)]
    assert (firsts[0] == firsts[1]).mean() < 0.2


def test_a_cohort_split_anew_is_not_judged(tmp_path):
    raw = ehr_nb.simulate(tmp_path / "raw", patients=60)
    first, other = (ehr_nb.prepare(raw, tmp_path / f"{seed}", seed=seed) for seed in (0, 1))
    synthetic = ehr_nb.train(first, "generate", max_minutes=0, **SMALL).generate(5)
    for judge in (ehr_nb.fidelity, ehr_nb.audit):
        with pytest.raises(InputError, match="one seed"):
            judge(other, synthetic)


def test_a_cohort_with_no_folder_is_removed_with_its_object(run):
    folder = run.generate(3).folder
    assert not folder.parent.exists()


@pytest.mark.parametrize(
    "pair", [("cnn", "cnn"), ("transformer", "cnn"), ("transformer", "transformer")]
)
@pytest.mark.parametrize("latent", [(256, 16), (64, 128), (128, 128), (256, 128)])
def test_each_pair_trains_and_writes_at_the_papers_latent_sizes(cohort, pair, latent):
    from ehr_nb.models.serialization import Serializer
    from ehr_nb.synthesis.generator import Generator
    from ehr_nb.synthesis.grammar import Grammar
    from ehr_nb.synthesis.labels import LabelChain
    from ehr_nb.training.settings import resolve
    from ehr_nb.training.targets import Targets

    settings = dict(
        encoder=pair[0], decoder=pair[1], latent=latent, event_tokens=16, prior_width=16
    )
    serializer, labels = Serializer.fit([cohort], 500), LabelChain.fit(Targets({}), cohort.stays)
    plan = resolve("generate", "paper", settings)
    run = Generator.untrained(*plan, Grammar.fit([cohort]), labels, serializer)
    vqvae, batch = run.method, serializer.read([cohort], run.architecture).batch(np.arange(2))
    vqvae.autoencoder.train()(batch).backward()
    assert vqvae.autoencoder.encoder.embedding.tables[0].weight.grad.abs().sum() > 0
    vqvae.eval().prior.logits.bias.data[-1] = 100  # each stay ends after one fiber
    draft = vqvae.draft(torch.ones(2, 1), np.random.default_rng(0))
    assert set(draft.events["stay"].to_pylist()) == {0, 1}
    assert vqvae.autoencoder.latent(batch).shape == (2, *latent)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Twelve patients, the first with secrets; validated on copies, so that a model overfits."""
    home = tmp_path_factory.mktemp("planted")
    toy = toy_cohort(home / "toy", stays=12)
    secrets = [
        ("labs", "sodium", 98765.0, ["item", "value", "unit"], ["sodium", "98765", "mEq/L"]),
        ("labs", "sodium", 140.0, ["item", "value", "unit"], ["sodium", "140", "Quillfeather"]),
        ("drugs", "Zanzibarol", None, ["drug"], ["Zanzibarol"]),
    ]
    usual = [
        ("labs", "sodium", value, ["item", "value", "unit"], ["sodium", f"{value:g}", "mEq/L"])
        for value in (135.0, 140.0, 145.0)
    ]
    rows = [
        dict(zip(EVENT_SCHEMA.names[:7], (stay, 10.0 * i, *event), strict=True))
        for stay in range(12)
        for i, event in enumerate(usual * (1 + (stay + 1) % 2) + secrets * (stay == 0))
    ]
    rows += [row | {"stay": row["stay"] + 12 * copy} for copy in (1, 2) for row in rows]
    stays = pd.concat([toy.stays] * 3, ignore_index=True).assign(
        stay_id=range(36), patient_id=range(36), split=np.repeat(["train", "valid", "test"], 12)
    )
    return rewritten(toy, home / "cohort", rows, stays)


@pytest.mark.parametrize("settings", [SMALL, LEARNED], ids=["fields", "learned"])
def test_an_overfitted_model_keeps_one_patients_secrets(planted, settings, tmp_path):
    hard = dict(epochs=200, learning_rate=5e-3, batch_size=12, prior_dropout=0)
    ehr_nb.train(planted, "generate", tmp_path / "run", **settings | hard)
    run = ehr_nb.load(tmp_path / "run")
    synthetic = run.generate(200)
    assert_valid(planted, synthetic)
    texts = [file.read_text("utf-8") for file in (tmp_path / "run").glob("[gv]*.json")]
    for text in [*texts, " ".join(synthetic.events()["text"])]:
        assert not any(secret in text for secret in ["98765", "Quill", "Zanzi"])
    if settings is LEARNED:  # the model does know them, and only the grammar holds them back
        given = run.given(run.labels.draw(200, rng := np.random.default_rng(0)))
        assert "Zanzibarol" in str(run.method.draft(given, rng, False).events["cells"].to_pylist())
        assert synthetic.settings["rejected_events"] > 0


def test_a_model_too_poor_is_an_error_that_leaves_nothing(cohort, tmp_path):
    with pytest.warns(UserWarning, match="invalid"):
        run = ehr_nb.train(cohort, "generate", max_minutes=0, **LEARNED)
    with pytest.raises(InputError, match="too poor"):
        run.generate(5, tmp_path / "synthetic")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("killed_at", [15, 30])
def test_either_stage_resumes_to_the_same_weights(cohort, tmp_path, killed_at):
    settings, step, steps = dict(LEARNED, epochs=2), loop.Trainer._step, []

    def counted(trainer, stays):
        steps.append(stays)
        if len(steps) == killed_at:
            raise KeyboardInterrupt
        step(trainer, stays)

    whole = ehr_nb.train(cohort, "generate", **settings)
    with patch.object(loop.Trainer, "_step", counted), patch.object(loop, "_LEAST_SECONDS", 0):
        with pytest.raises(KeyboardInterrupt):
            ehr_nb.train(cohort, "generate", tmp_path / "run", **settings)
        resumed = ehr_nb.train(cohort, "generate", tmp_path / "run", **settings)
    stage = whole.summary["steps"] // 2
    redone = len(steps) - whole.summary["steps"]
    assert redone < (killed_at - stage if killed_at > stage else killed_at)
    torch.testing.assert_close(
        resumed.method.state_dict(), whole.method.state_dict(), rtol=0, atol=0
    )
    assert [entry.name for entry in tmp_path.iterdir()] == ["run"]


def test_nothing_is_fitted_outside_the_training_split(cohort, run, tmp_path):
    held = set(np.flatnonzero(cohort.stays["split"] == "test"))
    rows = [
        row | {"item": "other", "cells": ["other"] * len(row["cells"])}
        if row["stay"] in held
        else row
        for row in rows_of(cohort)
    ]
    other = ehr_nb.train(rewritten(cohort, tmp_path / "c", rows), "generate", epochs=3, **SMALL)
    assert other.generate(20).fingerprint == run.generate(20).fingerprint


def test_cut_stays_are_compared_with_cut_stays(cohort):
    synthetic = ehr_nb.train(cohort, "generate", max_events=4, epochs=3, **SMALL).generate(200)
    real, made = (c.events().groupby("stay_id").size() for c in (cohort, synthetic))
    assert made.max() == 4 < real.min()  # so uncut, the distance would be 1
    distance = ehr_nb.fidelity(cohort, synthetic, labels=[]).metrics["length_ks"]
    assert distance == pytest.approx((made < 4).mean()) and distance < 1


def test_values_shuffled_between_stays_fail_on_use_alone(cohort, tmp_path):
    real, other = toy_cohort(tmp_path / "real", 300), toy_cohort(tmp_path / "other", 300, seed=1)
    rows, rng = rows_of(other), np.random.default_rng(0)
    lactates = [row for row in rows if row["item"] == "lactate"]
    for row, donor in zip(lactates, rng.permutation([dict(row) for row in lactates]), strict=True):
        row.update(value=donor["value"], cells=donor["cells"])
    good, bad = (
        ehr_nb.fidelity(real, c).metrics for c in (other, rewritten(other, tmp_path / "s", rows))
    )
    assert bad["value_ks"] == good["value_ks"] and bad["rce"] == good["rce"]
    assert good["mortality/auroc"] > 0.95 > 0.8 > bad["mortality/auroc"]
    assert bad["lag_gap"] > good["lag_gap"] + 0.05 and bad["told_apart"] > good["told_apart"] + 0.15


def test_a_formula_stays_text_and_a_table_name_stays_a_name(cohort, tmp_path):
    formula, table = "=cmd|' /C calc'!A0", "../up"
    rows = [
        row | {"table": table, "names": ["drug", "@note"], "cells": [row["item"], formula]}
        if row["table"] == "drugs"
        else row
        for row in rows_of(cohort)
    ]
    real = rewritten(
        cohort,
        tmp_path / "c",
        rows,
        columns={"labs": cohort.columns["labs"], table: ["drug", "@note"]},
    )
    synthetic = ehr_nb.train(real, "generate", epochs=1, **SMALL).generate(30)
    written = pd.read_csv(synthetic.export(tmp_path / "csv") / "..%2Fup.csv")
    assert set(written["'@note"]) == {"'" + formula}
    assert set(
        pd.read_parquet(synthetic.export(tmp_path / "pq", "parquet") / "..%2Fup.parquet")["@note"]
    ) == {formula}
    assert json.loads((tmp_path / "csv" / "export.json").read_text())["kind"] == "synthetic"
    with pytest.raises(InputError, match="other files"):
        synthetic.export(tmp_path / "c")


def test_mistakes_are_named(cohort, run, tmp_path):
    longer = rewritten(cohort, tmp_path / "longer", rows_of(cohort), observation_hours=24)
    for call, cause in [
        (lambda: run.generate(0), "n must be"),
        (lambda: run.generate(10**9), "at most"),
        (lambda: run.generate(5, cohort.folder), "real or simulated cohort"),
        (lambda: run.generate(5, labels={"mortality": "yes"}), "classes are"),
        (lambda: ehr_nb.train(cohort, "generate", init=run), "init"),
        (lambda: ehr_nb.train(cohort, "mortality", init=run), "init"),
        (lambda: ehr_nb.train([cohort, longer], "generate"), "observation_hours"),
        (lambda: ehr_nb.fidelity(run.generate(5), cohort), "comes first"),
        (lambda: ehr_nb.fidelity(cohort, longer), "observation_hours"),
        (lambda: cohort.export(tmp_path / "x", "xlsx"), "format"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()


@pytest.mark.parametrize("name", ["mimic-iii-demo", "mimic-iv-demo", "eicu-demo"])
def test_the_demo_databases_give_valid_stays(data_folder, tmp_path, name):
    real = ehr_nb.prepare(data_folder / name, tmp_path / "cohort")
    synthetic = ehr_nb.train(real, "generate", epochs=1, **SMALL).generate(40)
    assert_valid(real, synthetic)
    assert all(len(table) for table in synthetic.tables().values())
    if name == "mimic-iv-demo":
        labs = synthetic.tables()["labevents"]
        gaps = (pd.to_numeric(labs["value"], errors="coerce") - labs["valuenum"]).dropna()
        assert (gaps == 0).mean() > 0.97


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("settings", [SMALL, LEARNED], ids=["fields", "learned"])
def test_a_gpu_generates_repeatably(planted, settings):
    run = ehr_nb.train(planted, "generate", device="cuda", epochs=300, **settings)
    first, second = run.generate(30), run.generate(30)
    assert_valid(planted, first)
    assert first.fingerprint == second.fingerprint
