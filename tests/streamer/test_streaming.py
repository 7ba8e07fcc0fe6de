"""Files and pipes that are longer than a block."""

import gzip
import os
import threading
import tracemalloc
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from tickwise_streamer import blocks, spool
from tickwise_streamer.errors import InputError
from tickwise_streamer.listing import list_ticks
from tickwise_streamer.sources import open_source, read_ticks


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 8192)
    monkeypatch.setattr(spool, "_STRIDE", 16)
    monkeypatch.setattr(spool, "_BATCH_ROWS", 512)
    monkeypatch.setattr(spool, "_IN_MEMORY", 1000)


def trades(count):
    generator = np.random.default_rng(1)
    price = 100 + generator.random(count)
    seconds = 1_700_000_001 + np.cumsum(generator.random(count) < 0.1)
    symbols = generator.choice(["A", "B"], count)
    return pl.DataFrame(
        {"time": seconds, "symbol": symbols, "price": price, "adj_close": price / 2}
    )


def check(batches, frame):
    for (symbol,), own in frame.group_by("symbol"):
        got = {
            name: np.concatenate([getattr(t, name) for t in batches if t.symbol == symbol])
            for name in ("time", "rank", "price", "log_return")
        }
        assert got["time"].tolist() == (own["time"] * 10**9).to_list()
        assert (
            got["rank"].tolist() == own.select(pl.int_range(pl.len()).over("time"))[:, 0].to_list()
        )
        assert got["price"].tolist() == own["price"].to_list()
        assert got["log_return"][1:] == pytest.approx(np.diff(np.log(got["price"])))


def pipe_of(tmp_path, data):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_bytes, args=[data], daemon=True).start()
    return path


@pytest.mark.parametrize("order", ["oldest", "newest", "by symbol", "scattered"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_neither_order_nor_block_ends_change_the_ticks(tmp_path, order, pack):
    frame = trades(3000)
    written = {
        "oldest": frame,
        "newest": frame.reverse(),
        "by symbol": frame.sort("symbol", maintain_order=True),
        "scattered": frame.sort(pl.col("time") % 7, maintain_order=True),
    }[order]
    (path := tmp_path / "trades").write_bytes(pack(written.write_csv().encode()))
    source = open_source(path)
    assert source.total == 3000
    check(list(source), frame)


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("write", ["write_csv", "write_ndjson"])
def test_a_long_pipe(tmp_path, newest_first, write):
    frame = trades(3000)
    text = getattr(frame.reverse() if newest_first else frame, write)()
    check(list(read_ticks(pipe_of(tmp_path, gzip.compress(text.encode())))), frame)


def test_an_open_pipe_yields_each_row_as_it_comes_and_can_be_closed(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with open(path, "r+b", buffering=0) as writer:
        writer.write(b"time,price\n1700000001,5.5\n1700000002,5.6\n17000")
        with closing(open_source(path)) as source:
            batches = iter(source)
            assert (source.live, next(batches).price.tolist()) == (True, [5.5, 5.6])
            writer.write(b"00002,5.7\n")
            assert next(batches).rank.tolist() == [1]
            threading.Timer(0.1, source.close).start()
            assert list(batches) == []


def test_many_small_batches_are_listed_in_order_from_few_runs(monkeypatch):
    runs, write_run = [], spool.Spool._write_run
    monkeypatch.setattr(spool.Spool, "_write_run", lambda self: runs.append(write_run(self)))
    rows = pl.concat(list_ticks(open_source("sim:gbm?symbols=300&ticks=4"), print))
    assert rows["symbol"].to_list() == [f"GBM{number}" for number in range(1, 301)] * 4
    assert len(runs) < 10


def test_a_listing_that_would_overflow_is_refused():
    source = open_source({"close": [1.5, 1.5, 1.5], "adj close": [1e300, 1.0, 1e-300]})
    with pytest.raises(InputError, match="overflows"):
        list(list_ticks(source, print))


def test_a_bad_cell_far_down_is_named_before_any_tick(tmp_path):
    (path := tmp_path / "trades").write_text(trades(3000).write_csv() + "\n1800000000,A,abc,1\n")
    with pytest.raises(InputError, match="line 3003: 'abc'"):
        open_source(path)


def test_memory_does_not_grow_with_the_file(tmp_path):
    peaks = []
    for count in (4000, 4000, 40_000):
        trades(count).reverse().write_csv(path := tmp_path / "trades")
        tracemalloc.start()
        assert sum(map(len, read_ticks(path))) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 36_000 * 8
