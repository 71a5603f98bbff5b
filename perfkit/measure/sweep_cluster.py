"""A sweep's workers on a dask.distributed cluster."""

import socket
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import CancelledError

from perfkit.core.errors import MachineError, PerfkitError
from perfkit.measure.sweep_workers import Slot, Workers, gpu_identity

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 120


class ClusterWorkers(Workers):
    """Each job is pinned to one worker: left to itself, dask would put two on one GPU."""

    def __init__(self, gpus: Sequence[int | None], address: str) -> None:
        super().__init__(gpus)
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise MachineError("--scheduler needs dask: pip install 'perfkit[cluster]'") from None
        self.address = address
        self.loss_errors = (KilledWorker, CancelledError)
        self.places: dict[str, list[str]] = {}  # each worker's name for each of `gpus`
        if not address.strip():
            raise PerfkitError("--scheduler needs an address, such as tcp://HOST:8786")
        try:
            self.client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except OSError:
            raise MachineError(f"no dask scheduler answers at {address}") from None
        except (ValueError, TypeError) as error:
            raise PerfkitError(f"--scheduler {address!r} is not an address: {error}") from None

    def slots(self) -> list[Slot]:
        deadline = time.monotonic() + WORKER_TIMEOUT_S
        while not (workers := self._present_workers()):
            if time.monotonic() > deadline:
                raise MachineError(f"the scheduler at {self.address} has no workers")
            time.sleep(0.5)
        sharers = defaultdict(list)
        for worker in workers:
            for gpu, place in zip(self.gpus, self.places[worker], strict=True):
                sharers[place].append((worker, gpu))
        slots = []
        for turn, (place, candidates) in enumerate(sharers.items()):
            worker, gpu = candidates[turn % len(candidates)]
            executor = self.client.get_executor(workers=[worker], pure=False)
            slots.append(Slot(place, gpu, executor, worker))
        return slots

    def has_left(self, slot: Slot) -> bool:
        return slot.worker not in self.places

    def close(self) -> None:
        self.client.close()

    def _present_workers(self) -> list[str]:
        try:
            present = self.client.nthreads()
            newcomers = [worker for worker in present if worker not in self.places]
            answers = newcomers and self.client.run(
                _places, self.gpus, workers=newcomers, on_error="return"
            )
        except (OSError, RuntimeError, AttributeError):  # the last, once the client has closed
            raise MachineError(
                f"lost the scheduler at {self.address}; the same command resumes the run"
            ) from None
        for worker, answer in (answers or {}).items():
            if isinstance(answer, list):
                self.places[worker] = answer
            elif not isinstance(answer, OSError):  # which means that it has just left
                raise MachineError(f"worker {worker} cannot run perfkit's jobs: {answer}")
        self.places = {worker: self.places[worker] for worker in self.places if worker in present}
        return list(self.places)


def _places(gpus: Sequence[int | None]) -> list[str]:
    return [f"{socket.gethostname()}:{gpu_identity(gpu)}" for gpu in gpus]
