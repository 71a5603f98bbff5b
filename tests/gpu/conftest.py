from contextlib import closing

import pytest

from perfkit.gpu.device import Gpu
from tests.gpu.toolchains import CpuRuntime, real_runtime


@pytest.fixture(scope="module", params=["cpu", "cuda", "hip"])
def gpu(request, tmp_path_factory):
    """Whatever can run the kernels: the CPU, and each back end that finds a GPU."""
    folder = tmp_path_factory.mktemp(request.param)
    runtime = CpuRuntime(folder) if request.param == "cpu" else real_runtime(request.param, folder)
    with closing(Gpu(runtime)) as opened:
        yield opened


@pytest.fixture(scope="module", params=["cuda", "hip"])
def backend(request, tmp_path_factory):
    """The name of each back end that finds a GPU."""
    real_runtime(request.param, tmp_path_factory.mktemp(request.param)).close()
    return request.param
