"""The HIP back end through unmodified hip-python, with no GPU."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import perfkit.gpu
from tests.gpu.toolchains import build_hip_forwarders, build_library

ROOT = Path(__file__).resolve().parents[2]


def finds_installed_rocm():
    try:
        from rocm.bindings.util.paths import get_library_path
    except ImportError:  # hip-python 7 loads by bare name, which finds the stubs first
        return False
    return b"/" in get_library_path("amdhip64")


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    pytest.importorskip("hip")
    if finds_installed_rocm():
        pytest.skip("hip-python would load the installed ROCm, not the stubs")
    folder = tmp_path_factory.mktemp("stubs")
    libraries = [build_library("cuda_stub.c", folder / "stub.so"), *build_hip_forwarders(folder)]
    command = [sys.executable, "-m", "tests.gpu.hip_session", *libraries]
    return json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)


def test_every_call_in_the_source_was_bound_to_hip_pythons_signature(session):
    source = Path(perfkit.gpu.__file__).with_name("hip_runtime.py").read_text()
    assert session["called"] == sorted(set(re.findall(r"checked\(hip(?:rtc)?\.(\w+)", source)))
    assert not re.search(r"\bhip(?:rtc)?\.\w+(?<!_t)\(", source), "a call's status is not checked"


def test_device_facts(session):
    facts = session["facts"]  # the stub answers each attribute with its own number
    assert (facts["name"], facts["arch"], facts["backend"]) == ("Stub GPU", "sm_7576", "hip")
    assert (facts["compute_units"], facts["wavefront"], facts["clock_mhz"]) == (16, 10, 0.013)
    assert (facts["versions"]["hip"], session["free"]) == ("123", 1000)


def test_memory_launch_and_events(session):
    assert session["words"] == [7, 64, 24, 0x01010101, 4]
    assert session["ms"] == 1.5


def test_failures_are_named_and_nothing_leaks(session):
    assert session["errors"] == [
        "OutOfMemoryError: hipMalloc failed with hipErrorOutOfMemory",
        "GpuError: hiprtcCompileProgram failed with HIPRTC_ERROR_COMPILATION: #error on purpose",
        "GpuError: there is no GPU 1; 1 found",
    ]
    assert session["live"] == 0
