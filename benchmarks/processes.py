"""Timing a `bulkrna` command as a whole process, with its peak memory."""

import shlex
import subprocess
import sys
import time

# A process's peak memory starts from its parent's, so a small one stands between.
_LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def time_command(command: str) -> dict[str, float]:
    started = time.perf_counter()
    arguments = [sys.executable, "-c", _LAUNCHER, sys.executable, "-m", "bulkrna", *shlex.split(command)]
    done = subprocess.run(arguments, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"bulkrna {command}\n{done.stderr}")
    peak = int(done.stdout.split()[-1]) * (1 if sys.platform == "darwin" else 1024)
    return {"cli_seconds": time.perf_counter() - started, "cli_gb": peak / 1e9}
