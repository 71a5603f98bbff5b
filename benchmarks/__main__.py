"""Run every benchmark that needs no GPU, each in its own process."""

import subprocess
import sys
from pathlib import Path

names = [path.stem for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))]
failed = [
    name
    for name in names
    if name != "harness"
    and not name.startswith("gpu_")
    and subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode
]
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
