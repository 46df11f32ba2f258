"""What the benchmarks share: timing whole processes, and printing tables."""

import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

PROGRAM = Path(sys.executable).with_name("e2e-track")
# A child inherits its parent's peak memory, so a small process stands in between.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[2:], stdout=sys.stderr, check=True, timeout=float(sys.argv[1]))
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def measured(*command: Any, limit: float = 3600) -> tuple[float, float]:
    """A command's seconds and its largest process's peak MB on Linux. Infinite if it passes the `limit`."""
    done = subprocess.run(
        [sys.executable, "-c", _METER, *map(str, (limit, *command))], capture_output=True, text=True
    )
    if "TimeoutExpired" in done.stderr:
        return float("inf"), float("inf")
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes


def _shown(cell: Any) -> str:
    return str(cell) if not isinstance(cell, float) else f"{cell:.0f}" if abs(cell) >= 100 else f"{cell:.3g}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """As Markdown, each row as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(_shown(c) for c in row)} |", flush=True)
