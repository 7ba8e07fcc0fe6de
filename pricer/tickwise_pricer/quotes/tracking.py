"""One symbol's latest quotes, and the premium and smile that follow them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from tickwise_learner.forecast import Forecast
from tickwise_pricer.arrays import Doubles
from tickwise_pricer.contracts import Option
from tickwise_pricer.listing import market_of
from tickwise_pricer.premium import MarketFit
from tickwise_pricer.quotes.board import Board, make_board
from tickwise_pricer.quotes.calibration import fit_premium, seen_from
from tickwise_pricer.quotes.chain import Quotes
from tickwise_pricer.settings import PricerSettings
from tickwise_pricer.smile.arbitrage import Region
from tickwise_pricer.smile.baselines import standard
from tickwise_pricer.smile.formula import Formula
from tickwise_pricer.smile.surface import Surface
from tickwise_streamer.clock import YEAR, iso, to_time
from tickwise_streamer.errors import InputError

_DIVIDEND = 5e-4  # The least fall of the forward, from one expiry to the next, that suggests one.


def board_of(quotes: Quotes, forecast: Forecast, settings: PricerSettings) -> Board:
    """Under the forecast's symbol, with the rate and the cash dividends of the settings."""
    status = structs.replace(forecast.status, time=to_time(quotes.time))
    then = market_of(structs.replace(settings, rate=0.0), structs.replace(forecast, status=status))
    dividends = [each[:2] for each in then.dividends]
    board = make_board(structs.replace(quotes, symbol=forecast.symbol), settings.rate, dividends)
    falls = np.diff(np.log(board.rows["forward"])) < -_DIVIDEND
    if board.american and not dividends and falls.any():
        date = iso(int(board.rows["expiry"][falls.argmax() + 1]))[:10]
        board.notices.append(
            f"The forward falls at {date}, as after an ex-date. Give --dividends, or the puts of "
            "that expiry may look rich."
        )
    return board


def with_carry(settings: PricerSettings, board: Board, now: int) -> PricerSettings:
    """The quotes supply the rate and the yield, unless the settings do."""
    if settings.rate is None:
        settings = structs.replace(settings, rate=board.curve("rate", now))
    if settings.dividend_yield is None:
        settings = structs.replace(settings, dividend_yield=board.curve("other_yield", now))
    return settings


@dataclass(frozen=True)
class Quoted:
    board: Board
    seen: int
    """The time of the forecast that was fitted."""
    fit: MarketFit | None = None
    """None if the quotes can supply only the rate and the yield; ``problem`` says why."""
    problem: str = ""
    smile: tuple[Formula, Region] | None = None

    def settings(self, settings: PricerSettings, now: int) -> PricerSettings:
        """With all that the quotes supply."""
        premium = settings.premium or (self.fit.premium if self.fit else None)
        return structs.replace(with_carry(settings, self.board, now), premium=premium)

    def vols(self, live: Sequence[tuple[Option, str | None]]) -> Doubles:
        """Each option's own quote; or else the smile, within the quoted range; or else NaN."""
        if self.smile is None:
            return np.full(len(live), np.nan)
        (formula, region), board, rows = self.smile, self.board, self.board.rows
        times = {text: to_time(text) for text in {text for _, text in live} if text}
        years = np.array([(times[at] - board.time) / YEAR if at else o.years for o, at in live])
        market, strikes = board.market(), np.array([option.strike for option, _ in live])
        k = np.log(strikes / board.spot) - market.interest(years) + market.payout(years)
        fitted = np.where(region.holds(years, k), formula.vol(years, k), np.nan)
        quoted = dict(
            zip(rows[["expiry", "sign", "strike"]].tolist(), rows["mid_vol"], strict=True)
        )
        own = [quoted.get((times.get(at or ""), o.sign, o.strike), np.nan) for o, at in live]
        return np.where(np.isnan(own), fitted, own)


def track(
    quotes: Quotes, forecast: Forecast, settings: PricerSettings, last: Quoted | None = None
) -> Quoted:
    """Fit new quotes, starting from the fit of the ``last``."""
    board = board_of(quotes, forecast, settings)
    try:
        if settings.measure == "physical":
            raise InputError("The physical measure takes no risk premium.")
        then = seen_from(forecast, board)
        market = market_of(with_carry(settings, board, board.time), then)
        start = last.fit.premium if last and last.fit else None
        fit = fit_premium(then, board, market, settings, start=start)
        rows = board.rows[board.core]
        surface = Surface.of(rows["years"], rows["forward"], rows["strike"], rows["mid_vol"])
    except InputError as error:
        return Quoted(board, forecast.time, problem=str(error))
    # The last form may be a stopgap for poor quotes, so it has to earn its place again.
    forms = [last.smile[0].refit(surface) if last and last.smile else None, standard(surface)]
    formula = min(filter(None, forms), key=lambda each: each.rmse(surface))
    fit = structs.replace(fit, smile=str(formula))
    return Quoted(board, forecast.time, fit, smile=(formula, Region.of(surface)))
