"""`ehr-nb fetch` against a server on this machine, and `ehr-nb layout` on what it fetched."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

import ehr_nb
from ehr_nb.cli import app


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if "labevents" in self.path and self.server.fault:
            self.server.fault(self)
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


def login_page(handler, length=None):
    handler.send_response(200)
    handler.send_header("Content-Length", length or "12")
    handler.end_headers()
    handler.wfile.write(b"<p>Login</p>")


@pytest.fixture
def server(data_folder, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(Handler, directory=data_folder / "mimic-iv-demo")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.asked, server.fault = [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def command(*words, status=0):
    done = CliRunner().invoke(app, list(map(str, words)))
    assert done.exit_code == status, done.output
    return done.output


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (login_page, "wrong checksum"),
        (partial(login_page, length="999"), "Cannot download"),
        (lambda handler: handler.send_error(404), "status 404"),
    ],
)
def test_a_bad_download_is_not_kept_and_the_next_call_goes_on(server, tmp_path, fault, said):
    words, server.fault = ["fetch", "mimic-iv-demo", tmp_path, "--url", server.url], fault
    assert said in command(*words, status=2)
    assert len(list((tmp_path / "hosp").iterdir())) == 3

    server.fault, server.asked = None, []
    printed = command(*words)
    assert "100%" in printed and "ODbL" in printed
    assert server.asked[0] == "/hosp/labevents.csv.gz"


def test_offline_and_other_files(server, tmp_path):
    words = ["fetch", "mimic-iv-demo", tmp_path, "--url", server.url]
    server.fault = lambda handler: handler.connection.close()
    assert "offline" in command(*words, status=2)
    (tmp_path / "hosp" / "patients.csv.gz").write_text("the full database")
    assert "left as it is" in command(*words, status=2)
    assert "Did you mean 'eicu-demo'" in command("fetch", "eicudemo", tmp_path, status=2)


def test_fetched_tables_can_be_prepared_and_drafted(server, tmp_path):
    raw, draft = (
        ehr_nb.fetch("mimic-iv-demo", tmp_path / "raw", url=server.url),
        tmp_path / "d.yaml",
    )
    assert len(ehr_nb.prepare(raw, tmp_path / "known")) == 107
    command("layout", raw, "--out", draft)
    assert "exists" in command("layout", raw, "--out", draft, status=2)
    drafted = ehr_nb.prepare(raw, tmp_path / "drafted", layout=draft)
    assert len(drafted) == 107
    kept = " ".join(column for columns in drafted.columns.values() for column in columns)
    assert "valuenum" in kept and "_id" not in kept and "comments" not in kept
