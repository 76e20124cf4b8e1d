"""Speed and peak memory of the fast path and the padded pass, each in a process of its own."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import padded
import torch

import ehr_nb
from ehr_nb.data.examples import toy_cohort
from ehr_nb.training.train import train

DEMOS = {"MIMIC-III": "mimic-iii-demo", "MIMIC-IV": "mimic-iv-demo", "eICU": "eicu-demo"}


def open_cohort(name, data, scratch, hours=12):
    """Prepare one of the open databases under `data`; with no `data`, a toy cohort stands in."""
    out = Path(scratch, name)
    if data is None:
        return toy_cohort(out)
    if name in DEMOS:
        return ehr_nb.prepare(Path(data, DEMOS[name]), out)
    layout = Path(data, "..", "layouts", "icu-challenge-2012.yaml")
    return ehr_nb.prepare(
        Path(data, "icu-challenge-2012"), out, layout=layout, observation_hours=hours
    )


def through_train(cohort, out, **settings):
    """Stays trained on, and the seconds of the whole call: tokenising, validation and test too."""
    began = time.perf_counter()
    run = train(cohort, out=out, quiet=True, **settings)
    seconds = time.perf_counter() - began
    return run.history["epoch"].iloc[-1] * (cohort.stays["split"] == "train").sum(), seconds


def padded_steps(cohort, out, steps):
    """Stays and seconds of bare optimiser steps on the padded grid, after one to warm up."""
    run = ehr_nb.load(out)
    network, corpus = run.network.train(), run.serializer.read([cohort], run.architecture)
    optimizer = torch.optim.Adam(network.parameters(), run.schedule.learning_rate, fused=True)
    device, size = run.summary["device"], run.schedule.batch_size
    truth = torch.tensor(run.targets.matrix(cohort.stays), dtype=torch.float32, device=device)
    rng, clock = np.random.default_rng(0), []
    for _ in range(1 + steps):
        stays = rng.choice(len(cohort), size, replace=False)
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            loss = padded.loss(network, corpus.batch(stays), truth[stays])
        loss.backward()
        optimizer.step()
        loss.item()  # waits for a GPU
        clock.append(time.perf_counter())
    return steps * size, clock[-1] - clock[0]


def _measured(job, args, settings):
    stays, seconds = job(*args, **settings)
    if torch.cuda.is_initialized():
        return stays / seconds, torch.cuda.max_memory_allocated() / 2**30
    return stays / seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure(job, *args, **settings):
    """Stays a second and peak GiB of `job`: the GPU's memory if it used one, else the process's."""
    # A forked or spawned child would start from this process's own peak.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(_measured, job, args, settings).result()
