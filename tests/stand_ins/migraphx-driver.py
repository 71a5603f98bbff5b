"""A stand-in for migraphx-driver, after its documented output. Its times are made up.

STAND_IN_STYLE is `old` (no total is printed), `logger` (marks go to stderr) or unset (ROCm 7.2).
STAND_IN_FAULT chooses a way to fail, and STAND_IN_CALLS names a file that lists the calls.
"""

import json
import os
import sys
from pathlib import Path

action, model, *flags = sys.argv[1:]
batch = int(flags[flags.index("--batch") + 1])
bundle = int(os.environ.get("MIGRAPHX_BENCHMARKING_BUNDLE", "10"))
style, fault = os.environ.get("STAND_IN_STYLE"), os.environ.get("STAND_IN_FAULT")
version = f"[ MIGraphX Version: {'2.12.0' if style == 'old' else '2.15.0'}.abc ]"
command = " ".join(["migraphx-driver", *sys.argv[1:]])


def mark(text):
    if style == "logger":
        print(f"2026-01-02 03:04:05.000000 [INFO] [main.cpp:1] {text}", file=sys.stderr)
    else:
        print(text)


def compile_model():
    timing = os.environ.get("MIGRAPHX_TIME_PASSES") == "1"
    mark("Compiling ... ")
    if timing:
        print("split_single_dyn_dim: 0.5ms\nsimplify_reshapes: 100ms\noptimize_module: 400ms")
    if fault == "exit":
        sys.exit("terminate called after throwing an instance of 'migraphx::exception'")
    launch_ms = [(0.5 + batch) * factor for factor in (1, 1.5, 2)]
    if os.environ.get("MIGRAPHX_TRACE_BENCHMARKING") == "2":
        print("Benchmarking gpu::mlir_op: 3 configs")
        print(
            f"Problem: gfx942:sramecc+:xnack-\t304\tconv -F 1 -f GNC01 -I NGC01 -O NGC01 -n {batch}"
            " -c 8 -H 20 -W 20 -k 24 -y 3 -x 3 -p 1 -q 1 -u 1 -v 1 -l 1 -j 1 -g 1"
        )
        for index, ms in enumerate(launch_ms):
            print(f"Benchmarking solution: v3:{index}\n{ms:g}ms")
        print("Fastest solution: v3:0")
    tuning_ms = 2000 + sum(launch_ms) * (1 + 20 * bundle)
    if timing:
        print(f"gpu::compile_ops: {tuning_ms:g}ms\neliminate_identity: 1ms")
    if "-o" in flags:
        Path(flags[flags.index("-o") + 1]).write_text("a compiled program")
    return tuning_ms / 1e3 + 1


if "STAND_IN_CALLS" in os.environ:
    variables = {name: value for name, value in os.environ.items() if name.startswith("MI")}
    with open(os.environ["STAND_IN_CALLS"], "a") as calls:
        print(json.dumps({"arguments": sys.argv[1:], "env": variables}), file=calls)
if fault == "silent":
    sys.exit(0)
mark(f"Running {version}: {command}")
mark(f"Reading: {model}")
seconds = 0.1 if model.endswith(".mxr") else compile_model()
if action == "perf":
    mark("Running performance report ... ")
    if fault != "no report":
        print(f"Batch size: {batch}\nRate: 500 inferences/sec\nTotal time: {2 * batch}ms")
mark(f"{version} Complete{'' if style == 'old' else f'({seconds:g}s)'}: {command}")
