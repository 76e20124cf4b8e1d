"""What the benchmark notebooks share: their cohorts, and ways to take speed and peak memory."""

import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import count, islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import padded
import pandas as pd
import pyarrow.compute as pc
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

import ehr_nb
from ehr_nb.cohort.examples import toy_cohort
from ehr_nb.cohort.storage import drafting, write_cohort
from ehr_nb.tasks import train

DEMOS = {"MIMIC-III": "mimic-iii-demo", "MIMIC-IV": "mimic-iv-demo", "eICU": "eicu-demo"}


def open_cohort(name, data, scratch, hours=12, inputs="paper"):
    """Prepare one of the open databases under `data`; with no `data`, a toy cohort stands in."""
    out = Path(scratch, name)
    if name == "sepsis" and data is None:
        return ehr_nb.prepare(
            ehr_nb.simulate(Path(scratch, "raw"), 60), out, observation_hours="all"
        )
    if name == "sepsis":
        layout = Path(data, "..", "layouts", "sepsis-challenge-2019.yaml")
        return ehr_nb.prepare(Path(data, "sepsis-challenge-2019"), out, layout=layout)
    if data is None:
        return toy_cohort(out)
    if name in DEMOS:
        return ehr_nb.prepare(Path(data, DEMOS[name]), out, inputs=inputs)
    layout = Path(data, "..", "layouts", "icu-challenge-2012.yaml")
    return ehr_nb.prepare(
        Path(data, "icu-challenge-2012"), out, layout=layout, observation_hours=hours
    )


def copied(cohort, out, stays, labels, events=None, timed=None):
    """`cohort` with other stays and labels, and perhaps other events."""
    kept = {
        name: getattr(cohort, name) for name in ("kind", "observation_hours", "columns", "keep")
    }
    with drafting(out) as draft:
        write_cohort(
            draft,
            stays,
            events or (part for _, part in cohort.chunks()),
            labels=labels,
            timed=timed,
            **kept,
        )
    return ehr_nb.Cohort.open(out)


def fold_of(cohort, fold):
    """The stays, with one of five folds of patients as the test split."""
    stays = cohort.stays
    patient = pd.factorize(stays["patient_id"])[0]
    place = np.random.default_rng(0).permutation(patient.max() + 1)[patient]
    splits = [place % 5 == fold, place // 5 % 10 == fold]
    return stays.assign(split=np.select(splits, ["test", "valid"], "train"))


def repeated(cohort, times, out):
    """`cohort` several times over."""
    stays = pd.concat([cohort.stays] * times, ignore_index=True)
    patient = stays.groupby([stays.index // len(cohort), "patient_id"]).ngroup()
    stays = stays.assign(stay_id=stays.index, patient_id=patient)
    events = (
        part.set_column(0, "stay", pc.add(part["stay"], i * len(cohort)))
        for i in range(times)
        for _, part in cohort.chunks()
    )
    return copied(cohort, out, stays, cohort.labels, events)


def timed(call, *args):
    """The seconds that a call takes."""
    began = time.perf_counter()
    call(*args)
    return time.perf_counter() - began


def command(*words):
    """Run `ehr-nb` as a user would."""
    program = Path(sys.executable).with_name("ehr-nb")
    subprocess.run([program, *map(str, words)], check=True, capture_output=True)


def applied(cohort, out, method):
    """Stays and seconds of a run's `encode` or `predict`."""
    return len(cohort), timed(getattr(ehr_nb.load(out), method), cohort)


def generated(out, n):
    """Stays and seconds of a run's `generate`."""
    run = ehr_nb.load(out)
    return n, timed(lambda: run.generate(n, quiet=True))


@torch.no_grad()
def padded_encode(cohort, run):
    """Stays a second of padded forward passes, after one to warm up."""
    grids = [padded.grid(run.network, batch) for batch in islice(run.batches(cohort), 3)]
    seconds = [timed(lambda codes: padded.latent(run.network, codes)[0].cpu(), g) for g in grids]
    return sum(map(len, grids[1:])) / sum(seconds[1:])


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


class _Stepped(Exception):
    pass


def first_step(cohort, task):
    """Call `train` with its defaults, and leave it after one step."""

    def leave(*_):
        raise _Stepped

    with register_optimizer_step_post_hook(leave), suppress(_Stepped):
        train(cohort, task, quiet=True)


def one_epoch(cohort):
    """Train the default predictor for an epoch, and predict every stay."""
    train(cohort, "died", epochs=1, baseline=False, quiet=True).predict(cohort)


def busy_share(cohort, task, **settings):
    """The share of 30 training steps' time in which the GPU runs a kernel."""
    profile = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    steps, clock = count(1), {}

    def tick(*_):
        if (step := next(steps)) in (20, 50, 80):
            torch.cuda.synchronize()
            clock[step] = time.perf_counter()
        if step == 50:
            profile.start()
        if step == 80:
            profile.stop()
            raise _Stepped

    with register_optimizer_step_post_hook(tick), suppress(_Stepped):
        train(cohort, task, quiet=True, **settings)
    kernels = sum(event.self_device_time_total for event in profile.key_averages()) / 1e6
    return kernels / (clock[50] - clock[20])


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


def sepsis_gains(labels):
    """What an alarm at each hour gains against silence, by the 2019 challenge's utility."""
    hour = pd.Series(labels.index.get_level_values("minute") / 60, labels.index)
    t = hour - hour.where(labels == 1).groupby("stay_id").transform("min") - 6
    early, late = ((t + 12) / 6).clip(lower=-0.05), (3 - t) / 9 + 2 * (t + 6) / 9
    return np.select([t.isna(), t <= -6, t <= 3], [-0.05, early, late], 0)


def best_threshold(risk, gains):
    """The risk from which alarms gain most."""
    order = np.argsort(-risk)
    return risk[order][gains[order].cumsum().argmax()]


def utility(risk, gains, threshold):
    return gains[risk >= threshold].sum() / gains.clip(min=0).sum()
