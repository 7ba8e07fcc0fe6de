"""Whatever comes in gets a sound answer, or a refusal in one line."""

import json
import math
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tickwise as tw
from quoting import make_quotes
from tickwise_pricer import estimates
from tickwise_pricer.contracts import Contract, Dividend
from tickwise_pricer.quotes import chain
from tickwise_pricer.quotes.board import make_board
from tickwise_pricer.service import SymbolPricer
from tickwise_pricer.settings import PricerSettings, from_keywords

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MODEL, MARKET, PUT = tw.BlackScholes(0.2), tw.Market(spot=36, rate=0.06), tw.Option("put", 40, 1)
ODD = st.sampled_from(
    [
        *(0, -1, 0.999, 1e-320, 1e-30, 1e9, 1e30, 1.7e308, 2**63, 10**400, math.nan, math.inf),
        *("", "a\nb", "١٢٣", "9" * 5000, "0001-01-01", "9999-12-31", "20251017T10"),
        *(None, True, [], {}, [[1, "a"]], {"1e300": 0.5}),
    ]
)


def spoiled(data, document):
    """With one value, at any depth, replaced by an odd one."""
    if not (isinstance(document, dict | list) and document):
        return data.draw(ODD)
    keys = list(document) if isinstance(document, dict) else range(len(document))
    key, changed = data.draw(st.sampled_from(keys)), document.copy()
    changed[key] = spoiled(data, document[key])
    return changed


