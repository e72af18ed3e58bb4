"""These import nothing beyond torch and the base install, so that they run on a bare machine with a GPU."""

from dataclasses import replace

import numpy as np
import pytest

from targetif.blackbox.models.task import Task
from targetif.errors import DeviceError
from tests.blackbox.worlds import experiment, new_customers_captured, planted

torch = pytest.importorskip("torch", reason='the networks need "targetif[blackbox]"')
from targetif.blackbox.models import networks  # noqa: E402

NETWORKS = pytest.mark.parametrize(
    "fit", [networks.policy_dnn, networks.causal_dnn], ids=["policy", "causal"]
)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no GPU")


@pytest.fixture(scope="module")
def rows():
    return experiment(planted()[0])


@pytest.fixture
def short_paper_schedules(monkeypatch):
    for name in ("PAPER_POLICY", "PAPER_CAUSAL"):
        monkeypatch.setattr(networks, name, replace(getattr(networks, name), epochs=300, rate=0.005))


@NETWORKS
def test_recovers_a_planted_effect_and_repeats_itself(fit, rows):
    task = Task(rows, device="cpu")
    assert new_customers_captured(fit, task) > 0.8
    assert np.array_equal(fit(task).validation, fit(task).validation)


@NETWORKS
def test_the_papers_way_of_training_recovers_it_too(fit, rows, short_paper_schedules):
    assert new_customers_captured(fit, Task(rows, paper=True, device="cpu")) > 0.5


@NETWORKS
@needs_gpu
@pytest.mark.parametrize("device, paper", [("cuda", False), ("auto", False), ("cuda", True)])
def test_on_cuda(fit, rows, device, paper, short_paper_schedules):
    task = Task(rows, paper=paper, device=device)
    allocations = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    assert new_customers_captured(fit, task) > (0.5 if paper else 0.8)
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > allocations


def test_cuda_without_a_gpu_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert networks.torch_device("auto").type == "cpu"
    with pytest.raises(DeviceError, match=r"finds none.*cpu device"):
        networks.torch_device("cuda")


@NETWORKS
def test_a_network_never_learns_from_the_rows_that_validate_it(fit, rows, monkeypatch):
    for name in ("_POLICY", "_CAUSAL"):
        monkeypatch.setattr(networks, name, replace(getattr(networks, name), epochs=1))
    task = Task(rows, device="cpu")
    before, fold = fit(task).validation, task.folds == 2
    # Shuffling within one fold leaves the scale of the targets as it was.
    target, treatment, weights, unit = task.regression(plain=False)
    for values in (target, task.gains):
        values[fold] = values[fold][::-1].copy()
    task.regression = lambda plain: (target, treatment, weights, unit)
    after = fit(task).validation
    assert after[fold] == pytest.approx(before[fold], abs=1e-4)
    assert np.abs(after - before)[~fold].max() > 0.01
