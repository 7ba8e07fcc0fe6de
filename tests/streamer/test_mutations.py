"""Whatever is done to a good input, it gives sound ticks or a one-line refusal."""

import json
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tickwise_streamer import clock
from tickwise_streamer.cleaning import Cleaner
from tickwise_streamer.errors import InputError
from tickwise_streamer.messages import decode_ticks
from tickwise_streamer.sources import read_ticks
from tickwise_streamer.ticks import Ticks

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

WORDS = [
    *("", "0", "-1", "1e308", "1e-320", "NaN", "inf", "9" * 30, "null", "true", "[]", "{}"),
    *('"', ",", ";", "\n", "\0", "\u2028", "\u0663", "%", "*", "9999-12-31", "close", "[" * 5000),
]
TABLES = [
    "Date,Close,Adj Close\n2024-01-29,1234.5,600\n2024-01-30,1240.25,601\n",
    "Datum;Zeit;Kurs\n30.01.2024;10:00;1.234,5\n31.01.2024;10:01;1.235,5\n",
    "1706734800.5,KO,1.5,1.501\n1706734801,KO,1.502,1.503\n",
    '{"t":"2024-01-29T15:00:00Z","p":1.5}\n{"t":"2024-01-29T15:00:01Z","p":1.6}\n',
]
MESSAGES = [
    {"symbol": "A", "time": "2025-03-03T12:00:00.5Z", "price": "1.5", "rank": 1, "split": 2},
    [{"symbol": "A", "time": 1741003200.5, "price": 1.5, "log_return": 0.1}] * 2,
    {"symbol": "A", "time": [1, 2], "price": [1.5, 1.6], "log_return": [None, 0.1]},
]
SIMULATORS = [
    "heston?vol=0.2&kappa=3&sigma=0.4&drift=0.1&spot=5",
    "regimes?vol=0.2&vol2=0.4&at=3&bounce=0.1&symbols=2",
    "merton?intensity=2&jump_mean=0.1&jump_sd=0.1&seed=1",
]


@st.composite
def mutated(draw, texts):
    parts = re.split(r'([,;\n"=&}\]]|: )', draw(st.sampled_from(texts)))
    places = st.integers(0, len(parts) - 1)
    for place in draw(st.lists(places, min_size=1, max_size=3)):
        parts[place] = draw(st.sampled_from(WORDS))
    return "".join(parts[: draw(st.none() | places)])


def check(read):
    with suppress(InputError):
        for ticks in read():
            assert ticks.time.shape == ticks.rank.shape == ticks.price.shape == (len(ticks),)
            assert np.isfinite(ticks.price).all()
            assert np.abs(ticks.time).max() <= clock.LAST_TIME


@settings(max_examples=150)
@given(mutated(TABLES))
def test_tables(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "mutated.csv").write_text(text)
    check(lambda: read_ticks(path))


@settings(max_examples=200)
@given(mutated([json.dumps(message) for message in MESSAGES]))
def test_messages(text):
    check(lambda: decode_ticks(text.encode()))


@settings(max_examples=100)
@given(mutated(SIMULATORS))
def test_simulators(text):
    check(lambda: read_ticks(f"sim:{text}&ticks=20"))


@given(
    st.lists(st.sampled_from([100, 101, 1e308, 5e-324, -1e308]), min_size=14, max_size=14),
    st.sampled_from([np.nan, 800, -1e308]),
    st.booleans(),
)
def test_absurd_prices_leave_the_cleaner_finite(prices, log_return, arithmetic):
    price, rows = np.repeat(np.array(prices, float), 2), np.arange(28)
    ticks = Ticks("A", clock.untimed(0, 28), rows, price, np.where(rows % 5, np.nan, log_return))
    cleaner = Cleaner(arithmetic)
    cleaner.clean(ticks)
    assert np.isfinite([cleaner.state["level"], cleaner.state["move_variance"]]).all()


def test_a_refusal_is_one_short_line_whatever_it_quotes():
    line = str(InputError("a\nb\x1b[0m\u2028é" + "9" * 10_000 + ". Mend it."))
    assert line.startswith(r"a\nb\x1b[0m\u2028é")
    assert line.endswith("Mend it.")
    assert len(line) < 1000
