"""A training step reads nothing back from its device, and sends it nothing but its batch."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import ehr_nb
from ehr_nb.cohort.examples import toy_cohort
from ehr_nb.models.ragged import moved
from ehr_nb.training.driver import Driver

META = torch.device("meta")  # its tensors have shapes and no numbers, so reading one fails
ATTENDS = dict(encoder="transformer", decoder="transformer")
METHODS = [
    ("mortality", {}),
    ("mortality", dict(encoder="transformer")),
    ("mortality", dict(model="items")),
    ("mortality", dict(model="text", encoder="transformer", pooling="cls", latent=(4, 8))),
    ("forecast", {}),
    ("reconstruct", {}),
    ("reconstruct", dict(structure="flat", encoder="transformer", latent=(256, 8))),
    *(("reconstruct", ATTENDS | dict(decoding=d)) for d in ("autoregressive", "joined")),
    ("generate", {}),
    ("generate", dict(codes="learned", max_events=16, event_tokens=16)),
]


class OneDevice(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        leaves = tree_leaves([args, kwargs, result])
        assert len({t.device for t in leaves if torch.is_tensor(t) and t.ndim}) < 2, operation
        return result


class Checked(Exception):
    pass


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return toy_cohort(tmp_path_factory.mktemp("devices") / "toy", stays=40)


@pytest.mark.parametrize(("task", "settings"), METHODS)
def test_a_step_stays_on_its_device(cohort, monkeypatch, task, settings):
    def one_step(self, stage, network, collate, share=1):
        batch, weights = moved(collate(self.sample, True), META), network.state_dict()
        network.to(META).train()
        with OneDevice():
            network(*batch).backward()
        if share == 1:
            raise Checked
        network.load_state_dict(weights, assign=True)
        network.eval()

    monkeypatch.setattr(Driver, "fit", one_step)
    with pytest.raises(Checked):
        ehr_nb.train(cohort, task, preset="small", device="cpu", **settings)
