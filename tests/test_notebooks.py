"""Every notebook, each in a fresh process that has the heavy libraries loaded already.

A kernel spends seconds on importing torch, which for over a hundred notebooks is most of their
time. One that is named on the command line runs in a real kernel, as experiments do in test_cli.py.
"""

import ast
import json
import os
import sys
import types
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

NBS = Path(__file__).parents[1] / "nbs"
NOTEBOOKS = sorted([*NBS.glob("*.ipynb"), *NBS.glob("[!.]*/*.ipynb")])
LOADED = ["lightning.fabric", "matplotlib.pyplot", "pandas", "pytest", "sklearn.ensemble"]
LOADED += ["ehr_nb.ingest.prepare", "ehr_nb.tasks"]


def execute(path, filters):
    """Run each cell, and render its last value and its figures as a notebook would."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    os.chdir(path.parent)
    sys.path.insert(0, str(path.parent))
    warnings.resetwarnings()
    warnings.filters.extend(filters)  # pytest's, by which a deprecated call fails
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    for number, cell in enumerate(json.loads(path.read_bytes())["cells"], 1):
        if cell["cell_type"] == "code":
            where = f"{path.name}, cell {number}"
            tree, shown = ast.parse("".join(cell["source"]), where), None
            last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
            exec(compile(tree, where, "exec"), vars(module))
            if last:
                shown = eval(compile(ast.Expression(last.value), where, "eval"), vars(module))
            getattr(shown, "_repr_html_", shown.__repr__)()
            for figure in plt.get_fignums():
                plt.figure(figure).canvas.draw()
            plt.close("all")
    vars(module).clear()  # removes the notebook's temporary folders


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_notebook(path):
    context = get_context("forkserver")
    context.set_forkserver_preload(LOADED)
    with ProcessPoolExecutor(1, context) as pool:
        assert pool.submit(execute, path, warnings.filters).result(timeout=300) is None
