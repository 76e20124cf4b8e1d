"""Each of the paper's architectures and ablations learns, reloads and reads another hospital."""

from importlib.resources import files

import numpy as np
import pytest
import torch

import ehr_nb
from ehr_nb.cohort.examples import toy_cohort
from ehr_nb.cohort.labels import Label
from ehr_nb.models.batches import unpack
from ehr_nb.models.examples import toy_corpus
from ehr_nb.models.plans import grid_latents
from ehr_nb.models.serialization import Serializer
from ehr_nb.models.vocabulary import Limits
from ehr_nb.sweeps.notebooks import Experiment
from ehr_nb.training.objectives import build
from ehr_nb.training.settings import SETTINGS, resolve
from ehr_nb.training.targets import Targets

PAIRS = [("cnn", "cnn"), ("transformer", "cnn"), ("transformer", "transformer")]
STRUCTURES = ["hierarchical", "flat"]
AUTOENCODERS = [dict(encoder=e, decoder=d, structure=s) for e, d in PAIRS for s in STRUCTURES]
BOTH = dict(encoder="transformer", decoder="transformer")
ABLATIONS = [
    dict(BOTH, pooling="cls", latent=(1, 256)),
    dict(BOTH, pooling="cls", latent=(8, 256)),
    dict(BOTH, pooling="mean", latent=(1, 2048)),
    *(dict(BOTH, decoding=d) for d in ["autoregressive", "unpooled", "joined"]),
]
PREDICTORS = [
    *(
        dict(model="text", encoder=e, structure=s)
        for e in ["cnn", "transformer"]
        for s in STRUCTURES
    ),
    dict(model="text", classifier="mlp"),
    dict(model="items"),
    dict(model="items", encoder="transformer"),
]
EVERYTHING = [
    *(("reconstruct", s) for s in AUTOENCODERS + ABLATIONS),
    *(("mortality", s) for s in PREDICTORS),
]
SHORT = dict(event_tokens=32, max_events=32, max_tokens=512)
DIED = Targets({"mortality": Label("binary")})


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return toy_cohort(tmp_path_factory.mktemp("architectures") / "toy")


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    home = tmp_path_factory.mktemp("elsewhere")
    return ehr_nb.prepare(
        ehr_nb.simulate(home / "raw", patients=12, layout="eicu"), home / "cohort"
    )


@pytest.mark.parametrize("settings", AUTOENCODERS, ids=str)
@torch.no_grad()
def test_every_latent_of_the_grid_has_its_shape(settings):
    corpus, vocabulary = toy_corpus()
    batch = corpus.batch(np.arange(2))
    for latent in grid_latents():
        architecture, _ = resolve("reconstruct", "paper", settings | {"latent": latent})
        network = build(architecture, vocabulary, Targets({}))
        assert network.latent(batch).shape == (2, *latent)
        assert network(batch, None).isfinite()
        resolve("reconstruct", "small", settings | {"latent": latent})
        resolve(
            "predict",
            "small",
            {"model": "text", "structure": settings["structure"], "latent": latent},
        )


@pytest.mark.parametrize(("task", "settings"), EVERYTHING, ids=str)
def test_it_overfits_a_small_batch(cohort, task, settings):
    rebuilds = task == "reconstruct"
    settings = (
        SHORT
        | {
            "latent": (16, 32),
        }
        | settings
    )
    architecture, schedule = resolve("reconstruct" if rebuilds else "predict", "small", settings)
    serializer = Serializer.fitted([cohort], architecture, Serializer.fit([cohort], 1000))
    limits = Limits(32, 2 if rebuilds else 32, 512)
    batch = serializer.read([cohort], limits).batch(np.arange(4))
    truth = torch.tensor([[0.0], [1], [1], [0]])
    torch.manual_seed(0)
    network = build(architecture, len(serializer.vocabulary), Targets({}) if rebuilds else DIED)
    optimizer = torch.optim.Adam(network.parameters(), schedule.learning_rate, fused=True)

    def learnt():
        if rebuilds:
            return torch.equal(unpack(network.read(batch))[0], unpack(batch.tokens.values)[0])
        return (network.eval().probabilities(batch) - truth).abs().max() < 0.1

    for step in range(1000):
        optimizer.zero_grad()
        (loss := network(batch, truth)).backward()
        optimizer.step()
        if loss < 0.01 or (rebuilds and loss < 0.3 and step % 10 == 0 and learnt()):
            break
    assert learnt()


@pytest.mark.filterwarnings("ignore:The network")
@pytest.mark.parametrize(("task", "settings"), EVERYTHING, ids=str)
def test_it_reloads_and_encodes_another_hospital(cohort, elsewhere, tmp_path, task, settings):
    settings = SHORT | {"latent": (8, 8)} | settings
    run = ehr_nb.train(
        cohort,
        task,
        tmp_path / "run",
        preset="small",
        epochs=1,
        baseline=False,
        quiet=True,
        **settings,
    )
    latents = ehr_nb.load(tmp_path / "run").encode(elsewhere)
    np.testing.assert_array_equal(latents, run.encode(elsewhere))
    assert latents.shape == (len(elsewhere), *settings["latent"])
    assert np.isfinite(latents).all() and len(np.unique(latents, axis=0)) == len(elsewhere)
    assert all(run.summary[cost] > 0 for cost in ["parameters", "flops", "seconds"])


def test_every_setting_is_a_parameter_of_an_experiment():
    notebooks = [
        files("ehr_nb.experiments") / f"{name}.ipynb"
        for name in ["reconstruct", "predict", "generate"]
    ]
    assert set(SETTINGS) <= {name for notebook in notebooks for name in Experiment(notebook).names}
