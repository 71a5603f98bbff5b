"""What perfkit needs from a GPU vendor's runtime."""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from perfkit.core.errors import MachineError


class GpuError(MachineError):
    """A runtime call failed, or a kernel computed a wrong result."""


class OutOfMemoryError(GpuError):
    """An allocation was refused. The GPU can still be used."""


class NotLaunchedError(GpuError):
    """The work was left alone: it is of a kind that the kernels lack, or might take too long."""


@dataclass(frozen=True)
class DeviceFacts:
    name: str
    arch: str
    compute_units: int
    wavefront: int
    clock_mhz: float
    backend: str
    versions: Mapping[str, str]


class Runtime(Protocol):
    """One GPU. Work is queued in order; every failure raises `GpuError`.

    Device addresses are integers. Modules, functions and events are the back end's own handles.
    """

    facts: DeviceFacts

    def activate(self) -> None:
        """Make this the calling thread's GPU. A new runtime is already active."""

    def free_bytes(self) -> int: ...

    def allocate(self, size: int) -> int: ...

    def free(self, address: int) -> None: ...

    def upload(self, address: int, values: np.ndarray) -> None: ...

    def download(self, values: np.ndarray, address: int) -> None: ...

    def memset(self, address: int, byte: int, size: int) -> None: ...

    def compile(self, source: str) -> bytes: ...

    def load(self, code: bytes) -> Any: ...

    def function(self, module: Any, name: str) -> Any: ...

    def unload(self, module: Any) -> None: ...

    def launch(self, function: Any, blocks: int, threads: int, argument: ctypes.Structure) -> None:
        """Queue a kernel on a one-dimensional grid. Each takes a single struct, by value."""

    def create_event(self) -> Any: ...

    def record(self, event: Any) -> None: ...

    def elapsed_ms(self, start: Any, stop: Any) -> float:
        """Wait for `stop`, and give the time since `start`."""

    def destroy_event(self, event: Any) -> None: ...

    def synchronize(self) -> None: ...

    def close(self) -> None: ...


def checked(call: Any, *arguments: Any) -> Any:
    """Call a binding. Both vendors' return a tuple that starts with a status, 0 for success."""
    try:
        status, *values = call(*arguments)
    except RuntimeError as error:  # the library or the symbol is absent
        raise GpuError(f"{call.__name__} is not available: {error}") from None
    if status != 0:
        out_of_memory = "OUTOFMEMORY" in status.name.upper().replace("_", "")
        failure = OutOfMemoryError if out_of_memory else GpuError
        raise failure(f"{call.__name__} failed with {status.name}")
    return values[0] if len(values) == 1 else values
