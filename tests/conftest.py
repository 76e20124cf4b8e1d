"""Fixtures shared by the tests that span notebooks."""

import os
import signal
from pathlib import Path

import pytest

os.environ["PYTHONWARNINGS"] = "error::FutureWarning"  # also in the kernels and commands we start


@pytest.fixture(scope="session")
def data_folder() -> Path:
    """The folder of open demo databases, named by `EHR_NB_DATA`."""
    named = os.environ.get("EHR_NB_DATA")
    if not named:
        pytest.skip("set EHR_NB_DATA to the folder of demo databases to run this test")
    folder = Path(named).resolve()
    if not folder.is_dir():
        pytest.fail(f"EHR_NB_DATA names {folder}, which is not a folder")
    return folder


@pytest.fixture(scope="session", autouse=True)
def ctrl_c():
    """A shell's background jobs ignore Ctrl-C, and so would the commands that tests send it to."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
