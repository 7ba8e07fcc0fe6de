import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tickwise_streamer import clock
from tickwise_streamer.cleaning import Cleaner
from tickwise_streamer.sources import read_ticks
from tickwise_streamer.ticks import Ticks

DATES = np.busday_offset("2024-01-02", np.arange(200))
PRICES = 90 * np.exp(np.cumsum(np.random.default_rng(0).normal(0, 0.012, 200)))
MOVES = np.diff(np.log(PRICES))


def closes(prices, **columns):
    return Ticks("A", clock.close_of(DATES), np.zeros(200, np.int64), prices, **columns)


def times(factor, start, stop=None):
    prices = PRICES.copy()
    prices[start:stop] *= factor
    return prices


def cleaned(ticks, **options):
    cleaner = Cleaner(**options)
    return cleaner.clean(ticks).log_return[1:], cleaner


@pytest.mark.parametrize("rows", [[0], [1], [2], [100], [198], [0, 1], [1, 2], [100, 101]])
@pytest.mark.parametrize("factor", [1.2, 0.5, 10, 0.01])
def test_wild_prints_are_set_aside(factor, rows):
    moves, cleaner = cleaned(closes(times(factor, rows[0], rows[-1] + 1)))
    np.testing.assert_allclose(moves, np.diff(np.log(np.delete(PRICES, rows))), atol=1e-12)
    assert cleaner.counts == {"wild_print": len(rows)}


def test_a_crash_that_is_made_up_over_two_days_is_learned():
    prices = PRICES.copy()
    prices[[100, 101]] *= 0.8, 0.9
    assert not cleaned(closes(prices))[1].counts


@pytest.mark.parametrize("factor", [0.8, 2 / 3, 0.42])
def test_a_crash_is_held_and_then_learned(factor):
    ticks, cleaner = closes(times(factor, 100)), Cleaner()
    assert len(cleaner.clean(ticks[:101])) == 100
    assert cleaner.suspect
    assert cleaner.clean(ticks[101:]).log_return[0] == pytest.approx(MOVES[99] + np.log(factor))
    assert not cleaner.counts


@pytest.mark.parametrize("ratio", [2, 3, 20, 1 / 10])
def test_a_whole_number_jump_is_a_split_unless_denied(ratio):
    prices = times(1 / ratio, 100)
    moves, cleaner = cleaned(closes(prices))
    np.testing.assert_allclose(moves, MOVES, atol=1e-12)
    assert [split.ratio for split in cleaner.splits] == [ratio]
    assert str(DATES[100]) in cleaner.notices[0]
    assert "--splits" in cleaner.notices[0]
    denied, _ = cleaned(closes(prices, split=np.ones(200)))
    assert denied[99] == pytest.approx(MOVES[99] - np.log(ratio))


@pytest.mark.parametrize("is_applied", [False, True])
def test_a_listed_split_counts_only_where_the_price_jumps(is_applied):
    listed = np.where(np.arange(200) == 100, 1.5, 1.0)
    moves, cleaner = cleaned(closes(PRICES if is_applied else times(1 / 1.5, 100), split=listed))
    np.testing.assert_allclose(moves, MOVES, atol=1e-12)
    assert len(cleaner.splits) == (not is_applied)


def test_an_adjusted_column_reveals_a_split():
    _, cleaner = cleaned(closes(times(1 / 4, 100).round(2), log_return=np.append(np.nan, MOVES)))
    assert [split.ratio for split in cleaner.splits] == [4]


def test_a_change_of_unit_and_back_is_not_learned():
    moves, cleaner = cleaned(closes(times(100, 3, 12)))
    np.testing.assert_allclose(moves, MOVES, atol=1e-12)
    assert cleaner.counts == {"unit_change": 2}


def test_repeats_and_bad_prices_are_counted():
    prices = PRICES.copy()
    prices[[20, 30, 40]] = 0, -5, np.nan
    ticks = closes(prices)[np.r_[:100, 99, 50, 100:200]]
    moves, cleaner = cleaned(ticks)
    assert len(moves) == 196
    assert cleaner.counts == {"duplicate": 1, "late": 1, "bad_price": 3}
    assert "--arithmetic" in cleaner.notices[0]


def test_the_arithmetic_mode_keeps_negative_prices():
    moves, cleaner = cleaned(closes(PRICES - PRICES.mean()), arithmetic=True)
    np.testing.assert_allclose(moves, np.diff(PRICES), atol=1e-12)
    assert not cleaner.counts


@given(
    st.lists(st.tuples(st.integers(0, 199), st.sampled_from([0, -1, 0.3, 0.5, 100])), max_size=9),
    st.lists(st.integers(0, 200), max_size=9),
)
def test_batch_ends_do_not_matter(faults, cuts):
    prices = PRICES.copy()
    for row, factor in faults:
        prices[row] *= factor
    ticks, whole, parts = closes(prices), Cleaner(), Cleaner()
    rows = [parts.screen(ticks[part]) for part in np.split(np.arange(200), sorted(cuts))]
    assert np.concatenate(rows).tobytes() == whole.screen(ticks).tobytes()
    assert (parts.counts, parts.notices) == (whole.counts, whole.notices)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("fred_old_DCOILWTICO_dots.csv.gz", {}),
        ("eia_WTI_negative.csv", {"bad_price": 1}),
        ("investing_com_BTC_monthly.csv", {}),
        ("yfinance_history_AET-L_100x.csv", {"unit_change": 2}),
        ("yahoo_old_ORCL_2000_splits.csv", {"split": 2}),
    ],
)
def test_real_files_lose_only_their_faults(market_data, name, counts):
    cleaner = Cleaner()
    for ticks in read_ticks(market_data / "daily" / name):
        cleaner.clean(Ticks(ticks.symbol, ticks.time, ticks.rank, ticks.price))
    assert cleaner.counts == counts


def test_the_arithmetic_mode_learns_the_day_that_oil_was_negative(market_data):
    [ticks] = read_ticks(market_data / "daily/eia_WTI_negative.csv")
    assert Cleaner(arithmetic=True).clean(ticks).price.min() == -36.98


def test_the_stray_trade_in_a_real_tape_is_set_aside(market_data):
    cleaner, batches = Cleaner(), read_ticks(market_data / "ticks/taq_XXX_trades_converted.csv")
    kept = [cleaner.clean(ticks) for ticks in batches]
    stray = clock.to_time("2018-01-03T11:36:25.560-05:00")
    nearby = np.concatenate([part.price[abs(part.time - stray) < clock.MINUTE] for part in kept])
    assert nearby.max() < 157
    assert sum(map(len, kept)) > 77_000
