"""Runs the benchmarks named, or the headline ones, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

HEADLINE = ["start", "learning", "pricing", "reading", "matrix"]


def main():
    folder = Path(__file__).parent
    known = sorted(path.stem for path in folder.glob("*.py") if "\ndef main(" in path.read_text())
    known.remove("run")
    names = known if sys.argv[1:] == ["all"] else sys.argv[1:] or HEADLINE
    if unknown := set(names) - set(known):
        sys.exit(f"No benchmark {unknown.pop()!r}. Choose from all, {', '.join(known)}.")
    for name in names:
        print(f"\n== {name}", flush=True)
        subprocess.run([sys.executable, folder / f"{name}.py"], check=True)


if __name__ == "__main__":
    main()
