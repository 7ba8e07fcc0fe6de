import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tickwise_streamer.errors import InputError
from tickwise_streamer.messages import decode_ticks, encode_ticks
from tickwise_streamer.ticks import Ranker, Ticks

NOON = 1_741_003_200 * 10**9  # 2025-03-03T12:00:00Z


def decoded(message):
    return decode_ticks(json.dumps(message).encode())


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_a_batch_survives_bit_for_bit(prices):
    price, rows = np.array(prices), np.arange(len(prices))
    sent = Ticks("<é>", NOON + rows, rows, price, np.where(rows % 2, price, np.nan))
    [got] = decode_ticks(encode_ticks(sent))
    assert (got.symbol, got.split) == ("<é>", None)
    for column in ("time", "rank", "price", "log_return"):
        assert getattr(got, column).tobytes() == getattr(sent, column).tobytes()


@pytest.mark.parametrize(
    ("time", "after_noon"),
    [
        ("2025-03-03T12:00:00Z", 0),
        ("2025-03-03T12:00:00.000000123Z", 123),
        ("2025-03-03 07:00:00.5-05:00", 500_000_000),
        ("2025-03-03t12:00:00.9999999z", 999_999_900),
        ("2025-03-03", 9 * 3600 * 10**9),
        (1_741_003_200, 0),
        (1_741_003_200.123, 123_000_000),
        (1_741_003_200_001, 1_000_000),
        (1_741_003_200_000_001, 1000),
        (1_741_003_200_000_000_001, 1),
    ],
)
def test_a_foreign_tick_may_spell_its_time_in_several_ways(time, after_noon):
    [ticks] = decoded({"symbol": "A", "time": time, "price": "30.5", "venue": "X"})
    assert (ticks.time[0] - NOON, ticks.rank[0], ticks.price[0]) == (after_noon, 0, 30.5)


def test_a_tick_reads_the_same_alone_and_in_an_array():
    tick = {"symbol": "A", "time": NOON, "price": 1, "rank": 7, "log_return": 0, "split": 2}
    assert repr(decoded(tick)) == repr(decoded([tick]))
    assert decoded(tick)[0].log_return.tolist() == [0]


def test_an_array_is_parted_by_symbol_and_ranked_in_order():
    first, second = decoded([{"symbol": s, "time": NOON, "price": p} for p, s in enumerate("ABA")])
    assert (first.symbol, first.rank.tolist(), first.price.tolist()) == ("A", [0, 1], [0, 2])
    assert (second.symbol, second.rank.tolist()) == ("B", [0])


@pytest.mark.parametrize(
    "change",
    [
        {"symbol": ""},
        {"symbol": "a\nb"},
        {"symbol": 5},
        {"price": "abc"},
        {"price": "inf"},
        {"price": None},
        {"price": [1.0]},
        {"price": 10**400},
        {"time": "2025-03-03T12:00:00"},
        {"time": "9999-01-01T00:00:00Z"},
        {"time": "2025-13-01"},
        {"time": 20250303},
        {"time": 10**30},
        {"time": [NOON]},
        {"time": [NOON, NOON], "price": [1.0]},
        {"time": [], "price": [1.0]},
        {"time": [10**30], "price": [1.0]},
        {"time": [-(2**63)], "price": [1.0]},
        {"time": "2262-04-11T23:47:16Z"},
        {"time": "9999-01-01"},
        {"rank": [0]},
        {"rank": -1},
        {"split": 0},
    ],
)
def test_a_malformed_tick_is_refused_in_one_line(change):
    with pytest.raises(InputError, match=r"\A.*\Z"):
        decoded({"symbol": "A", "time": NOON, "price": 1} | change)


@pytest.mark.parametrize("data", [b"", b"\xff", b"7", b"[1]", b'{"x":' + b"[" * 100_000])
def test_other_bytes_are_refused(data):
    with pytest.raises(InputError):
        decode_ticks(data)


@pytest.mark.parametrize("rest", [{"symbol": "A", "time": NOON, "price": 1}, {"novel": True}])
def test_a_newer_format_is_named(rest):
    with pytest.raises(InputError, match="format 2 is newer"):
        decoded({"version": 2} | rest)


@given(st.lists(st.lists(st.integers(0, 2), min_size=1), min_size=1))
def test_ranks_do_not_depend_on_where_batches_end(batches):
    times = np.concatenate(batches)
    expected = [0]
    for step in np.diff(times):
        expected.append(0 if step else expected[-1] + 1)
    ranker = Ranker()
    assert np.concatenate([ranker(np.array(batch)) for batch in batches]).tolist() == expected
