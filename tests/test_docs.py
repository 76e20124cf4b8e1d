"""Every code block of the README and the manual runs as it is written, and every link leads home.

Shell blocks run in bash. Stand-ins on the path cut trainings short, send downloads to a local
server, and keep `make` and `pip` from changing anything.
"""

import os
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import ehr_nb
from ehr_nb.fedscore.examples import trial
from ehr_nb.ingest.layout import load_layout
from ehr_nb.sweeps.grids import read_grid

ROOT, BIN = Path(__file__).parents[1], Path(sys.executable).parent
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCKS = {
    name: re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    for name, page in PAGES.items()
}
ONE_RUN = "seed=0 latent=16,16 structure=hierarchical encoder=cnn decoder=cnn preset=small"
STAND_INS = {
    "ehr-nb": f"""
        words=(); for word; do [[ $word =~ ^(max_minutes|n)= ]] || words+=("$word"); done
        case "$*" in
            demo*) words+=(--help);;  # test_install.py runs it on these tables
            fetch*) words+=(--url "$MIRROR/$2");;
            "run fedscore"*) words+=(grid=small);;
            "run generate"*) words+=(max_minutes=0.1 n=50 max_events=64);;
            run*) words+=(max_minutes=0.01);;
            *--cluster*) words+=({ONE_RUN} max_minutes=0 --no-report);;
            "sweep grid.yaml"*) words+=(--no-report);;  # which the next command draws
            sweep*) words+=(--dry-run);;
        esac
        exec "{BIN}/ehr-nb" "${{words[@]}}" """,
    "make": f'exec "{shutil.which("make")}" --dry-run -C "{ROOT}" "$@"',
    "pip": f'exec "{BIN}/pip" "$@" --dry-run --no-index --no-deps',
    "dask": f"""
        [[ $1 == scheduler ]] && set -- "$@" --port 0
        exec "{BIN}/dask" "$@" --host 127.0.0.1""",
    "srun": 'exec "$@"',
}


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def lay_out_files(code):
    """Make the files that the examples take as given. All are simulated."""
    for name in ("mimic-iv", "my-tables"):
        if re.search(rf"[ =\"]{name}\b", code) and f"fetch mimic-iv-demo {name}" not in code:
            ehr_nb.simulate(name, patients=150)
    if "data=demo/cohort" in code or "data: demo/cohort" in code:
        ehr_nb.prepare(ehr_nb.simulate("demo/raw", patients=60), "demo/cohort")
    rows = trial(3000).reset_index(names="id")
    for name, own in [("patients", rows), ("East", rows[::2]), ("West", rows[1::2])]:
        own.to_csv(f"{name}.csv", index=False)


@pytest.mark.parametrize("page", [name for name in PAGES if BLOCKS[name]])
def test_examples_run(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(text for _, text in BLOCKS[page])
    lay_out_files(code)
    Path("bin").mkdir()
    for name, script in STAND_INS.items():
        Path("bin", name).write_text(f"#!/bin/bash\n{script}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    if "ehr-nb fetch" in code:
        handler = partial(Quiet, directory=request.getfixturevalue("data_folder"))
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        request.addfinalizer(server.shutdown)
        monkeypatch.setenv("MIRROR", f"http://127.0.0.1:{server.server_port}")

    names = {}
    for language, text in BLOCKS[page]:
        if language == "python":
            exec(text, names)
        elif language == "yaml":
            is_grid = "experiment:" in text
            (file := Path("grid.yaml" if is_grid else "layout.yaml")).write_text(text)
            assert (read_grid if is_grid else load_layout)(file)
        else:
            assert language == "sh"
            done = subprocess.run(
                ["bash", "-ec", text], capture_output=True, text=True, timeout=600
            )
            assert done.returncode == 0 and "\nError: " not in f"\n{done.stderr}", (
                text + done.stderr
            )


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()
    ):
        file = PAGES[page].parent / target if target else PAGES[page]
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
