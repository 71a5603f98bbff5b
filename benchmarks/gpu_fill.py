"""The device's fill beside memset, and the host's generator, for each dtype. Needs a GPU."""

from benchmarks.gpu_records import records_folder
from benchmarks.harness import report
from perfkit import measure_inputs
from perfkit.gpu.random_inputs import FILL_DTYPES


def main():
    rows = []
    with records_folder(__doc__) as folder:
        for dtype in FILL_DTYPES:
            medians = measure_inputs(out=folder / "inputs" / f"{dtype}.jsonl", dtype=dtype)
            for row in medians.to_dict("records"):
                rows.append(
                    {name: row[name] for name in row if name.endswith(("dtype", "_mib", "_ms"))}
                    | {"host_gb_s": row["size_mib"] * 2**20 / row["generate_ms"] / 1e6}
                    | {"fill/memset": row["fill_ms"] / row["memset_ms"]}
                )
    report(f"Measured on {row['device']}. Target: fill/memset 1.1 or less from 64 MiB", rows)


if __name__ == "__main__":
    main()
