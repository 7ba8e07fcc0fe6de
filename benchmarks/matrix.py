"""Every feature through every interface, at a small size, the usual one and ten times that.

Usage: matrix.py [FEATURE[.INTERFACE] ...]. The features are the classes in matrix_features.py.

Each row runs in a process of its own, once to warm up and then against the clock, so start-up is
left out. The row ``kernel`` is the time that the Python row spends in compiled code.

It fails if ten times the input takes over twelve times as long, or a tenth more memory where it
streams. A row that is over three times as slow as its kernel is only marked.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from numba.core.dispatcher import Dispatcher

from matrix_features import FEATURES
from matrix_interfaces import Interfaces
from services import Servers

MOST_GROWTH, MOST_OVERHEAD, MOST_MEMORY_GROWTH = 12, 3, 1.1
REPEAT_SECONDS = 3.0  # A best of five against a single run would overstate the growth.
RESULTS = "results.json"


class Stopwatch:
    """Stands in for a kernel, and adds up the time spent in all of them."""

    seconds = 0.0

    def __init__(self, kernel):
        self.kernel, self._numba_type_ = kernel, kernel._numba_type_

    def __call__(self, *arguments, **keywords):
        began = time.perf_counter()
        result = self.kernel(*arguments, **keywords)
        Stopwatch.seconds += time.perf_counter() - began
        return result

    @classmethod
    def attach(cls):
        for module in [each for name, each in sys.modules.items() if name.startswith("tickwise")]:
            for name, value in vars(module).items():
                if isinstance(value, Dispatcher):
                    setattr(module, name, cls(value))


def best_time(prepare, clock):
    times, deadline = [], time.monotonic() + REPEAT_SECONDS
    while not times or (time.monotonic() < deadline and len(times) < 5):
        work = prepare()
        began = clock()
        work()
        times.append(clock() - began)
    return min(times)


def measure(name, folder, row):
    """Write each size's seconds and peak megabytes."""
    with closing(Interfaces(Path(folder))) as interfaces:
        feature = FEATURES[name](interfaces)
        in_kernels = not hasattr(feature, row)
        prepare = feature.python if in_kernels else getattr(feature, row)
        prepare(feature.sizes[0])()
        if in_kernels:
            Stopwatch.attach()
            prepare(feature.sizes[0])()
        clock = (lambda: Stopwatch.seconds) if in_kernels else time.perf_counter
        sizes = feature.sizes[: feature.peer_sizes if row.startswith("peer") else None]
        cells = [
            (best_time(lambda size=size: prepare(size), clock), interfaces.peak_megabytes())
            for size in sizes
        ]
    Path(folder, RESULTS).write_text(json.dumps(cells))


def write(name, folder):
    feature = FEATURES[name](Interfaces(Path(folder)))
    for size in feature.sizes:
        feature.write(size)


def apart(step, *arguments):
    command = [sys.executable, __file__, f"--{step}", *arguments]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"Failed to {step} {arguments}:\n{done.stderr}")


def report(feature, row, cells, kernel):
    """Print a row, and return its gaps."""
    times, peaks = zip(*cells, strict=True)
    figures = [f"{1e3 * each:,.1f}" for each in times] + [""] * (3 - len(times))
    growth = times[2] / times[1] if len(times) == 3 else None
    overhead = times[-1] / kernel[len(times) - 1][0] if kernel else None
    gaps = [
        (growth and growth > MOST_GROWTH, "growth"),
        (overhead and overhead > MOST_OVERHEAD, "overhead"),
        (row in feature.streams and peaks[-1] > MOST_MEMORY_GROWTH * peaks[1], "memory"),
    ]
    cells = [
        *figures,
        *(f"{each:.1f}" if each else "" for each in (growth, overhead)),
        " → ".join(f"{each:.0f}" for each in peaks[-2:]) if row != "kernel" else "",
    ]
    is_ours = not row.startswith("peer") and (row != "kernel" or not hasattr(feature, row))
    found = [name for holds, name in gaps if holds and is_ours]
    print(f"  {row.replace('_', ' '):22}" + "".join(f"{each:>12}" for each in cells), *found)
    return found


def main(*chosen):
    failures = []
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        servers = Servers(folder / "servers")
        if has_servers := servers.installed():
            stack.enter_context(servers)
        else:
            print("The rows through Kafka need: infra/deploy/stack install")
        for name, feature in FEATURES.items():
            rows = [
                row
                for row in feature.rows()
                if not chosen or name in chosen or f"{name}.{row}" in chosen
                if has_servers or not row.startswith("kafka")
            ]
            if not rows:
                continue
            titles = [*(f"{size:,}" for size in feature.sizes), "growth", "over kernel", "peak MB"]
            print(f"\n{name}: {feature.__doc__} Milliseconds.")
            print(" " * 24 + "".join(f"{each:>12}" for each in titles), flush=True)
            apart("write", name, folder)
            kernel = None
            for row in rows:
                apart("measure", name, folder, row)
                cells = json.loads((folder / RESULTS).read_text())
                if {"growth", "memory"} & set(report(feature, row, cells, kernel)):
                    failures.append(f"{name}.{row}")
                kernel = kernel or cells
    if failures:
        sys.exit(f"These grow too fast: {', '.join(failures)}.")


if __name__ == "__main__":
    step = {"--write": write, "--measure": measure}.get("".join(sys.argv[1:2]))
    step(*sys.argv[2:]) if step else main(*sys.argv[1:])
