"""Every public call and command, in an order in which each finds what it needs."""

import json
import sys
from functools import partial
from importlib.resources import files
from pathlib import Path

from costs import command_cost, cost

import ehr_nb
from ehr_nb import privacy
from ehr_nb.fedscore import FedScore, Study
from ehr_nb.fedscore.examples import trial
from ehr_nb.fedscore.strategies import GRIDS
from ehr_nb.privacy.examples import patients as visits

QUICK = dict(preset="small", epochs=1)
SEED = 41


def _of_run(folder, method, *args, **options):
    getattr(ehr_nb.load(folder), method)(*args, **options)


def _of_cohort(folder, method, *args):
    getattr(ehr_nb.Cohort.open(folder), method)(*args)


def _hamming(cohort, synthetic):
    from ehr_nb.synthesis.grids import token_grids  # with torch, which other calls do without

    privacy.hamming_attack(*token_grids(cohort, synthetic))


def _compared(*rows):
    Study(FedScore(), *rows).compare(GRIDS["small"])


def _cohorts(home, n):
    raw, cohort = home / "raw", home / "cohort"
    yield "simulate", partial(cost, ehr_nb.simulate, raw, n, SEED, "eicu")
    yield "draft_layout", partial(cost, ehr_nb.draft_layout, raw)
    yield "prepare", partial(cost, ehr_nb.prepare, raw, cohort)
    for method in ("__len__", "events", "tables", "features"):
        yield (
            f"Cohort.{method.replace('__len__', 'open')}",
            partial(cost, _of_cohort, cohort, method),
        )
    for format in ("csv", "parquet", "meds"):
        yield (
            f"Cohort.export {format}",
            partial(cost, _of_cohort, cohort, "export", home / format, format),
        )
    yield "prepare meds", partial(cost, ehr_nb.prepare, home / "meds", home / "again")


def _runs(home, n):
    cohort, synthetic = home / "cohort", home / "synthetic"
    attending = dict(encoder="transformer", width=32, event_shape=(4, 16))
    for name, task, own in [
        ("reconstruct", "reconstruct", {}),
        ("predict", "los3", {}),
        ("generate", "generate", {}),
        ("transformer", "reconstruct", attending),
    ]:
        yield (
            f"train {name}",
            partial(cost, ehr_nb.train, cohort, task, home / name, quiet=True, **QUICK, **own),
        )
    yield "load", partial(cost, ehr_nb.load, home / "predict")
    stay = ehr_nb.Cohort.open(cohort).stays["stay_id"].iloc[-1] if cohort.exists() else None
    for run, method, *args in [
        ("reconstruct", "encode", cohort),
        ("predict", "predict", cohort),
        ("predict", "evaluate", cohort),
        ("predict", "explain", cohort, stay),
        ("transformer", "attention", cohort, stay),
        ("predict", "save", home / "copy"),
        ("generate", "generate", n, synthetic),
    ]:
        yield f"Run.{method}", partial(cost, _of_run, home / run, method, *args)
    for name, call in [
        ("fidelity", ehr_nb.fidelity),
        ("audit", ehr_nb.audit),
        ("hamming_attack", _hamming),
    ]:
        yield name, partial(cost, call, cohort, synthetic)


def _privacy(home, n):
    tables = [visits(2 * n, SEED + i) for i in range(3)]
    tables[0].to_csv(home / "visits.csv", index=False)
    yield "read_ehr", partial(cost, privacy.read_ehr, home / "visits.csv")
    for name in ("audit_privacy", "calc_nnaar", "calc_membership_inference"):
        yield name, partial(cost, getattr(privacy, name), *tables)
    yield (
        "compute_prevalence_metrics",
        partial(cost, privacy.compute_prevalence_metrics, tables[0], tables[2]),
    )
    for name in ("compute_discriminator_privacy", "compute_mle"):
        yield name, partial(cost, getattr(privacy, name), privacy.train_sklearn_model, *tables)
    yield (
        "evaluate_synthetic_ehr",
        partial(cost, privacy.evaluate_synthetic_ehr, *tables, mode="rf"),
    )


def _scores(home, n):
    rows = trial(25 * n, seed=SEED)
    rows.to_csv(home / "trial.csv", index=False)
    X, y, sites = rows.drop(columns=["died", "hospital"]), rows["died"], rows["hospital"]
    yield "FedScore.fit", partial(cost, FedScore().fit, X, y, sites=sites)
    yield "FedScore.fit paper", partial(cost, FedScore(preset="paper").fit, X, y, sites=sites)
    model = FedScore().fit(X[:3000], y[:3000])
    for method, *args in [
        ("predict_proba", X),
        ("evaluate", X, y, sites),
        ("parsimony", X, y, sites),
    ]:
        yield f"FedScore.{method}", partial(cost, getattr(model, method), *args)
    yield "Study.compare", partial(cost, _compared, X, y, sites)


def _commands(home, n):
    def program(name, *words):
        return partial(command_cost, [Path(sys.executable).with_name(name), *map(str, words)])

    yield "import ehr_nb", program("python", "-c", "import ehr_nb")
    yield "ehr-nb --help", program("ehr-nb", "--help")
    yield "ehr-nb layout", program("ehr-nb", "layout", home / "raw")
    data = {"data": str(home / "cohort")}
    for name, own in {
        "reconstruct": data | QUICK,
        "predict": data | QUICK | {"task": "los3"},
        "generate": data | QUICK,
        "audit": data | {"synthetic": str(home / "synthetic")},
        "fedscore": dict(
            data=str(home / "trial.csv"), outcome="died", site="hospital", grid="small"
        ),
    }.items():
        words, out = [f"{key}={value}" for key, value in own.items()], home / "runs" / name
        yield f"ehr-nb run {name}", program("ehr-nb", "run", name, *words, f"out={out}")
        notebook, given = (
            files("ehr_nb.experiments") / f"{name}.ipynb",
            json.dumps(own | {"out": f"{out}2"}),
        )
        yield (
            f"papermill {name}",
            program("papermill", notebook, home / "executed.ipynb", "-y", given),
        )
    (grid := home / "grid.yaml").write_text(
        json.dumps({"experiment": "reconstruct", "fixed": data | QUICK})
    )
    yield "ehr-nb sweep", program("ehr-nb", "sweep", grid, home / "sweep", "--no-report")
    yield "ehr-nb report", program("ehr-nb", "report", home / "sweep")
    yield "sweep, all done", partial(cost, ehr_nb.sweep, grid, home / "sweep")


def calls(home, n):
    """Names, each with a function that gives its seconds and peak GiB, for `n` patients."""
    for group in (_cohorts, _runs, _privacy, _scores, _commands):
        yield from group(home, n)
