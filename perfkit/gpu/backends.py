"""Choose a back end, or say what to install."""

import importlib

from perfkit.core.errors import MachineError, PerfkitError
from perfkit.gpu.runtime import GpuError, Runtime

_BACKENDS = {
    "hip": ("HipRuntime", "For an AMD GPU, install ROCm and run: pip install hip-python"),
    "cuda": ("CudaRuntime", "For an NVIDIA GPU, install its driver and perfkit's extra `cuda`"),
}
BACKENDS = ("auto", *_BACKENDS)


def require_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise PerfkitError(f"the back end {backend!r} is not one of {', '.join(BACKENDS)}")


def open_runtime(backend: str, index: int) -> Runtime:
    """The first back end that finds this GPU. `auto` tries HIP, then CUDA."""
    require_backend(backend)
    faults = []
    for name in _BACKENDS if backend == "auto" else (backend,):
        class_name, remedy = _BACKENDS[name]
        try:
            module = importlib.import_module(f"perfkit.gpu.{name}_runtime")
            return getattr(module, class_name)(index)
        except (ImportError, GpuError) as error:
            faults.append(f"  {remedy}\n    ({str(error).splitlines()[0]})")
    raise MachineError("\n".join([f"no usable GPU was found as number {index}.", *faults]))
