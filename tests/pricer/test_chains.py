import json

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

from quoting import RATE, YIELD, make_quotes, quotes_with_dividends, true_vol, write_chain
from tickwise_pricer.quotes.board import make_board
from tickwise_pricer.quotes.chain import Quote
from tickwise_pricer.quotes.reading import read_quotes
from tickwise_pricer.quotes.settings import QuoteSettings
from tickwise_streamer.clock import DAY
from tickwise_streamer.errors import InputError


@pytest.mark.parametrize("style", ["american", "european"])
def test_parity_recovers_the_rate_the_forwards_and_the_volatilities(style):
    board = make_board(replace(make_quotes(style=style), spot=None))
    rows = board.rows[board.outside]
    assert rows["rate"] == pytest.approx(RATE, abs=1e-3)
    assert rows["forward"] == pytest.approx(100 * np.exp((RATE - YIELD) * rows["years"]), abs=0.02)
    assert rows["mid_vol"] == pytest.approx(true_vol(rows["strike"], 100), abs=3e-4)
    assert board.spot == pytest.approx(100, abs=0.05)


@pytest.mark.parametrize("spot", [100.0, None])
def test_known_dividends_mend_the_spot_the_rate_and_the_forward_after_an_ex_date(spot):
    quotes = replace(quotes_with_dividends([(20, 1.0)], (21, 28, 91)), spot=spot)
    blind, told = (make_board(quotes, None, cash) for cash in ([], [(20 / 365, 1.0)]))
    forward = 100 * np.exp(RATE * 21 / 365) - np.exp(RATE / 365)
    assert blind.rows["forward"][0] > forward + 0.3
    assert told.rows["forward"][0] == pytest.approx(forward, abs=0.02)
    assert told.spot == pytest.approx(100, abs=0.05)
    assert told.rows["rate"] == pytest.approx(RATE, abs=0.01)
    assert told.rows["mid_vol"][told.core] == pytest.approx(0.2, abs=0.004)
    rows = told.rows[told.core]
    assert told.prices(rows["mid_vol"], rows) == pytest.approx(rows["mid"], abs=1e-3)


def test_one_expiry_and_a_spot_are_enough_and_nonsense_is_refused():
    quotes = make_quotes()
    listed = quotes.quotes["2025-11-28"]
    rows = make_board(replace(quotes, quotes={"2025-11-28": listed})).rows
    assert (rows["rate"][0], rows["dividend_yield"][0]) == pytest.approx((RATE, YIELD), abs=2e-3)
    absurd = [Quote(each.right, each.strike, 1e300, 1e300) for each in listed]
    with pytest.raises(InputError, match="no sound rate"):
        make_board(replace(quotes, quotes={"2025-11-28": absurd}))


def test_curves_keep_each_expirys_forward_as_time_passes():
    board = make_board(make_quotes())
    later = board.curve("dividend_yield", board.time + 10 * DAY)
    assert [round(365 * float(years)) for years in later] == [18, 81, 172, 354]
    assert list(later.values()) == pytest.approx([YIELD] * 4, abs=2e-3)


def test_a_stale_spot_is_noticed_and_a_fresh_one_is_not():
    stale, fresh = (make_board(replace(make_quotes(), spot=spot)) for spot in (101.0, 100.0))
    assert "stale" in stale.notices[0]
    assert "stale" not in " ".join(fresh.notices)
    assert stale.spot == pytest.approx(100, abs=0.05)
    assert fresh.spot == 100


def test_bad_quotes_are_set_aside_with_counts():
    quotes = make_quotes()
    listed = quotes.quotes["2025-09-26"]
    listed += [Quote("put", 50, None, 0.1), Quote("put", 51, 0, 0.1), Quote("call", 99, 3, 2)]
    listed.append(listed[0])
    quotes.quotes["2025-08-01"] = quotes.quotes["2027-01-15"] = [Quote("put", 100, 1, 2)]
    board = make_board(quotes)
    counts = {"empty": 2, "crossed": 1, "repeated": 1, "expired": 1, "with no forward": 1}
    assert (board.set_aside, len(board.rows)) == (counts, 170)


