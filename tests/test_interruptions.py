"""A kill or a full disk, at each point of writing, leaves the earlier cohort or run whole."""

import os
import resource
import signal
from multiprocessing import get_context
from pathlib import Path

import pytest
from test_notebooks import LOADED

import ehr_nb
from ehr_nb.cohort.examples import toy_cohort

TINY = dict(preset="small", epochs=1, quiet=True)


def prepare(home, seed):
    ehr_nb.prepare(home / "raw", home / "prepare" / "out", seed=seed)


def train(home, seed):
    settings = dict(width=16, max_events=32, latent=(4, 4), seed=seed, **TINY)
    ehr_nb.train(home / "cohort", out=home / "train" / "out", **settings)


def generate(home, seed):
    ehr_nb.load(home / "generator").generate(30, home / "generate" / "out", seed=seed, quiet=True)


def killed(job, home, renames):
    """Die by SIGKILL when the draft is complete and `renames` folders have been moved."""
    rename, done = Path.rename, []

    def deadly(path, target):
        if len(done) == renames:
            os.kill(os.getpid(), signal.SIGKILL)
        done.append(rename(path, target))

    Path.rename = deadly
    job(home, seed=1)


def cramped(job, home, room):
    """A file cannot grow past `room` bytes, and the write fails as it does on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    with pytest.raises(ehr_nb.InputError, match="disk is full"):
        job(home, seed=1)


def exit_code(*call):
    context = get_context("forkserver")
    context.set_forkserver_preload(LOADED)
    process = context.Process(target=call[0], args=call[1:])
    process.start()
    process.join()
    return process.exitcode


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("job", [prepare, train, generate])
def test_the_earlier_product_stays_whole(job, tmp_path):
    ehr_nb.simulate(tmp_path / "raw", patients=40)
    cohort = toy_cohort(tmp_path / "cohort")
    if job is generate:
        ehr_nb.train(cohort, "generate", tmp_path / "generator", **TINY)
    job(tmp_path, seed=0)
    out, open_it = (
        tmp_path / job.__name__ / "out",
        ehr_nb.load if job is train else ehr_nb.Cohort.open,
    )

    def contents():
        open_it(out)
        return {file.name: file.read_bytes() for file in out.iterdir()}

    earlier = contents()
    for renames in (0, 1):
        assert exit_code(killed, job, tmp_path, renames) == -signal.SIGKILL
        assert contents() == earlier
    for room in (1000, max(map(len, earlier.values())) // 2):
        assert exit_code(cramped, job, tmp_path, room) == 0
        assert contents() == earlier

    job(tmp_path, seed=1)
    assert contents() != earlier
    assert list(out.parent.iterdir()) == [out]
