"""How long a user waits: for help, and for the demo's first estimate on a terminal."""

import os
import pty
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TICKWISE = Path(sys.executable).with_name("tickwise")


def until(word, *command, **variables):
    """The seconds until the command prints the word, and all that it has printed by then."""
    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "120", "LINES": "50"} | variables
    began, shown = time.perf_counter(), b""
    with subprocess.Popen(
        command, cwd=ROOT, env=env, stdout=terminal, stderr=terminal, start_new_session=True
    ) as process:
        os.close(terminal)
        while word.encode() not in shown:
            shown += os.read(screen, 2**16)
        seconds = time.perf_counter() - began
        os.killpg(process.pid, signal.SIGKILL)
    os.close(screen)
    return seconds, shown.decode(errors="replace")


def report(name, word, *command, **variables):
    times = sorted(until(word, *command, **variables)[0] for _ in range(5))
    print(f"{name:44}median {times[2]:.2f} s, slowest {times[-1]:.2f} s")


def main():
    report("tickwise --help", "Commands", TICKWISE, "--help")
    report("tickwise run --help", "Options", TICKWISE, "run", "--help")
    report("tickwise ticks, to its first", "GBM", TICKWISE, "ticks", "sim:gbm")
    with tempfile.TemporaryDirectory() as cache:
        subprocess.run(["make", "--silent", ".venv/installed"], cwd=ROOT, check=True)
        seconds, shown = until("stderr", "make", "demo", NUMBA_CACHE_DIR=cache)
        assert "Compiling" in shown
        print(f"{'make demo, to its first estimate, compiling':44}{seconds:.1f} s")
        report("The same, with the kernels cached", "stderr", "make", "demo", NUMBA_CACHE_DIR=cache)


if __name__ == "__main__":
    main()
