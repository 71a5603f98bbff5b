"""Random inputs from splitmix64, made on the host or on the device with the same bits."""

import ctypes
from functools import cache

import numpy as np

from perfkit.gpu.device import Gpu
from perfkit.gpu.runtime import GpuError
from perfkit.gpu.sources import kernel_source

FILL_DTYPES = ("fp32", "fp16", "bf16", "int8")

_THREADS, _STORES, _STORE_BYTES = 256, 4, 16
_GAMMA = 0x9E3779B97F4A7C15
_CHUNK_WORDS = 2**14  # small enough for every pass over it to stay in the CPU's cache
_CHECKED_BYTES = 3 * _THREADS * _STORES * _STORE_BYTES + 12  # several blocks and a ragged end


class Fill(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint64) for name in ("out", "bytes", "seed"))


def generate_on_host(size: int, dtype: str, seed: int) -> np.ndarray:
    """`size` bytes of elements: uniform floats in [-1, 1), or any int8. One thread."""
    words = np.empty(-(-size // 8), np.uint64)
    steps = np.arange(1, min(len(words), _CHUNK_WORDS) + 1, dtype=np.uint64) * np.uint64(_GAMMA)
    scratch = np.empty_like(steps)
    for first in range(0, len(words), _CHUNK_WORDS):
        chunk = words[first : first + _CHUNK_WORDS]
        np.add(steps[: len(chunk)], np.uint64((seed + first * _GAMMA) % 2**64), out=chunk)
        _mix(chunk, scratch[: len(chunk)])
        _make_elements(chunk, dtype)
    return words.view(np.uint8)[:size]


def as_floats(raw: np.ndarray, dtype: str) -> np.ndarray:
    """The values that these bytes hold."""
    if dtype == "bf16":
        return (raw.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return raw.view({"fp32": np.float32, "fp16": np.float16, "int8": np.int8}[dtype])


@cache
def fill_source(dtype: str) -> str:
    return kernel_source("fill.cu", THREADS=_THREADS, STORES=_STORES, **{dtype.upper(): 1})


def fill_on_device(gpu: Gpu, address: int, size: int, dtype: str, seed: int) -> None:
    blocks = -(-size // (_THREADS * _STORES * _STORE_BYTES))
    kernel = gpu.kernel(fill_source(dtype), "fill")
    gpu.runtime.launch(kernel, blocks, _THREADS, Fill(address, size, seed % 2**64))


def verify_fill(gpu: Gpu, dtype: str, seed: int) -> None:
    """The device must give the host's bits, and write nothing past the end."""
    if (dtype, seed) in gpu.verified:
        return
    expected = np.full(_CHECKED_BYTES + _STORE_BYTES, 0xFF, np.uint8)
    expected[:_CHECKED_BYTES] = generate_on_host(_CHECKED_BYTES, dtype, seed)
    found = np.empty_like(expected)
    with gpu.buffer(found.nbytes) as address:
        gpu.runtime.memset(address, 0xFF, found.nbytes)
        fill_on_device(gpu, address, _CHECKED_BYTES, dtype, seed)
        gpu.runtime.download(found, address)
    if not np.array_equal(found, expected):
        raise GpuError(f"the {dtype} fill kernel differs from the CPU reference")
    gpu.verified.add((dtype, seed))


def _mix(state: np.ndarray, scratch: np.ndarray) -> None:
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= np.right_shift(state, np.uint64(shift), out=scratch)
        state *= np.uint64(multiplier)
    state ^= np.right_shift(state, np.uint64(31), out=scratch)


def _make_elements(words: np.ndarray, dtype: str) -> None:
    if dtype == "fp32":
        bits = words.view(np.uint32)
        bits &= np.uint32(0x007FFFFF)
        bits |= np.uint32(0x40000000)
        bits.view(np.float32)[:] -= np.float32(3)
    elif dtype != "int8":
        bits, table = words.view(np.uint16), _short_floats(dtype)
        table.take(bits & np.uint16(len(table) - 1), out=bits, mode="wrap")


@cache
def _short_floats(dtype: str) -> np.ndarray:
    """The element for each mantissa. NumPy's own 16-bit arithmetic would halve the speed."""
    values = np.linspace(-1, 1, 2**10 if dtype == "fp16" else 2**7, endpoint=False, dtype="f4")
    if dtype == "fp16":
        return values.astype(np.float16).view(np.uint16)
    return (values.view(np.uint32) >> 16).astype(np.uint16)
