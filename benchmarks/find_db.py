"""`read_timings` on the largest find-db, beside decompressing it and doing nothing else."""

import bz2

from benchmarks.harness import best_seconds, real_data, report, run_isolated
from perfkit import read_timings


def main() -> None:
    path = real_data() / "find-db" / "gfx90a6e.HIP.fdb.txt.bz2"
    floor_s = best_seconds(lambda: bz2.decompress(path.read_bytes()))
    read_s = best_seconds(lambda: read_timings(path))
    _, peak_mb = run_isolated(f"import perfkit; perfkit.read_timings({str(path)!r})")
    row = {
        "read_timings_s": read_s,
        "bz2_s": floor_s,
        "ratio": read_s / floor_s,
        "peak_mb": peak_mb,
    }
    report("Reading the gfx90a6e find-db (targets: 2.5 times bz2, 1,000 MB)", [row])


if __name__ == "__main__":
    main()
