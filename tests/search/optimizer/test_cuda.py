"""What is particular to the GPU. The optimizer's other tests run on both devices."""

import shutil
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest

from targetif.errors import DeviceError
from targetif.search import Optimizer, best_sentence


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    return rng.random((5000, 300)) < 0.3, rng.standard_normal(5000)


@pytest.fixture
def memory_pool(cupy):
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    yield pool
    pool.set_limit(size=0)


def test_little_device_memory_shrinks_the_slab(problem, memory_pool):
    memory_pool.set_limit(size=memory_pool.total_bytes() + (24 << 20))
    assert best_sentence(*problem, device="cuda") == best_sentence(*problem, device="cpu")


def test_too_little_device_memory_is_a_clear_error(problem, memory_pool):
    optimizer = Optimizer.of(problem[0], device="cuda")
    memory_pool.set_limit(size=memory_pool.total_bytes() + (1 << 19))
    with pytest.raises(DeviceError, match="out of memory"):
        optimizer.best(problem[1])


def test_cuda_without_cupy_is_never_a_silent_cpu_run(problem, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(DeviceError, match="cupy-cuda"):
        best_sentence(*problem, device="cuda")


def test_cuda_without_a_gpu_is_a_clear_error(cupy, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    code = "from targetif.search import best_sentence; best_sentence([[1]], [1], device='cuda')"
    assert (
        "no usable GPU" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_the_kernels_compile(tmp_path):
    source = files("targetif.search.optimizer") / "kernels.cu"
    subprocess.run(["nvcc", "-std=c++17", "-ptx", "-o", tmp_path / "kernels.ptx", str(source)], check=True)
    assert (tmp_path / "kernels.ptx").read_text().count(".entry") == 3
