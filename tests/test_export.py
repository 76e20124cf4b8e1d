"""The notebooks are the source: the package and the stored notebooks must follow from them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def texts(folder: Path, pattern: str) -> dict[str, str]:
    return {
        str(file.relative_to(folder)): file.read_text(encoding="utf-8")
        for file in folder.rglob(pattern)
        if ".ipynb_checkpoints" not in file.parts
    }


@pytest.fixture(scope="module")
def rebuilt(tmp_path_factory):
    """A folder with nothing but the notebooks, after cleaning and exporting them."""
    folder = tmp_path_factory.mktemp("export")
    shutil.copytree(ROOT / "nbs", folder / "nbs")
    shutil.copy(ROOT / "pyproject.toml", folder)
    for command in ["nbdev-clean", "nbdev-export"]:
        subprocess.run([Path(sys.executable).with_name(command)], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize(("folder", "pattern"), [("ehr_nb", "*.py"), ("nbs", "*.ipynb")])
def test_export_and_clean_change_nothing(rebuilt, folder, pattern):
    ours, fresh = texts(ROOT / folder, pattern), texts(rebuilt / folder, pattern)
    assert fresh
    stale = sorted(name for name in ours | fresh if ours.get(name) != fresh.get(name))
    assert not stale, "run `make export`, and delete any module whose notebook is gone"


def test_experiments_are_stored_unexecuted():
    experiments = texts(ROOT / "nbs" / "experiments", "*.ipynb")
    assert experiments
    for name, text in experiments.items():
        cells = json.loads(text)["cells"]
        assert not any(cell.get("outputs") for cell in cells), f"{name} has stored outputs"
        tags = [tag for cell in cells for tag in cell["metadata"].get("tags", [])]
        assert tags.count("parameters") == 1, f"{name} needs one cell tagged 'parameters'"
        assert "injected-parameters" not in tags, f"{name} is papermill's copy"
