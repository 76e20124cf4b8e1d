"""The package works once installed, away from the checkout, on each real demo database."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NOT_SOURCE = shutil.ignore_patterns(".*", "*.egg-info", "build", "demo", "dist", "outputs")


def call(*command, **options) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source: Path) -> str:
    """Build the sdist, and the wheel from that."""
    call(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    return str(next(source.glob("dist/*.whl")))


def git_url(source: Path) -> str:
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for command in [["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]]:
        call("git", *identity, *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.fixture(scope="module")
def installed(request, tmp_path_factory) -> Path:
    """A new environment with its own copy of the package, and this one's dependencies."""
    folder = tmp_path_factory.mktemp("install")
    source, prefix = folder / "source", folder / "venv"
    shutil.copytree(ROOT, source, ignore=NOT_SOURCE)
    venv.create(prefix, symlinks=True)
    # Python reads no .pth file in a folder added this way, so the editable install stays hidden.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(prefix)}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    call(prefix / "bin/python", "-m", "pip", "install", *options, request.param(source), cwd=folder)
    shutil.rmtree(source)
    return prefix


def check_shipped_files(prefix: Path, away: Path) -> None:
    probe = "import ehr_nb; print(ehr_nb.__path__[0])"
    package = Path(call(prefix / "bin/python", "-c", probe, cwd=away).strip())
    assert package.is_relative_to(prefix)
    assert (package / "py.typed").exists()
    for folder, pattern in [("experiments", "*.ipynb"), ("layouts", "*.yaml"), ("grids", "*.yaml")]:
        expected = {file.name for file in (ROOT / "nbs" / folder).glob(pattern)}
        assert expected
        assert {file.name for file in (package / folder).glob(pattern)} == expected


@pytest.mark.parametrize("installed", [wheel, git_url], indirect=True)
def test_installation_is_complete(installed, tmp_path):
    check_shipped_files(installed, tmp_path)
    assert "demo" in call(installed / "bin/ehr-nb", "--help", cwd=tmp_path)


@pytest.mark.parametrize(
    ("installed", "database", "stays"),
    [(wheel, "mimic-iv-demo", 107)],
    indirect=["installed"],
)
def test_installed_demo_runs_on_real_tables(data_folder, installed, database, stays, tmp_path):
    # nbconvert's templates are borrowed too; they are data files, outside the packages.
    environment = os.environ | {"JUPYTER_PATH": str(Path(sys.prefix, "share", "jupyter"))}
    command = [installed / "bin/ehr-nb", "demo", "--data", data_folder / database]
    printed = call(*command, "--minutes", "0.02", cwd=tmp_path, env=environment)
    assert printed.splitlines()[-1] == "Open demo/index.html"
    assert "hospital_mortality AUROC" in (tmp_path / "demo/index.html").read_text()
    for experiment in ["reconstruct", "predict", "generate"]:
        folder = tmp_path / "demo" / experiment
        result = json.loads((folder / "result.json").read_text())
        assert (result["cohort"]["kind"], result["cohort"]["stays"]) == ("real", stays)
        executed = json.loads((folder / "notebook.ipynb").read_text())
        assert Path(executed["metadata"]["papermill"]["input_path"]).is_relative_to(installed)
