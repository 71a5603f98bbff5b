"""The host's generator, which the device's fill must equal bit for bit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfkit.gpu.random_inputs import FILL_DTYPES, as_floats, generate_on_host


def splitmix64(state):
    while True:
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        word = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
        yield word ^ word >> 31


def test_the_first_word_is_splitmix64s_known_one():
    assert generate_on_host(8, "int8", 0).view(np.uint64).item() == 0xE220A8397B1DCDAF


@pytest.mark.parametrize("seed", [1, 2**64 - 1])
def test_the_stream_is_unbroken_across_chunks(seed):
    words = generate_on_host(8 * 40_000, "int8", seed).view(np.uint64)
    assert words.tolist() == [word for word, _ in zip(splitmix64(seed), words, strict=False)]


@pytest.mark.parametrize("dtype", ["fp32", "fp16", "bf16"])
def test_floats_are_uniform_from_minus_one_up_to_one(dtype):
    values = as_floats(generate_on_host(2**18, dtype, 3), dtype).astype(float)
    assert -1 <= values.min() < -0.99 and 0.98 < values.max() < 1
    assert values.var() == pytest.approx(1 / 3, rel=0.02)


@given(st.sampled_from(FILL_DTYPES), st.integers(0, 200), st.integers(0, 2**64 - 1))
def test_a_shorter_tensor_is_the_start_of_a_longer_one(dtype, size, seed):
    assert np.array_equal(
        generate_on_host(size, dtype, seed), generate_on_host(256, dtype, seed)[:size]
    )
