"""A runtime with no GPU behind it: host memory, the CPU references, and a made-up clock."""

import ctypes
import re
from collections import Counter

import numpy as np

from perfkit.core.schemas import AXES, IN_SIZES, OUT_SIZES
from perfkit.gpu import reference
from perfkit.gpu.operands import RESULT_OF, TENSORS
from perfkit.gpu.random_inputs import generate_on_host
from perfkit.gpu.runtime import DeviceFacts, OutOfMemoryError


class HostMemoryRuntime:
    """All of the protocol but kernels. `live` holds whatever has not been freed."""

    facts = DeviceFacts("Made-up GPU", "gfx000", 8, 64, 1000.0, "hip", {"fake": "1"})

    def __init__(self, capacity=2**28):
        self.capacity = capacity
        self.live = {}
        self.calls = Counter()
        self.clock_ms = 0.0

    def activate(self):
        self.calls["activate"] += 1

    def free_bytes(self):
        return self.capacity - sum(getattr(item, "nbytes", 0) for item in self.live.values())

    def allocate(self, size):
        if size > self.free_bytes():
            raise OutOfMemoryError("the allocation failed")
        memory = np.zeros(size, np.uint8)
        self.live[memory.ctypes.data] = memory
        return memory.ctypes.data

    def free(self, address):
        del self.live[address]

    def upload(self, address, values):
        self.calls["upload"] += 1
        self.live[address][: values.nbytes] = values.view(np.uint8)

    def download(self, values, address):
        values.view(np.uint8)[:] = self.live[address][: values.nbytes]

    def memset(self, address, byte, size):
        assert size <= len(self.live[address])
        self.live[address][:size] = byte
        self.clock_ms += size / 1e9

    def keep(self, handle):
        self.live[id(handle)] = handle
        return handle

    def unload(self, module):
        del self.live[id(module)]

    def create_event(self):
        return self.keep([None])

    def record(self, event):
        event[0] = self.clock_ms

    def elapsed_ms(self, start, stop):
        return stop[0] - start[0]

    def destroy_event(self, event):
        del self.live[id(event)]

    def synchronize(self):
        self.calls["synchronize"] += 1

    def close(self):
        self.calls["close"] += 1


class FakeRuntime(HostMemoryRuntime):
    """fp32 convolutions give the reference's result when it is fetched, and take `time_ms`."""

    def __init__(self, capacity=2**28):
        super().__init__(capacity)
        self.launched_ms = []
        self.wrong_kernels = set()
        self._pending = None

    def time_ms(self, constants, p):
        """Work sets the time. A GEMM is fastest with a tile of 1 x 256, the narrowest."""
        macs = p.batch * p.groups * p.in_per_group * p.out_per_group
        macs *= p.out_d * p.out_h * p.out_w * p.filter_d * p.filter_h * p.filter_w
        return macs / 1e6 * (1 + constants.get("TILE_M", 0) / 16)

    def compile(self, source):
        self.calls["compile"] += 1
        return source.encode()

    def load(self, code):
        defines = re.findall(r"^#define (\w+) (\d+)$", code.decode(), re.MULTILINE)
        return self.keep({name: int(value) for name, value in defines})

    def function(self, module, name):
        return name, module

    def launch(self, function, blocks, threads, argument):
        name, constants = function
        self.calls[name] += 1
        if name == "fill":
            dtype = next(d for d in ("FP32", "FP16", "BF16", "INT8") if d in constants).lower()
            values = generate_on_host(argument.bytes, dtype, argument.seed)
            self.live[argument.out][: argument.bytes] = values ^ (name in self.wrong_kernels)
            self.clock_ms += 1.05 * argument.bytes / 1e9
        elif name == "implicit_gemm" or name.startswith("naive"):
            p = getattr(argument, "p", argument)
            self._pending = name, p
            self.launched_ms.append(self.time_ms(constants, p))
            self.clock_ms += self.launched_ms[-1]

    def download(self, values, address):
        if self._pending:
            self._convolve(*self._pending)
        super().download(values, address)

    def free(self, address):
        self._pending = None
        super().free(address)

    def _convolve(self, name, p):
        shape = _shape(p, name.removeprefix("naive_") if name.startswith("naive") else "fwd")
        sizes = {
            "x": (p.batch, p.groups * p.in_per_group, p.in_d, p.in_h, p.in_w),
            "w": (p.groups * p.out_per_group, p.in_per_group, p.filter_d, p.filter_h, p.filter_w),
            "y": (p.batch, p.groups * p.out_per_group, p.out_d, p.out_h, p.out_w),
        }
        views = {}
        for tensor in TENSORS:
            steps = [ctypes.sizeof(ctypes.c_float) * s for s in getattr(p, f"{tensor}_strides")]
            memory = self.live[getattr(p, tensor)]
            views[tensor] = np.ndarray(sizes[tensor], np.float32, memory, strides=steps)
        result = reference.convolve(shape, *views.values())
        views[RESULT_OF[shape["direction"]]][:] = result + (name in self.wrong_kernels)


def _shape(p, direction):
    shape = {"direction": direction, "groups": p.groups}
    for axis, size, out_size in zip(AXES, IN_SIZES, OUT_SIZES, strict=True):
        shape |= {size: getattr(p, f"in_{axis}"), out_size: getattr(p, f"out_{axis}")}
        for setting in ("filter", "stride", "pad", "dilation"):
            shape[f"{setting}_{axis}"] = getattr(p, f"{setting}_{axis}")
    return shape
