"""Sweeps as a shared server treats them: killed, restarted, run twice, and with runs that fail."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster
from nbformat.v4 import new_code_cell, new_notebook

import ehr_nb
from ehr_nb.cohort.examples import toy_cohort
from ehr_nb.sweeps.grids import read_grid
from ehr_nb.sweeps.table import read_results

EHR_NB = Path(sys.executable).with_name("ehr-nb")
GRIDS = Path(__file__).parents[1] / "nbs" / "grids"
PARAMETERS = "out = None\ndata = None\nlayout = None\nmin_events = None\nx = 0\nthen = 'pass'"
BODY = """
import os, time
from pathlib import Path
from ehr_nb import InputError
from ehr_nb.sweeps.results import write_result

with open("started", "a") as log:
    print(x, os.getpid(), file=log)
exec(then)
found = {name: os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS")}
write_result(out, {"metrics": {"square": x * x}, "given": data, **found})
"""


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """A working directory with a tiny experiment, which runs the code in `then` half way."""
    monkeypatch.chdir(tmp_path)
    write_notebook(BODY)


def write_notebook(body, parameters=PARAMETERS):
    cells = [new_code_cell(parameters, metadata={"tags": ["parameters"]}), new_code_cell(body)]
    nbformat.write(new_notebook(cells=cells), "tiny.ipynb")


def grid(experiment="tiny.ipynb", **block):
    Path("grid.yaml").write_text(json.dumps({"experiment": experiment, **block}))
    return "grid.yaml"


def start(*words):
    command = [EHR_NB, "sweep", "grid.yaml", "out", "--no-report", "--workers", "2", *words]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(sweep, status=0):
    printed = sweep.communicate(timeout=200)[0]
    assert sweep.returncode == status, printed
    assert "Traceback" not in printed
    return printed


def started():
    lines = Path("started").read_text().splitlines() if Path("started").exists() else []
    return sorted(int(line.split()[0]) for line in lines)


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("waited a minute in vain")


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_sweep_leaves_no_kernel_and_repeats_nothing(stop):
    Path("stuck").touch()
    # It writes an early result, and then never lets another thread run.
    stuck = "write_result(out, {}); x and os.path.exists('stuck') and sum(range(10**15))"
    grid(fixed={"then": stuck}, grid={"x": [0, 1, 2]})
    sweep = start()
    wait_for(lambda: started() == [0, 1, 2])
    family = psutil.Process(sweep.pid).children(recursive=True)
    assert len(family) >= 4
    sweep.send_signal(stop)
    sweep.communicate(timeout=60)
    wait_for(lambda: all(map(is_gone, family)))
    assert list(read_results("out")["status"]) == ["done", "pending", "pending"]

    Path("stuck").unlink()
    assert "3 runs: 3 done" in finish(start())
    assert started() == [0, 1, 1, 2, 2]
    assert list(pd.read_csv("out/results.csv")["square"]) == [0, 1, 4]


def test_failures_stop_no_other_run():
    endings = {
        "1 / 0": "ZeroDivisionError",
        "raise InputError('no such label')": "no such label",
        "os.kill(os.getpid(), 9)": "lack of memory",
        "os.kill(os.getppid(), 9); time.sleep(999)": "lack of memory",
        "os.system('seq 60000')": "",
    }
    grid(grid={"then": list(endings)})
    assert "4 failed" in finish(start(), status=1)
    table = read_results("out")
    assert list(table["status"]) == ["failed"] * 4 + ["done"]
    for row, cause in zip(table.itertuples(), endings.values(), strict=True):
        assert cause in row.cause
        assert Path("out/runs", row.run, "notebook.ipynb").exists()


def test_a_run_is_stopped_at_its_time_limit_and_tried_again():
    grid(fixed={"then": "while not os.path.exists('go'): pass"})
    assert "time limit" in finish(start("--timeout-minutes", "0.05"), status=1)
    Path("go").touch()
    assert "1 done" in finish(start())


def test_two_sweeps_share_a_folder_and_workers_share_the_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    grid(grid={"x": [1, 2]})
    for sweep in [start("--threads", "3"), start("--threads", "3")]:
        assert "2 runs: 2 done" in finish(sweep)
    assert started() == [1, 2]
    table = read_results("out")
    assert sorted(table["CUDA_VISIBLE_DEVICES"]) == ["4", "7"]
    assert set(table["OMP_NUM_THREADS"]) == {"3"}


def test_only_what_is_new_is_run():
    raw = ehr_nb.simulate("raw", patients=30)

    def sweep(xs, **options):
        file = grid(fixed={"data": "raw", "min_events": 2}, grid={"x": xs})
        return ehr_nb.sweep(file, "out", report=False, **options)

    assert list(sweep([1], dry_run=True)["status"]) == ["pending"]
    assert not Path("out").exists()
    sweep([1])
    [cohort] = Path("out/cohorts").iterdir()
    prepared = cohort.stat().st_mtime_ns
    assert set(sweep([1, 2])["given"]) == {str(cohort.absolute())}
    assert cohort.stat().st_mtime_ns == prepared

    labs = next(raw.rglob("labevents*"))
    os.utime(labs)
    sweep([1, 2])
    assert started() == [1, 2]

    pd.read_csv(labs, dtype=str)[::2].to_csv(labs, index=False)
    sweep([1])
    assert started() == [1, 1, 2]
    assert len(read_results("out")) == len(list(Path("out/cohorts").iterdir())) == 1

    write_notebook(BODY.replace("x * x", "x * x + 1"))
    assert list(sweep([1], dry_run=True)["status"]) == ["pending"]


def test_files_that_defaults_and_nested_values_name_count_as_data():
    Path("a.csv").write_text("1")
    Path("b.csv").write_text("1")
    write_notebook(BODY, "out = None\nx = {'a'}\nthen = None\ntable = Path('a.csv')")
    grid(fixed={"then": {"tables": ["b.csv"]}})
    names = set()
    for changed in ("a.csv", "b.csv", "unused.csv"):
        names.add(ehr_nb.sweep("grid.yaml", "out", dry_run=True)["run"][0])
        Path(changed).write_text("2")
    assert len(names | {ehr_nb.sweep("grid.yaml", "out", dry_run=True)["run"][0]}) == 3


def test_data_that_changes_under_a_run_gives_no_result():
    Path("rows.csv").write_text("old")
    grid(fixed={"data": "rows.csv", "then": "Path(data).write_text('newer')"})
    with pytest.warns(UserWarning, match="1 of 1 runs failed"):
        table = ehr_nb.sweep("grid.yaml", "out", report=False)
    assert "changed during the sweep" in table["cause"][0]
    assert not list(Path("out").rglob("result.json"))


@pytest.mark.parametrize(
    ("experiment", "values", "message"),
    [
        ("reconstruct", {"latent": [[16, 16], [512, 4]]}, r"latent=\(512, 4\) is impossible"),
        ("predict", {"task": ["los3", "mortalty"]}, "Did you mean 'mortality'"),
        ("generate", {"structure": ["flat"]}, "parameter 'structure'"),
        ("audit", {"alpha": [0.05, 5]}, "at alpha=5"),
        ("fedscore", {"strategy": ["newton", "fedprox"]}, "Unknown strategy 'fedprox'"),
    ],
)
def test_a_mistake_anywhere_starts_nothing(experiment, values, message):
    with pytest.raises(ehr_nb.InputError, match=message):
        ehr_nb.sweep(grid(experiment, grid=values), "out")
    assert not Path("out").exists()


def test_a_folder_of_other_files_is_refused():
    with pytest.raises(ehr_nb.InputError, match="holds other files"):
        ehr_nb.sweep(grid(), ".")


def test_the_shipped_grids_are_possible_and_need_no_torch():
    from ehr_nb.models.plans import grid_latents

    runs = {file.stem: read_grid(file.stem) for file in GRIDS.glob("*.yaml")}
    assert len(runs) == 10
    for name in ("reconstruction", "prediction"):
        assert {tuple(run.parameters["latent"]) for run in runs[name]} == set(grid_latents())
    probe = (
        "import sys, ehr_nb\n"
        f"for name in {list(runs)}: ehr_nb.sweep(name, 'out', dry_run=True)\n"
        "assert not {'torch', 'papermill', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", probe], check=True)


def test_one_worker_two_workers_and_dask_agree_and_end_in_a_report():
    toy_cohort("cohort")
    fixed = dict(data="cohort", preset="small", width=16, max_events=32, latent=[4, 4], epochs=2)
    grid("reconstruct", fixed=fixed, grid={"encoder": ["cnn", "transformer"]})
    one = ehr_nb.sweep("grid.yaml", "one", workers=1, report=False)
    two = ehr_nb.sweep("grid.yaml", "two", workers=2)
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        many = ehr_nb.sweep("grid.yaml", "many", cluster=cluster.scheduler_address, report=False)
    assert one["token_accuracy"].nunique() == 2
    for other in (two, many):
        pd.testing.assert_frame_equal(
            one.drop(columns="seconds"), other.drop(columns="seconds"), check_exact=True
        )
    weights = [sorted(Path(out).glob("runs/*/run/*.safetensors")) for out in ("one", "two", "many")]
    assert len({tuple(file.read_bytes() for file in files) for files in weights}) == 1

    figures = {file.stem for file in Path("two/report/figures").iterdir()}
    by_score = {"reconstruct-by-latent", "reconstruct-by-cost"}
    assert figures == by_score | {"tokens", "latents", "attention-reconstruct"}
    assert "too close to call" in Path("two/report/report.html").read_text()
