"""Start-up and the default report, beside the tools that they are built on."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import best_seconds, report
from perfkit.report.notebooks import REPORT_NAMES, find_notebook


def run(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def plain_tools(folder: str) -> None:
    for name in REPORT_NAMES:
        executed = Path(folder, f"{name}.ipynb")
        run("-m", "papermill", find_notebook(name).path, executed)
        run("-m", "nbconvert", "--to", "html", "--no-input", executed)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        pairs = {
            "--help (target 0.3 s), beside importing typer": (
                best_seconds(lambda: run("-m", "perfkit", "--help"), 5),
                best_seconds(lambda: run("-c", "import typer"), 5),
            ),
            "report (target 30 s), beside papermill and nbconvert": (
                best_seconds(lambda: run("-m", "perfkit", "report", "--out", folder), 2),
                best_seconds(lambda: plain_tools(folder), 1),
            ),
        }
    rows = [
        {"job": job, "perfkit_s": ours, "peer_s": peer, "ratio": ours / peer}
        for job, (ours, peer) in pairs.items()
    ]
    report("Wall time, imports included", rows)


if __name__ == "__main__":
    main()
