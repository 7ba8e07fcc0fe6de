import msgspec
import pytest
from msgspec.structs import replace

from tickwise_pricer import estimates
from tickwise_pricer.contracts import Contract, Dividend, Event
from tickwise_pricer.files import read_cases, read_contracts, read_dividends, read_events
from tickwise_pricer.service import SymbolPricer
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.cleaning import Split
from tickwise_streamer.clock import DAY
from tickwise_streamer.errors import InputError

OCTOBER = Contract("call", 100, expiry="2025-10-17", style="european")


def chain(forecast, *contracts, **settings):
    settings = PricerSettings(**{"rate": 0.04, "contracts": contracts} | settings)
    return SymbolPricer(settings).price(forecast)


def prices(*arguments, **settings):
    return [each.price for each in chain(*arguments, **settings).estimates]


def ticked(forecast, **changes):
    return replace(
        forecast, status=replace(forecast.status, revision=forecast.revision + 1, **changes)
    )


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_text(text)
        return tmp_path / "table.csv"

    return write


def test_the_default_chain_is_round_repeatable_and_survives_json(gbm_forecast):
    forecast = gbm_forecast.at(spot=640.27)
    found = chain(forecast, rate={"0.25": 0.04, "2": 0.03})
    assert {each.strike for each in found.estimates} == {600, 625, 650, 675, 700}
    assert estimates.decode(estimates.encode(found)) == found == chain(forecast, rate=found.rate)
    assert found != chain(forecast, rate=found.rate, seed=1)
    expected = {"symbol": "XYZ", "time": "2025-08-29T20:00:00Z", "rate": 0.04, "refreshed": False}
    assert found.rows()[0].items() >= expected.items()
    with pytest.raises(InputError, match="newer Tickwise"):
        estimates.decode(estimates.encode(replace(found, format=99)))
    with pytest.raises(InputError, match="Cannot read this chain"):
        estimates.decode(b"{")


def test_a_rate_is_never_guessed(gbm_forecast):
    with pytest.raises(InputError, match="--rate"):
        chain(gbm_forecast, rate=None)


def test_volatility_runs_on_trading_days_and_expired_contracts_drop_out(gbm_forecast):
    dates = ("2025-08-28", "2025-08-29", "2025-09-01")
    contracts = [Contract("put", 100, expiry=date) for date in dates]
    today, monday, one_day = chain(
        gbm_forecast, *contracts, Contract("put", 100, 1 / 260)
    ).estimates
    assert (today.years, today.price) == (0, pytest.approx(0, abs=1e-9))
    assert (monday.expiry, monday.years) == ("2025-09-01", pytest.approx(3 / 365))
    assert monday.price == pytest.approx(one_day.price, rel=0.04)


def test_a_later_time_and_another_spot(gbm_forecast):
    put = Contract("put", 110, expiry="2025-09-02")
    found = chain(gbm_forecast, put, as_of="2025-09-02T15:00:00-04:00", spot=110)
    assert (found.spot, found.estimates[0].years) == (110, pytest.approx(1 / 24 / 365))
    assert 0.03 < found.estimates[0].price < 0.3


def test_dividends_and_events_are_by_symbol_and_date(gbm_forecast):
    [plain] = prices(gbm_forecast, OCTOBER)
    others = Dividend("2025-08-29", 5), Dividend("2025-10-20", 5), Dividend("2025-09-10", 5, "ABC")
    assert prices(gbm_forecast, OCTOBER, dividends=others) == [plain]
    paid = prices(gbm_forecast, OCTOBER, dividends=(Dividend("2025-10-17", 2, "xyz"),))
    assert paid == pytest.approx(prices(gbm_forecast, replace(OCTOBER, strike=102)), abs=0.02)
    assert prices(gbm_forecast, OCTOBER, events=(Event("2025-10-17", 0.1),))[0] > 1.5 * plain
    with pytest.raises(InputError, match="No contract is for XYZ"):
        chain(gbm_forecast, replace(OCTOBER, symbol="ABC"))


@pytest.mark.parametrize(
    ("strike", "listed", "expected"),
    [(300, None, 100), (105, None, 105), (120, "2025-08-01", 40), (300, "2025-08-28", 300)],
)
def test_strikes_follow_a_split(gbm_forecast, strike, listed, expected):
    forecast = replace(gbm_forecast, splits=[Split(gbm_forecast.time - 10 * DAY, 3)])
    found = chain(forecast, replace(OCTOBER, strike=strike, listed=listed))
    assert found.estimates[0].strike == expected


def test_a_refresh_follows_small_moves_only(gbm_forecast):
    pricer = SymbolPricer(PricerSettings(rate=0.04))
    assert pricer.refresh(gbm_forecast) is None
    first = pricer.price(gbm_forecast)
    moved = ticked(gbm_forecast, spot=101.0, suspect=True)
    refreshed = pricer.refresh(moved)
    assert refreshed.rows()[0].items() >= {"refreshed": True, "suspect": True, "spot": 101}.items()
    assert pricer.refresh(ticked(gbm_forecast, spot=110.0)) is None
    assert pricer.refresh(ticked(gbm_forecast, steps=first.status.steps + 1)) is None
    for quick, full in zip(refreshed.estimates, pricer.price(moved).estimates, strict=True):
        assert (quick.price, quick.high) == pytest.approx((full.price, full.high), abs=0.025)


def test_files_become_settings(file):
    contracts = read_contracts(
        file("Type,Strike,Expiry,years,symbol\nP,95,10/17/2025,,XYZ\ncall,100,,0.5,\n")
    )
    assert contracts == (
        Contract("put", 95, expiry="2025-10-17", symbol="XYZ"),
        Contract("call", 100, 0.5),
    )
    dividends = read_dividends(file("symbol,ex_date,amount\nXYZ,2025-09-19,1.75\n"))
    events = read_events(file("date,move\n2025-10-30T16:30:00-04:00,5%\n"))
    assert (dividends, events) == (
        (Dividend("2025-09-19", 1.75, "XYZ"),),
        (Event("2025-10-30T20:30:00Z", 0.05),),
    )
    settings = PricerSettings(contracts=contracts, dividends=dividends, events=events)
    assert msgspec.json.decode(msgspec.json.encode(settings), type=PricerSettings) == settings


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (
            read_contracts,
            "right,strike,years\nput,40,1\nswap,40,1\n",
            "line 3: The right is 'swap'",
        ),
        (read_contracts, "right,strike,years\nput,forty,1\n", "line 2: 'forty'"),
        (read_contracts, "right,strike,years\nput,,1\n", "line 2: strike is empty"),
        (read_contracts, "right,strike,years\nput,40,-1\n", "line 2: The maturity is -1"),
        (read_contracts, "right,strike,expiry\nput,40,soon\n", "line 2: 'soon'"),
        (read_contracts, "right,strike\nput,40\n", "'expiry' or 'years'"),
        (read_contracts, "right,strike,years\n", "no row"),
        (read_dividends, "ex_date,amount\n2025-09-19,-1\n", "line 2: The dividend is -1"),
        (read_events, "date,move\n2025-09-19,5\n", "0.05 for 5%"),
        (read_cases, "right,spot,strike,years,vol\nput,36,40,1,0.2\n", "'rate'"),
    ],
)
def test_a_bad_file_is_refused_in_one_line(file, reader, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        reader(file(text))
    assert "\n" not in str(refusal.value)