def spoiled_message(data, message):
    text = json.dumps(spoiled(data, json.loads(msgspec.json.encode(message))))
    return text.encode()[: data.draw(st.sampled_from([None, None, None, len(text) // 2]))]


def assert_sound(found, spot):
    for each in found:
        numbers = [value for value in msgspec.structs.astuple(each) if isinstance(value, float)]
        assert np.isfinite(numbers).all()
        growth = math.exp(-min(each.rate, each.dividend_yield, 0) * each.years)
        assert 0 <= each.price <= 1.001 * growth * (spot if each.right == "call" else each.strike)


def one(option, model=MODEL, market=MARKET, **method):
    return tw.price([option], model, market, **method)[0]


@settings(max_examples=150)
@given(st.data())
def test_odd_arguments(data):
    market = [36, {1: 0.04}, 0.01, [[0.5, 1]], [[0.5, 0.1]]]
    option, vol, market, threads = spoiled(data, [["put", 40, 1, "bermudan", 3, 1], 0.2, market, 1])
    with suppress(tw.InputError):
        terms = tw.Option(*option), tw.BlackScholes(vol), tw.Market(*market)
        assert_sound([one(*terms, seconds=1e-3, threads=threads, greeks=True)], market[0])


@settings(max_examples=100)
@given(st.data())
def test_odd_settings(gbm_forecast, data):
    values = {
        "rate": {"0.5": 0.04},
        "premium": {"level": 0.1},
        "as_of": "2025-09-02",
        "spot": 101,
        "seed": 1,
        "contracts": [{"right": "put", "strike": 100, "expiry": "2025-09-19"}],
        "dividends": [{"ex_date": "2025-09-10", "amount": 1}],
        "events": [{"date": "2025-09-11", "move": 0.05}],
    }
    with suppress(tw.InputError):
        chosen = from_keywords(PricerSettings, spoiled(data, values) | {"seconds": 1e-3})
        found = SymbolPricer(chosen).price(gbm_forecast)
        assert_sound(found.estimates, found.spot)


@pytest.fixture(scope="module")
def priced(gbm_forecast):
    chosen = PricerSettings(rate=0.04, contracts=(Contract("put", 100, 0.1),))
    return SymbolPricer(chosen).price(gbm_forecast)


@settings(max_examples=200)
@given(st.data())
def test_odd_chains(priced, data):
    with suppress(tw.InputError):
        estimates.decode(spoiled_message(data, priced)).rows()


@given(st.data())
def test_odd_quotes(data):
    with suppress(tw.InputError):
        board = make_board(chain.decode(spoiled_message(data, make_quotes(count=5))))
        assert np.isfinite(board.rows["forward"]).all()


def test_a_chain_too_deep_or_too_late_is_refused(priced):
    late = estimates.encode(msgspec.structs.replace(priced, time=2**63))
    for message in (b'{"other": ' + b"[" * 100_000, late):
        with pytest.raises(tw.InputError, match="Cannot read this chain"):
            estimates.decode(message)


@pytest.mark.parametrize("ex_date", ["20250919T10", "2025-W38-5", "2025-09-19T08:00-04:00"])
def test_an_ex_date_may_take_any_iso_form(gbm_forecast, ex_date):
    def price(date):
        terms = {"contracts": (Contract("put", 100, 0.1),), "dividends": (Dividend(date, 2),)}
        return SymbolPricer(PricerSettings(rate=0.04, **terms)).price(gbm_forecast)

    assert price(ex_date) == price("2025-09-19")


def test_paths_that_overflow_give_no_price():
    class Exploding(tw.BlackScholes):
        def simulate(self, lengths, normals, draws):
            sample = super().simulate(lengths, normals, draws)
            sample.log_growth[:, -1] += 0 if draws.fitting else 80
            return sample

    with pytest.raises(tw.InputError, match="paths overflow"):
        one(tw.Option("call", 40, 1), Exploding(0.2))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: one(PUT, tolerance=1e-12), "out of reach"),
        (lambda: one(PUT, tolerance=-1), "positive"),
        (lambda: one(PUT, tolerence=1), "tolerence"),
        (lambda: one(PUT, measure="physical"), "learned model"),
        (lambda: one(PUT, model=0.2), "Give an Ensemble"),
        (lambda: tw.price([PUT] * 1_000_000, MODEL, MARKET), "too many"),
        (
            lambda: tw.price([tw.Option("put", 1, 1, "bermudan", 1000)] * 9000, MODEL, MARKET),
            "limit",
        ),
        (lambda: tw.Option("put", 40, 1000), "maturity is 1000"),
        (lambda: tw.Option("put", 40, math.nan), "maturity is nan"),
        (lambda: tw.Option("straddle", 40, 1), "put or call"),
        (lambda: tw.Option("put", 40, 1, "bermudan"), "exercise_dates"),
        (lambda: one(tw.Option("put", -40, 1)), "--arithmetic"),
        (lambda: tw.Market(36, 4), "0.04 for 4%"),
        (lambda: tw.Market(36, {"soon": 0.04}), "rate curve"),
        (lambda: tw.BlackScholes(20), "vol is 20"),
        (lambda: tw.BlackScholes("0.2"), "vol is '0.2'"),
        (lambda: tw.Option("put", "40", 1), "strike is '40'"),
        (lambda: tw.Market(36, None), "rate is None"),
        (lambda: tw.Market(36, 0, dividends=[0.5, 1]), "list of pairs"),
        (lambda: tw.Market(36, 0, events=[(0.5, 0.1)] * 1001), "too many"),
        (lambda: tw.Paths([[1, 2], [1]], years=1), "one length"),
        (lambda: tw.price(PUT, MODEL, MARKET), "list of options"),
        (lambda: one(PUT, market=36), "Give a Market"),
        (lambda: one(PUT, threads=10**6), "1 to 1024"),
        (lambda: one(tw.Option("put", 1e12, 1, "european")), "one unit"),
        (lambda: one(tw.Option("put", 40, 50), tw.BlackScholes(5)), "deviation of 35"),
        (lambda: one(tw.Option("put", 40, 50), market=tw.Market(36, 0.9)), "product"),
        (lambda: tw.implied_vol(1, "put", {}, 1, 1), "Give numbers"),
        (lambda: tw.compare(None, make_quotes(), rates=0.04), "rates"),
        (lambda: tw.read_quotes("absent.json"), "absent.json"),
        (
            lambda: chain.Quotes(symbol="", time="", quotes=dict.fromkeys(range(501), ())),
            "expiries",
        ),
    ],
)
def test_bad_requests_are_refused(request_, message):
    with pytest.raises(tw.InputError, match=message):
        request_()
