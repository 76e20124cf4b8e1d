"""The time and the peak memory of one call. It imports nothing heavy, which would count."""

import resource
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context


def _costed(call, args, settings):
    began = time.perf_counter()
    call(*args, **settings)
    peaks = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return time.perf_counter() - began, max(peak.ru_maxrss for peak in peaks) / 2**20


def cost(call, *args, **settings):
    """Seconds and peak GiB of a call in a new process, or of the largest that it starts."""
    # A forked or spawned child would start from this process's own peak.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(_costed, call, args, settings).result()


def command_cost(words):
    """The same for a program."""
    return cost(subprocess.run, words, check=True, capture_output=True)
