"""The Python examples of the README and the manual run as they are written."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("page", "made"),
    [
        ("README.md", "demo/run"),
        ("docs/training.md", "demo/run"),
        ("docs/synthesis.md", "demo/tables"),
        ("docs/privacy.md", "demo"),
        ("docs/fedscore.md", "demo"),
    ],
)
def test_examples_run(page, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(block, names)
    assert list(Path(made).iterdir())
