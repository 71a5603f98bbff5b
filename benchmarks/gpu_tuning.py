"""Racing with device inputs beside MIGraphX's loops, on YOLO26m at batch 8. Needs a GPU."""

from benchmarks.gpu_records import record_tuning, records_folder
from benchmarks.harness import report
from perfkit import measure_tuning

BATCH = 8


def judged_runs(folder):
    """The cheaper strategies, each judged on 31 further launches of every candidate."""
    options = {"strategies": ("racing", "top-10", "bundle-1"), "inputs": "once", "repeats": 32}
    return measure_tuning(out=folder / "launches.jsonl", batches=BATCH, **options)


def main():
    with records_folder(__doc__) as folder:
        judged, walls = judged_runs(folder), record_tuning(folder, BATCH)
    racing_s = walls.set_index("strategy").loc["racing", "total_s"]
    report(
        f"Wall time, measured on {walls['device'].iloc[0]}. Targets: bundle-10 50x, bundle-1 10x",
        walls.filter(regex="^(strategy|inputs)$|_s$").assign(vs_racing=walls["total_s"] / racing_s),
    )
    report(
        "GPU time and live regret. Target: racing's mean regret is 0.5% or less",
        judged[["strategy", "launches", "kernel_s", "total_s", "regret_pct"]].assign(
            vs_racing=judged["kernel_s"] / judged["kernel_s"].iloc[0]
        ),
    )


if __name__ == "__main__":
    main()
