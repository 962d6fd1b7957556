"""Time whole processes side by side, and report their ratio and agreement."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
SCRATCH = Path(os.environ.get("MINDFLAY_BENCH_DIR", Path(tempfile.gettempdir()) / "mindflay-bench"))
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float


def folder(name: str) -> Path:
    """A scratch folder. Inputs are kept there between runs."""
    path = SCRATCH / name
    path.mkdir(parents=True, exist_ok=True)
    return path


def timed(line: str, cwd: Path, repeats: int = 1) -> Timing:
    """Run a shell line, and return its best wall time and the peak memory of its largest process."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    best = None
    for _ in range(repeats):
        start = time.perf_counter()
        # A fresh interpreter waits for the line, because a child of this process would inherit its peak memory.
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _MEASURE, line],
            cwd=cwd,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        seconds = time.perf_counter() - start
        if done.returncode:
            raise SystemExit(f"Failed: {line}\n{done.stderr}")
        if best is None or seconds < best.seconds:
            best = Timing(seconds, int(done.stdout.split()[-1]) / 1024)
    return best


_MEASURE = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp("bash", ["bash", "-o", "pipefail", "-c", sys.argv[1]], os.environ), 0)
print("\\n", usage.ru_maxrss)
sys.exit(status != 0)
"""


def report(case: str, ours: Timing, peer_name: str, peer: Timing, agreement: str) -> None:
    """Print one row of a Markdown table."""
    print(
        f"| {case} | {ours.seconds:.2f} s, {ours.peak_mb:.0f} MB | {peer_name}: {peer.seconds:.1f} s, "
        f"{peer.peak_mb:.0f} MB | **{peer.seconds / ours.seconds:.1f}×** | {agreement} |",
        flush=True,
    )
