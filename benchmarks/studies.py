"""Times each study on all cores. Usage: studies.py [FOLDER], to keep what they write."""

import subprocess
import sys
import tempfile
import time

from tickwise.cli.study import STUDIES


def seconds(*arguments):
    began = time.perf_counter()
    command = [sys.executable, "-m", "tickwise", "study", *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def main(folder=None):
    with tempfile.TemporaryDirectory() as scratch:
        for name in STUDIES:
            first, quick = (seconds(name, "--quick", "--out", scratch) for _ in range(2))
            full = seconds(name, "--out", folder or scratch)
            print(f"{name:12} --quick {first:4.1f} s, again {quick:4.1f} s; in full {full:3.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
