"""`ehr-nb` as a user meets it: in its own process, from another folder, with mistakes and kills."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

EHR_NB = Path(sys.executable).with_name("ehr-nb")

PARAMETERS = """
data = "tables"
out: str | None = None  # so that out=FOLDER works
latent = (4, 4)
then = "pass"
"""
BODY = """
import os, sys, time
from pathlib import Path
from tqdm import tqdm
from ehr_nb import InputError
from ehr_nb.sweeps.results import write_result

Path(out, "run").mkdir(exist_ok=True)
Path(out, "run", "weights").write_text(str(latent))
checkpoint = Path(out, ".run.checkpoint")
resumed = checkpoint.exists()
checkpoint.touch()
for _ in tqdm(range(5), desc="epochs", mininterval=0):
    sys.stderr.flush()
print("kernel", os.getpid(), file=sys.stderr, flush=True)
exec(then)
checkpoint.unlink()
print("a finding")
found = {"data": Path(data).read_text(), "latent": latent, "resumed": resumed}
write_result(out, found | {"python": sys.executable})
"""
MISTAKE = "then=raise InputError('latent is impossible')"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """A working directory with a tiny experiment, which runs the code in `then` half way."""
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    Path("tables").write_text("some rows")
    parameters = new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]})
    cells = [new_markdown_cell("# Tiny"), parameters, new_code_cell(BODY)]
    nbformat.write(new_notebook(cells=cells), "tiny.ipynb")


def ehr_nb(*words, status=0) -> subprocess.CompletedProcess:
    done = subprocess.run([EHR_NB, *words], capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def snapshot() -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


def result(folder) -> dict:
    return json.loads(Path(folder, "result.json").read_text())


def read_page(path) -> BeautifulSoup:
    page = BeautifulSoup(Path(path).read_text(encoding="utf-8"), "html.parser")
    assert not page.select("script, link, [src]:not([src^='data:'])"), "the page needs a network"
    return page


def test_a_run_leaves_notebook_report_and_result():
    Path("2024").write_text("other rows")
    done = ehr_nb("run", "tiny.ipynb", "data=2024", "latent=64,8")
    assert done.stdout == "Open outputs/tiny/report.html\n"
    assert result("outputs/tiny").items() >= {"data": "other rows", "latent": [64, 8]}.items()
    assert list(read_page("outputs/tiny/report.html").body.stripped_strings) == [
        "Tiny",
        "a finding",
    ]
    assert done.stderr.count("epochs") > 5
    outputs = nbformat.read("outputs/tiny/notebook.ipynb", 4).cells[-1].outputs
    assert "".join(output.text for output in outputs).count("epochs") == 1
    assert not psutil.pid_exists(int(done.stderr.split("kernel ")[1].split()[0]))


def test_a_run_survives_an_awkward_environment(tmp_path, monkeypatch):
    foreign = tmp_path / "jupyter" / "kernels" / "python3"
    long = tmp_path / ("long" * 30)
    for folder in [foreign, long]:
        folder.mkdir(parents=True)
    spec = {"argv": ["false"], "display_name": "Another Python", "language": "python"}
    (foreign / "kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    monkeypatch.setenv("TMPDIR", str(long))
    ehr_nb("run", "tiny.ipynb", "--out", "é {seed} [1]")
    assert Path(result("é {seed} [1]")["python"]).parent == EHR_NB.parent


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tiny"], "Unknown experiment 'tiny'"),
        (["absent.ipynb"], "no experiment at absent.ipynb"),
        (["broken.ipynb"], "Cannot read the parameters"),
        (["bare.ipynb"], "needs a cell tagged 'parameters'"),
        (["tiny.ipynb", "latnet=1"], "choose from: data, latent, then. Did you mean 'latent'?"),
        (["tiny.ipynb", "out=."], "holds other files"),
        (["tiny.ipynb", "out=tables"], "Cannot use"),
        (["tiny.ipynb", MISTAKE], "Error: latent is impossible\n"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(words, message):
    Path("broken.ipynb").write_text("{")
    nbformat.write(new_notebook(), "bare.ipynb")
    before = snapshot()
    assert message in ehr_nb("run", *words, status=2).stderr
    assert snapshot() == before


def test_a_mistake_keeps_the_earlier_result_and_a_rerun_replaces_it():
    ehr_nb("run", "tiny.ipynb", "out=out")
    before = snapshot()
    ehr_nb("run", "tiny.ipynb", "out=out", "latent=1,1", MISTAKE, status=2)
    assert snapshot() == before
    saves_notes = "then=Path('out/notes').touch(); raise InputError('no')"
    ehr_nb("run", "tiny.ipynb", "out=out", saves_notes, status=2)
    assert Path("out/notes").exists()
    ehr_nb("run", "tiny.ipynb", "out=out", "data=out/run/weights", "latent=2,2")
    assert result("out")["data"] == "[2, 2]"


def test_a_failure_keeps_its_notebook_and_is_never_taken_for_a_result():
    ehr_nb("run", "tiny.ipynb", "out=out")
    for code, cause in [
        ("sys.exit(0)", "without writing result.json"),
        ("1/0", "ZeroDivisionError"),
        ("os._exit(9)", "was killed"),
    ]:
        message = ehr_nb("run", "tiny.ipynb", "out=out", f"then={code}", status=1).stderr
        assert cause in message
        assert code in Path(message.split("The executed notebook is ")[1].strip()).read_text()
        assert not Path("out/result.json").exists()
        assert not Path("out/report.html").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_kernel_and_resumes(stop):
    command = [EHR_NB, "run", "tiny.ipynb", "out=out", "then=time.sleep(300)"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs ignore Ctrl-C, and the test suite may be one.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        try:
            # The line can be read now only if progress is passed on while the cell still runs.
            line = next(line for line in running.stderr if line.startswith("kernel"))
            kernel = psutil.Process(int(line.split()[1]))
            assert "is running" in ehr_nb("run", "tiny.ipynb", "out=out", status=2).stderr
            os.kill(running.pid, stop)
            running.communicate(timeout=120)
        finally:
            running.kill()
    deadline = time.monotonic() + 120
    with suppress(psutil.NoSuchProcess):
        while kernel.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline, "the kernel was left running"
            time.sleep(0.1)
    assert not Path("out/result.json").exists()
    ehr_nb("run", "tiny.ipynb", "out=out", MISTAKE, status=2)
    ehr_nb("run", "tiny.ipynb", "out=out")
    assert result("out")["resumed"]


def check_demo(folder: str, printed: str) -> dict[str, str]:
    """Follow the front page's links, and return the figures that it shows."""
    assert printed.splitlines()[-1] == f"Open {folder}/index.html"
    index = read_page(f"{folder}/index.html")
    links = [link["href"] for link in index.select("a")]
    assert links == [
        f"{name}/report.html"
        for name in ("reconstruct", "predict", "generate", "audit", "fedscore")
    ]
    for link in links:
        report = read_page(Path(folder, link))
        assert report.select("img")
        assert "%|" not in report.text
    return {row.th.text: row.td.text for row in index.select("tr")}


def test_the_demo_needs_no_data():
    figures = check_demo("demo", ehr_nb("demo", "--minutes", "0.02").stdout)
    assert "simulated" in read_page("demo/index.html").text
    for heading, experiment, metric in [
        ("token accuracy", "reconstruct", "token_accuracy"),
        ("hospital_mortality AUROC", "predict", "hospital_mortality/auroc"),
    ]:
        assert figures[heading] == f"{result(f'demo/{experiment}')['metrics'][metric]:.3f}"

    before = snapshot()
    words = ["run", "predict", "data=demo/cohort", "task=mortalty", "out=demo/predict"]
    assert "mortalty" in ehr_nb(*words, status=2).stderr
    assert snapshot() == before
