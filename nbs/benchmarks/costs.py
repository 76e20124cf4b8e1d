"""The time and the peak memory of one call. It imports nothing heavy, which would count."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context


def _costed(call, args, settings):
    began = time.perf_counter()
    call(*args, **settings)
    return time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def cost(call, *args, **settings):
    """Seconds and peak GiB of a call in a new process."""
    # A forked or spawned child would start from this process's own peak.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(_costed, call, args, settings).result()
