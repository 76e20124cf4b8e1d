"""The ragged, de-duplicated networks compute what a plain padded pass of the same weights does."""

import numpy as np
import padded
import pytest
import torch

import ehr_nb
from ehr_nb.cohort.labels import Label
from ehr_nb.models.architecture import Architecture
from ehr_nb.models.batches import unpack
from ehr_nb.models.serialization import Serializer
from ehr_nb.models.vocabulary import END, LAST_EVENT
from ehr_nb.training.objectives import build
from ehr_nb.training.targets import Targets

# Limits tight enough that some events and stays fill their grid to the edge.
NARROW = dict(width=16, event_tokens=32, max_events=32, event_shape=(4, 8))
BOTH = dict(NARROW, encoder="transformer", decoder="transformer")
FLAT = dict(structure="flat", max_tokens=1024, latent=(16, 4))
ARCHITECTURES = [
    dict(NARROW, latent=(32, 4)),
    dict(NARROW, latent=(32, 4), shortcuts=True),
    dict(NARROW, latent=(8, 2), shortcuts=True),
    dict(NARROW, latent=(1, 16)),
    dict(NARROW, latent=(32, 32), event_shape=(2, 16)),
    dict(NARROW, latent=(32, 4), encoder="transformer"),
    dict(BOTH, latent=(8, 2)),
    dict(BOTH, latent=(8, 32), pooling="cls", decoding="autoregressive"),
    dict(BOTH, latent=(1, 64), pooling="mean", decoding="unpooled"),
    dict(BOTH, latent=(4, 8), decoding="joined", attention="performer"),
    dict(NARROW, **FLAT, shortcuts=True),
    dict(NARROW, **FLAT, encoder="transformer"),
    dict(BOTH, **FLAT, attention="performer"),
    dict(BOTH, **FLAT | {"max_tokens": 64}, decoding="autoregressive"),
]
LABELS = {"reconstruct": {}, "predict": {"any": Label("multilabel", (1, 2))}}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    home = tmp_path_factory.mktemp("fast")
    return ehr_nb.prepare(ehr_nb.simulate(home / "raw", patients=30), home / "cohort")


def example(cohort, settings, job, stays=(0, 1, 2, 1, 7, 9)):
    architecture, serializer = Architecture(**settings), Serializer.fit([cohort], 500)
    corpus = serializer.read([cohort], architecture)
    torch.manual_seed(0)
    network = build(architecture, len(serializer.vocabulary), Targets(LABELS[job]))
    return network.double().eval(), corpus, corpus.batch(np.array(stays))


def assert_same_as_padded(network, batch):
    truth = torch.rand(len(batch.events.rows), 2).round().double()
    torch.testing.assert_close(
        network.latent(batch), padded.latent(network, padded.grid(network, batch))[0]
    )
    fast, slow = network(batch, truth), padded.loss(network, batch, truth)
    torch.testing.assert_close(fast, slow)
    weights = list(network.parameters())
    gradients = [torch.autograd.grad(loss, weights) for loss in (fast, slow)]
    torch.testing.assert_close(*gradients)
    assert all(gradient.any() for gradient in gradients[0])


@pytest.mark.parametrize("job", LABELS)
@pytest.mark.parametrize("settings", ARCHITECTURES, ids=str)
def test_outputs_and_gradients_equal_the_padded_pass(cohort, settings, job):
    network, _, batch = example(cohort, settings, job)
    assert len(batch.texts.rows) < len(batch.events.values)
    assert_same_as_padded(network, batch)


def test_the_papers_full_size_on_real_stays(data_folder, tmp_path):
    cohort = ehr_nb.prepare(data_folder / "mimic-iv-demo", tmp_path / "cohort")
    network, _, batch = example(cohort, {}, "reconstruct", stays=[3])
    assert_same_as_padded(network, batch)


@pytest.mark.parametrize("settings", ARCHITECTURES, ids=str)
def test_reading_equals_decoding_the_whole_grid(cohort, settings):
    network, _, batch = example(cohort, settings, "reconstruct")
    shares = []
    for push in [0, 1, 2, 9]:  # makes the untrained decoder stop at various places
        with torch.no_grad():
            network.decoder.token.bias[[END, LAST_EVENT]] = torch.tensor(
                [push - 0.3, push]
            ).double()
        read = unpack(network.read(batch))[0]
        assert torch.equal(read, padded.read(network, batch))
        shares.append((read == 0).float().mean())
    assert min(shares) < max(shares)


@pytest.mark.parametrize("settings", ARCHITECTURES, ids=str)
def test_a_latent_does_not_depend_on_its_batch(cohort, settings):
    network, corpus, _ = example(cohort, settings, "predict")
    together = network.latent(corpus.batch(np.arange(len(corpus))))
    rng = np.random.default_rng(0)
    for size in [1, 2, 9]:
        stays = rng.integers(len(corpus), size=size)
        torch.testing.assert_close(network.latent(corpus.batch(stays)), together[stays])
