"""Put a problem's random tensors on the GPU, and keep account of the time that it takes."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from perfkit.gpu import operands
from perfkit.gpu.device import Gpu
from perfkit.gpu.operands import Convolution, Shape
from perfkit.gpu.random_inputs import fill_on_device, generate_on_host, verify_fill


class Stopwatch:
    """Wall seconds by phase."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] += time.perf_counter() - start


class Tensors:
    """Input, filter and output. Allocating and freeing count as `copy`, as they do in MIGraphX."""

    def __init__(self, gpu: Gpu, shape: Shape, seed: int, workspace_bytes: int = 0) -> None:
        self.stopwatch = Stopwatch()
        self._gpu, self._shape, self._seed = gpu, shape, seed
        self._workspace_bytes = workspace_bytes
        self._buffers = ExitStack()
        verify_fill(gpu, shape["dtype"], seed)

    def make(self, *, on_host: bool = False) -> Convolution:
        """Replace the tensors with new ones. Like MIGraphX, this fills the output too."""
        self.close()
        sizes = operands.tensor_sizes(self._shape)
        with self.stopwatch.phase("copy"):
            addresses = [self._allocate(size) for size in sizes]
            workspace = self._allocate(self._workspace_bytes) if self._workspace_bytes else 0
        for seed, (address, size) in enumerate(zip(addresses, sizes, strict=True), self._seed):
            (self._upload if on_host else self._fill)(address, size, seed)
        return operands.argument(self._shape, addresses, workspace)

    def close(self) -> None:
        with self.stopwatch.phase("copy"):
            self._buffers.close()

    def _allocate(self, size: int) -> int:
        return self._buffers.enter_context(self._gpu.buffer(size))

    def _upload(self, address: int, size: int, seed: int) -> None:
        with self.stopwatch.phase("generate"):
            values = generate_on_host(size, self._shape["dtype"], seed)
        with self.stopwatch.phase("copy"):
            self._gpu.runtime.upload(address, values)
            self._gpu.runtime.synchronize()
            del values  # returning its pages takes time too

    def _fill(self, address: int, size: int, seed: int) -> None:
        with self.stopwatch.phase("generate"):
            fill_on_device(self._gpu, address, size, self._shape["dtype"], seed)
            self._gpu.runtime.synchronize()
