"""Reading trade files into checked, ranked ticks, beside plain reads by pandas and polars."""

import argparse
import gzip
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

CHUNK = 250_000


def trades(first, count, name):
    import polars as pl

    generator = np.random.default_rng(first)
    microseconds = 1_700_000_000 * 10**6 + 20_000 * np.arange(first, first + count)
    microseconds += generator.integers(0, 20_000, count)
    symbols = pl.Series([f"S{number}" for number in range(5000 if "symbols" in name else 1)])
    return pl.DataFrame(
        {
            "time": microseconds if "epoch" in name else microseconds.astype("datetime64[us]"),
            "symbol": symbols.gather(generator.integers(0, len(symbols), count)),
            "price": np.round(100 + generator.normal(0, 0.05, count), 2),
            "size": generator.integers(1, 1000, count),
        }
    )


def write_trades(path, rows):
    """The name says how the file is laid out."""
    import polars as pl

    starts = range(0, rows, CHUNK)
    frames = (trades(first, min(CHUNK, rows - first), path.name) for first in starts)
    if "newest" in path.name:
        frames = (frame.reverse() for frame in reversed(list(frames)))
    if path.suffix == ".parquet":
        pl.concat(frames).write_parquet(path)
        return
    with gzip.open(path, "wb", 1) if path.suffix == ".gz" else path.open("wb") as file:
        for index, frame in enumerate(frames):
            layout = "%Y-%m-%dT%H:%M:%S%.6fZ"
            file.write(frame.write_csv(include_header=not index, datetime_format=layout).encode())


def read_here(reader, path):
    """Print the rows read, the seconds and CPU seconds after imports, and the peak megabytes."""
    if reader == "pandas":
        import pandas as pd
    else:
        import polars as pl

        from tickwise_streamer import replay, sources  # noqa: F401
    start, cpu = time.perf_counter(), time.process_time()
    if reader == "tickwise":
        rows = sum(len(ticks) for ticks in sources.open_source(path))
    elif reader == "polars":
        rows = len(pl.read_csv(path, try_parse_dates=True))
    else:
        rows = len(pd.to_datetime(pd.read_csv(path)["time"], format="ISO8601"))
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(rows, seconds, cpu, peak / (2**20 if sys.platform == "darwin" else 2**10))


def child(*arguments):
    """A process for each step, so that none inherits another's peak memory."""
    command = [sys.executable, __file__, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def messages():
    from tickwise_streamer.messages import decode_ticks, encode_ticks
    from tickwise_streamer.sources import read_ticks

    ticks = next(read_ticks("sim:gbm?ticks=1000"))
    single = b'{"symbol":"ACME","time":"2025-03-03T15:00:00.5Z","price":30.01}'
    cases = [
        ("a batch of 1,000, encoded and decoded", lambda: decode_ticks(encode_ticks(ticks)), 1000),
        ("a foreign producer's single tick, decoded", lambda: decode_ticks(single), 1),
    ]
    for name, work, count in cases:
        start = time.process_time()
        for _ in range(1000):
            work()
        print(f"{name}: {(time.process_time() - start) * 1000 / count:.2f} µs a tick")


def main():
    rows = 10_000_000
    files = {
        ("iso.csv", rows // 5): ["tickwise", "pandas"],
        ("iso.csv", rows): ["tickwise", "polars"],
        ("epoch.csv", rows): ["tickwise", "polars"],
        ("5000-symbols.csv", rows): ["tickwise"],
        ("newest-first.csv.gz", rows): ["tickwise"],
        ("trades.parquet", rows): ["tickwise"],
    }
    print(
        f"{'file':22}{'rows':>12}  {'reader':10}{'M rows/s':>9}{'ns CPU a row':>14}{'peak MB':>9}"
    )
    for (name, count), readers in files.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            child("--write", path, count)
            for reader in readers:
                read, seconds, cpu, peak = map(float, child("--read", reader, path).split())
                assert read == count
                figures = f"{count / seconds / 1e6:9.1f}{cpu / count * 1e9:14.0f}{peak:9.0f}"
                print(f"{name:22}{count:12,}  {reader:10}{figures}", flush=True)
    messages()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", nargs=2, metavar=("PATH", "ROWS"))
    parser.add_argument("--read", nargs=2, metavar=("READER", "PATH"))
    options = parser.parse_args()
    if options.write:
        write_trades(Path(options.write[0]), int(options.write[1]))
    elif options.read:
        read_here(*options.read)
    else:
        main()
