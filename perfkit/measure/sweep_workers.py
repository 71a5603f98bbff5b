"""Where a sweep's jobs run: in this process, in a process for each GPU, or on any executor."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from perfkit.core.errors import MachineError, PerfkitError

_VISIBILITY_VARIABLES = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")


class Slot(NamedTuple):
    """Room for one job."""

    place: str  # the GPU itself, which two jobs never share
    gpu: int | None
    executor: Executor
    worker: str = ""


class Workers:
    """One executor, given one job at a time for each GPU."""

    loss_errors: tuple[type[BaseException], ...] = ()  # what a dead worker's job raises

    def __init__(self, gpus: Sequence[int | None], executor: Executor | None = None) -> None:
        self.gpus = gpus
        self.executor = executor or _InThisProcess()

    def slots(self) -> list[Slot]:
        return [Slot(str(gpu), gpu, self.executor) for gpu in self.gpus]

    def has_left(self, slot: Slot) -> bool:
        """Whether the slot's worker was gone when `slots` last looked."""
        return False

    def discard(self, slot: Slot) -> None:
        """The slot's worker has died."""

    def close(self) -> None:
        """End what was started, running jobs included."""


def open_workers(gpus: Sequence[int] | str | None, scheduler: str | Executor | None) -> Workers:
    indices = gpu_indices(gpus)
    if isinstance(scheduler, str):
        from perfkit.measure.sweep_cluster import ClusterWorkers

        return ClusterWorkers(indices, scheduler)
    if scheduler is None and len(indices) > 1:
        return _ProcessPerGpu(indices)
    return Workers(indices, scheduler)


def gpu_indices(gpus: Sequence[int] | str | None) -> Sequence[int | None]:
    """`0,1` or `[0, 1]` as a list; `[None]`, the default GPU, when none is named."""
    if gpus is None:
        return [None]
    items = gpus if isinstance(gpus, list | tuple | range) else str(gpus).split(",")
    words = [str(item).strip() for item in items]
    if not words or not all(word.isdecimal() and len(word) < 5 for word in words):
        raise PerfkitError(f"--gpus takes GPU indices such as 0,1,2,3, not {gpus!r}")
    indices = [int(word) for word in words]
    if len(set(indices)) < len(indices):
        raise PerfkitError(f"--gpus names a GPU twice: {gpus}")
    return indices


def gpu_identity(gpu: int | None) -> int | str:
    """What the host calls a GPU that this process may know by another index."""
    variable = next((name for name in _VISIBILITY_VARIABLES if os.environ.get(name)), None)
    if variable is None:
        return gpu or 0
    visible = [word.strip() for word in os.environ[variable].split(",")]
    if (gpu or 0) >= len(visible):
        raise MachineError(f"there is no GPU {gpu}: {variable} leaves only {len(visible)} visible")
    word = visible[gpu or 0]
    return int(word) if word.isdecimal() else word


class _InThisProcess(Executor):
    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class _ProcessPerGpu(Workers):
    """Threads would disturb one another's host timings, and share a crash."""

    loss_errors = (BrokenExecutor,)

    def __init__(self, gpus: Sequence[int | None]) -> None:
        super().__init__(gpus)
        self.pools: dict[int | None, tuple[Executor, Future[int]]] = {}

    def slots(self) -> list[Slot]:
        for gpu in self.gpus:
            if gpu not in self.pools:
                # A forked child cannot use a GPU runtime that its parent has started.
                pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare_worker)
                self.pools[gpu] = pool, pool.submit(os.getpid)
        if any(pid.exception() for _, pid in self.pools.values()):
            raise PerfkitError(
                "the worker processes did not start; a script that uses several GPUs must "
                'measure under `if __name__ == "__main__":`'
            )
        return [Slot(str(gpu), gpu, pool) for gpu, (pool, _) in self.pools.items()]

    def discard(self, slot: Slot) -> None:
        self.pools.pop(slot.gpu)[0].shutdown()

    def close(self) -> None:
        for _, pid in self.pools.values():
            with suppress(OSError, BrokenExecutor):
                os.kill(pid.result(), signal.SIGTERM)
        for pool, _ in self.pools.values():
            pool.shutdown(cancel_futures=True)


def _prepare_worker() -> None:
    """A worker stops when its parent says so or dies, and unwinds to end what its job started."""
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(2)
        os._exit(1)
