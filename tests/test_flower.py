"""`ehr-nb federate`: a server and its sites as separate processes, on the loopback address."""

import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
from typer.testing import CliRunner

from ehr_nb.cli import app
from ehr_nb.fedscore.card import ScoreCard
from ehr_nb.fedscore.estimator import FedScore
from ehr_nb.fedscore.examples import trial
from ehr_nb.fedscore.study import Study

EHR_NB = Path(sys.executable).with_name("ehr-nb")
TABLE = trial()
SITES = ["East", "North", "West"]
SERVER = "server East.pub North.pub --key server.key"
EAST = "site East.csv --outcome died --key East.key --certificate server.crt"


def federate(words: str):
    return CliRunner().invoke(app, ["federate", *words.split()])


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """A working directory with each hospital's file and everyone's keys."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    for name, rows in TABLE.groupby("hospital"):
        rows.drop(columns="hospital").to_csv(f"{name}.csv", index_label="id")
    for words in ["certificate 127.0.0.1", *(f"key {name}" for name in [*SITES, "Stranger"])]:
        assert federate(words).exit_code == 0


class Run:
    """The processes of one run, on a free port."""

    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address, self.processes = f"127.0.0.1:{self.port}", []

    def start(self, words, program=(EHR_NB,)):
        process = subprocess.Popen(
            [*program, "federate", *words.split()],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # A shell's background jobs ignore Ctrl-C, and the test suite may be one.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.processes.append(process)
        return process

    def server(self, words):
        return self.start(f"server {words} --address {self.address} --out out")

    def site(self, name, words="", first=None):
        """`first` is code that the site's process runs before the command."""
        if "--insecure" not in words:
            words = f"--key {name}.key --certificate server.crt {words}"
        words = f"--outcome died --leave-out id --log {name}.jsonl {words}"
        code = f"{first}\nfrom ehr_nb.cli import main; main()"
        program = (sys.executable, "-c", code) if first else (EHR_NB,)
        return self.start(f"site {name}.csv --server {self.address} {words}", program)


@pytest.fixture
def run():
    run = Run()
    yield run
    for process in run.processes:
        with process:
            process.kill()


def wait_for(process, text):
    printed = ""
    while text not in (line := process.stdout.readline()):
        assert line, printed
        printed += line


def ended(process, status) -> str:
    printed = process.communicate(timeout=600)[0]
    assert process.returncode == status, printed
    assert "Traceback" not in printed, printed
    return printed


def log(name) -> list[dict]:
    return [json.loads(line) for line in Path(f"{name}.jsonl").read_text().splitlines()]


