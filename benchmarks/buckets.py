"""`perfkit buckets` on a million requests, beside the quadratic textbook recurrence."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import best_seconds, report, run_command
from perfkit import plan_buckets

REQUESTS, DISTINCT, BUCKETS = 1_000_000, 100_000, 32
TEXTBOOK_DISTINCT = 5_000


def made_up_requests(shape: str, distinct: int) -> np.ndarray:
    random = np.random.default_rng(0)
    largest = 10**14 if shape == "huge sizes" else 50 * distinct
    sizes = np.sort(random.choice(largest, distinct, replace=False)) + 1
    weights = random.pareto(1.0, distinct) if shape == "spiky" else np.ones(distinct)
    more = random.choice(sizes, REQUESTS - distinct, p=weights / weights.sum())
    return random.permutation(np.concatenate([sizes, more]))


def textbook_total(requests: np.ndarray, buckets: int) -> int:
    sizes, counts = np.unique(requests, return_counts=True)
    served = np.cumsum(counts)
    best = sizes * served
    for _ in range(buckets - 1):
        for end in range(len(sizes) - 1, 0, -1):
            best[end] = (best[:end] + sizes[end] * (served[end] - served[:end])).min()
    return int(best[-1])


def main() -> None:
    rows = []
    for shape in ("even", "spiky", "huge sizes"):
        requests = pd.DataFrame({"size": made_up_requests(shape, DISTINCT)})
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder, "sizes.txt"))
            requests.to_csv(path, header=False, index=False)
            seconds, peak_mb = run_command("buckets", path, "--max-buckets", BUCKETS)
        planning = best_seconds(lambda r=requests: plan_buckets(r, max_buckets=BUCKETS), 1)
        rows.append(
            {"requests": shape, "command s": seconds, "MB": peak_mb, "planning s": planning}
        )
    title = f"{REQUESTS:,} requests, {DISTINCT:,} sizes, K = {BUCKETS} (target 5 s and 500 MB)"
    report(title, rows)

    requests = pd.DataFrame({"size": made_up_requests("spiky", TEXTBOOK_DISTINCT)})
    totals = {}

    def ours() -> None:
        plan = plan_buckets(requests, max_buckets=BUCKETS)
        totals["perfkit"] = int((plan["size"] * plan["requests"]).sum())

    def textbook() -> None:
        totals["textbook"] = textbook_total(requests["size"].to_numpy(), BUCKETS)

    times = {"perfkit": best_seconds(ours), "textbook": best_seconds(textbook, 1)}
    report(
        f"{TEXTBOOK_DISTINCT:,} sizes, which the textbook recurrence can still do",
        [
            {"method": name, "seconds": s, "ratio": s / times["perfkit"], "total": totals[name]}
            for name, s in times.items()
        ],
    )


if __name__ == "__main__":
    main()
