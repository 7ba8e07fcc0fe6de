"""Each quote beside its estimates: under the learned model alone, and with a fitted premium."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from tickwise_learner.forecast import Forecast
from tickwise_pricer.arrays import Doubles
from tickwise_pricer.estimates import NINETY_PERCENT
from tickwise_pricer.learned import forecast_of
from tickwise_pricer.listing import market_of
from tickwise_pricer.market import Market
from tickwise_pricer.premium import MarketFit
from tickwise_pricer.quotes.board import Board
from tickwise_pricer.quotes.calibration import fit_premium, price_quotes, seen_from
from tickwise_pricer.quotes.chain import Quotes
from tickwise_pricer.quotes.tracking import board_of, with_carry
from tickwise_pricer.settings import PricerSettings, from_keywords

if TYPE_CHECKING:
    from tickwise_learner.ensemble import Ensemble


class View(NamedTuple):
    """One model's estimates of all the quotes, with 90% bands. NaN where there is none."""

    price: Doubles
    stderr: Doubles
    low: Doubles
    high: Doubles
    vol: Doubles
    low_vol: Doubles
    high_vol: Doubles
    gap: Doubles
    """The mid less the price."""
    gap_points: Doubles
    """The same in hundredths of volatility."""
    verdict: NDArray[np.str_]
    """Rich if even the bid is above the band, cheap if even the ask is below it, or else fair."""


@dataclass(frozen=True)
class Comparison:
    board: Board
    fit: MarketFit
    market: Market
    """With the premium: it prices any other contract in line with the quotes."""
    learned: View
    """Its band is the error of having learned from finite history."""
    fitted: View
    """Its band is the scatter of the quotes around the fit."""

    def columns(self) -> dict[str, Any]:
        rows = self.board.rows
        names = ("strike", "forward", "bid", "ask", "bid_vol", "ask_vol", "mid_vol")
        columns: dict[str, Any] = {"expiry": rows["expiry"].astype("datetime64[ns]")}
        columns["right"] = np.where(rows["sign"] > 0, "call", "put")
        columns |= {name: rows[name].copy() for name in names} | {"core": self.board.core}
        for model, view in (("learned", self.learned), ("fitted", self.fitted)):
            columns |= {f"{model}_{name}": values for name, values in view._asdict().items()}
        return columns


def compare(model: "Ensemble | Forecast", quotes: Quotes, **given: Any) -> Comparison:
    """The keywords are fields of ``PricerSettings``."""
    settings = from_keywords(PricerSettings, given | {"greeks": False})
    forecast = forecast_of(model)
    status = structs.replace(forecast.status, symbol=quotes.symbol or forecast.symbol)
    forecast = structs.replace(forecast, status=status)
    board = board_of(quotes, forecast, settings)
    forecast = seen_from(forecast, board)
    alone = replace(market_of(with_carry(settings, board, board.time), forecast), premium=None)
    fit = fit_premium(forecast, board, alone, settings)
    market = replace(alone, premium=fit.premium)

    def priced(market: Market) -> Doubles:
        estimates = price_quotes(board.rows, board, forecast, market, settings)
        return np.array([(each.price, each.stderr, each.low, each.high) for each in estimates]).T

    price, stderr, *_ = priced(market)
    vol = board.vols(price, board.rows)
    ends = np.maximum(vol + np.array([[-1], [1]]) * NINETY_PERCENT * fit.rmse, 1e-4)
    band = board.prices(ends, board.rows)
    low, high = np.where(np.isnan(band), price, band)
    fitted = _view(board, np.array([price, low, high]), np.array([vol, *ends]), stderr)

    price, stderr, low, high = priced(alone)
    prices = np.array([price, low, high])
    learned = _view(board, prices, board.vols(prices, board.rows), stderr)
    return Comparison(board, fit, market, learned, fitted)


def _view(board: Board, prices: Doubles, vols: Doubles, stderr: Doubles) -> View:
    """``prices`` and ``vols`` each have a row for the estimate and for either end of its band."""
    rows, (price, low, high), (vol, low_vol, high_vol) = board.rows, prices, vols
    is_rich, is_cheap = rows["bid"] > high + 2 * stderr, rows["ask"] < low - 2 * stderr
    verdict = np.select([is_rich, is_cheap], ["rich", "cheap"], "fair")
    gaps = rows["mid"] - price, 100 * (rows["mid_vol"] - vol)
    return View(price, stderr, low, high, vol, low_vol, high_vol, *gaps, verdict)