def test_three_sites_give_the_in_process_card_and_strangers_are_turned_away(run):
    server = run.server("East.pub North.pub West.pub --key server.key --outcome died n_variables=4")
    sites = [run.site("East"), run.site("North")]
    wait_for(server, "has joined")
    wait_for(server, "has joined")
    ports = {
        (process, tuple(connection.laddr))
        for process in run.processes
        for connection in psutil.Process(process.pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert ports <= {(server, (host, run.port)) for host in ("127.0.0.1", "::ffff:127.0.0.1")}
    assert not any(psutil.Process(process.pid).children() for process in run.processes)

    federate("certificate 127.0.0.1 --out other")
    stranger = run.site("West", "--key Stranger.key --log Stranger.jsonl")
    misled = run.site("West", "--certificate other/server.crt --log misled.jsonl")
    assert "not on the server's list" in ended(stranger, 2)
    assert "does not match the certificate" in ended(misled, 2)
    assert not any("request" in entry for entry in log("Stranger") + log("misled"))

    sites.append(run.site("West"))
    assert ended(server, 0).endswith("Open out/card.html\n")
    for site in sites:
        ended(site, 0)
    X = TABLE.drop(columns=["hospital", "died"])
    study = Study(FedScore(4), X, TABLE["died"], TABLE["hospital"])
    assert ScoreCard.load("out/card.json") == study.card
    for name, expected in [
        ("parsimony", study.parsimony(4)),
        ("evaluation", study.evaluate(study.card).table()),
    ]:
        found = pd.read_csv(f"out/{name}.csv", index_col=0)
        pd.testing.assert_frame_equal(found, expected, check_dtype=False)
        assert Path(f"out/{name}.png").read_bytes().startswith(b"\x89PNG")
    assert "consciousness" in Path("out/card.html").read_text()
    assert log("East")[1]["columns"] == list(X.columns)
    assert {"describe", "newton", "evaluate"} < {entry.get("request") for entry in log("East")}


@pytest.mark.parametrize(
    ("fate", "message"),
    [
        ("os.kill(os.getpid(), 9)", "No answer from site 'North'"),
        ("int('Mrs Example')", "Site 'North' failed for a reason of its own"),
    ],
)
def test_a_site_that_dies_or_breaks_fails_the_run_by_name(run, fate, message):
    code = f"import os, ehr_nb.fedscore.site as s; s.Site._newton = lambda *_, **__: {fate}"
    server = run.server("East.pub North.pub --key server.key")
    east, north = run.site("East"), run.site("North", first=code)
    printed = ended(server, 2)
    assert message in printed
    assert "The run failed" in ended(east, 2)
    assert not Path("out").exists()
    if "kill" in fate:
        assert log("North")[-1]["request"] == "count"
    else:
        assert "Mrs Example" not in printed + ended(north, 2)
        assert "Mrs Example" in log("North")[-1]["not_sent"]


def test_a_site_that_refuses_fails_an_insecure_run_by_name(run):
    server = run.server("East North --insecure")
    east, north = run.site("East", "--insecure --min-cell 5000"), run.site("North", "--insecure")
    assert "Site 'East' declines" in ended(server, 2)
    assert "This site declines" in ended(east, 2)
    ended(north, 2)


def test_ctrl_c_at_the_server_ends_its_sites(run):
    server, east = run.server("East.pub North.pub --key server.key"), run.site("East")
    wait_for(server, "has joined")
    server.send_signal(signal.SIGINT)
    assert "Stopped." in ended(server, 130)
    assert "was stopped" in ended(east, 2)


def test_a_site_that_never_comes_is_named(run):
    server = run.server("East.pub North.pub --key server.key --timeout 1")
    assert "'East', 'North' has not joined" in ended(server, 2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("key East", "never replaced"),
        ("key ../East", "A site's name"),
        ("certificate host:9092 --out new", "without a port"),
        ("server East.pub North.pub", "--key is missing"),
        ("server East.pub --key server.key", "two or more"),
        ("server East.pub North.key --key server.key", "North.key is not a site's .pub"),
        (f"{SERVER} East.pub", "repeats"),
        (f"{SERVER} --key server.crt", "server.crt is not the server.key"),
        (f"{SERVER} --insecure", "one or the other"),
        (f"{SERVER} n_variable=3", "Did you mean 'n_variables'"),
        (f"{SERVER} n_variables=many", "whole number"),
        (f"{SERVER} --address 9092", "HOST:PORT"),
        (f"{SERVER} --out .", "working directory"),
        ("site East.csv --outcome died --key East.key", "--certificate is missing"),
        (f"{EAST} --outcome age", "something other than yes/no"),
        (f"{EAST} --leave-out mrn", "no column 'mrn'"),
        (f"{EAST} --key East.pub", "East.pub is not a site's .key"),
        (f"{EAST} --log East.csv", ".jsonl"),
    ],
)
def test_a_mistake_is_named_before_any_connection(words, message):
    before = sorted(Path().rglob("*"))
    refused = federate(words)
    assert (refused.exit_code, message in refused.stderr) == (2, True), refused.output
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("words", [SERVER, EAST])
def test_without_flower_the_commands_say_how_to_install_it(words, monkeypatch):
    monkeypatch.setitem(sys.modules, "flwr", None)
    assert "pip install 'ehr_nb[federated]'" in federate(words).stderr