def test_a_plain_table_is_read_and_its_faults_are_named(tmp_path):
    path = write_chain(tmp_path / "chain.csv", make_quotes())
    quotes, table = read_quotes(path), pl.read_csv(path)
    assert (quotes.symbol, quotes.time, len(quotes)) == ("XYZ", "2025-08-29T20:15:00Z", 170)
    assert len(read_quotes(table.drop("date"), QuoteSettings(quote_time="2025-08-29"))) == 170
    other = table.with_columns(symbol=pl.lit("ABC"))
    for faulty, message in [
        (table.drop("date"), "--quote-time"),
        (table.drop("ask"), "no column is named 'ask'"),
        (table.with_columns(right=pl.lit("x")), "row 1: right is 'x'"),
        (pl.concat([table, other]), "ABC, XYZ"),
        (pl.concat([table, table.with_columns(date=pl.lit("2025-08-28"))]), "several days"),
        (table.filter(right="put"), "No expiry has a call and a put"),
        (table.clear(), "no quote"),
    ]:
        with pytest.raises(InputError, match=message):
            make_board(read_quotes(faulty))


def test_a_json_document_may_have_a_whole_spot_and_its_faults_are_named(tmp_path):
    path, row = tmp_path / "chain.json", {"option": "XYZ251017C00100000", "bid": 1, "ask": 1.5}
    document = {"time": "2025-08-29", "current_price": 100, "options": [row, row | {"bid": None}]}
    path.write_text(json.dumps({"data": document}), encoding="utf-8-sig")
    quotes = read_quotes(path)
    assert (quotes.spot, [each.bid for each in quotes.quotes["2025-10-17"]]) == (100, [1, 0])
    path.write_text(json.dumps(document | {"options": [row, row | {"ask": "dear"}]}))
    with pytest.raises(InputError, match="row 2: 'dear'"):
        read_quotes(path)


@pytest.mark.parametrize(
    ("name", "contracts", "time", "spot", "is_stale"),
    [
        ("spx_2026-08-03_cboe_quotedata.csv", 28_912, "2026-08-03T09:22", 7525, True),
        ("spx_2011-01-24_cboe_old_layout.csv", 1920, "2011-01-24T19:03", 1291, False),
        ("rut_2023-09-20_cboe.json", 6680, "2023-09-20T20:15", 1808.2, True),
        ("spy_2025-09-02_cboe_quotedata.csv", 8504, "2025-09-02T20:15", 641.6, True),
        ("spy_2025-09-25_cboe_quotedata.csv", 3716, "2025-09-25T20:15", 658.05, False),
        ("aapl_2025-10-06_yfinance.csv", 2099, "2025-10-06T20:15", 256.69, False),
    ],
)
def test_vendors_chains_load_with_no_flag(market_data, name, contracts, time, spot, is_stale):
    quotes = read_quotes(market_data / "chains" / name)
    board = make_board(quotes)
    assert (len(quotes), quotes.time[:16]) == (contracts, time)
    assert quotes.symbol == name.split("_")[0].upper()
    assert board.american == (quotes.symbol in ("SPY", "AAPL"))
    assert board.spot == pytest.approx(spot, rel=5e-4)
    assert ("stale" in board.notices[0]) == is_stale


def test_yfinances_own_columns_need_no_date(market_data):
    table = pl.read_csv(market_data / "chains" / "aapl_2025-10-06_yfinance.csv")
    own = table.drop("expiration", "type", "date_pulled").rename(lambda name: name.replace("_", ""))
    assert read_quotes(own).time.startswith("2025-10-06T")


@pytest.mark.parametrize("name", ["spx_2026-08-03", "spx_2011-01-24", "rut_2023-09-20"])
def test_index_volatilities_match_the_reference_tables(market_data, name):
    [chain] = (market_data / "chains").glob(f"{name}_*")
    reference = pl.read_csv(market_data / "surfaces" / f"{name}.csv")
    board = make_board(read_quotes(chain))
    rows = board.rows[board.outside & board.in_term]
    ours = pl.DataFrame({name: rows[name].copy() for name in ("years", "strike", "mid_vol")})
    both = reference.join(ours, on="strike")
    both = both.filter((pl.col("expiry_years") - pl.col("years")).abs() < 2e-4)
    assert len(both) > 0.99 * len(reference)
    assert (both["mid_vol"] - both["mid_vol_right"]).abs().median() < 1e-4
