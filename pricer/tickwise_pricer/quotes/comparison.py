"""Each quote beside its estimates: under the learned model alone, and with a fitted premium."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from tickwise_learner.forecast import Forecast
from tickwise_pricer.listing import market_of
from tickwise_pricer.market import Floats, Market
from tickwise_pricer.premium import MarketFit
from tickwise_pricer.quotes.board import Board
from tickwise_pricer.quotes.calibration import fit_premium, price_quotes, seen_from
from tickwise_pricer.quotes.chain import Quotes
from tickwise_pricer.quotes.tracking import board_of, with_carry
from tickwise_pricer.settings import PricerSettings

_NINETY = 1.645


class View(NamedTuple):
    """One model's estimates of all the quotes, with 90% bands. NaN where there is none."""

    price: Floats
    stderr: Floats
    low: Floats
    high: Floats
    vol: Floats
    low_vol: Floats
    high_vol: Floats
    gap: Floats
    """The mid less the price."""
    gap_points: Floats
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


def compare(model: Any, quotes: Quotes, **given: Any) -> Comparison:
    """``model`` is an Ensemble or a Forecast, and the keywords are fields of ``PricerSettings``."""
    settings = PricerSettings(**given, greeks=False)
    forecast: Forecast = model.forecast() if hasattr(model, "forecast") else model
    status = structs.replace(forecast.status, symbol=quotes.symbol or forecast.symbol)
    forecast = structs.replace(forecast, status=status)
    board = board_of(quotes, forecast, settings)
    forecast = seen_from(forecast, board)
    alone = replace(market_of(with_carry(settings, board, board.time), forecast), premium=None)
    fit = fit_premium(forecast, board, alone, settings.seed)
    market = replace(alone, premium=fit.premium)

    def priced(market: Market) -> Floats:
        estimates = price_quotes(board.rows, board, forecast, market, settings)
        return np.array([(each.price, each.stderr, each.low, each.high) for each in estimates]).T

    price, stderr, *_ = priced(market)
    vols = board.vols(price, board.rows)
    band = [
        board.prices(np.maximum(vols + side * _NINETY * fit.rmse, 1e-4), board.rows)
        for side in (-1, 1)
    ]
    low, high = np.where(np.isnan(band), price, band)
    fitted = _view(board, price, stderr, low, high)
    return Comparison(board, fit, market, _view(board, *priced(alone)), fitted)


def _view(board: Board, price: Floats, stderr: Floats, low: Floats, high: Floats) -> View:
    rows = board.rows
    vol, low_vol, high_vol = board.vols(np.array([price, low, high]), rows)
    is_rich, is_cheap = rows["bid"] > high + 2 * stderr, rows["ask"] < low - 2 * stderr
    verdict = np.select([is_rich, is_cheap], ["rich", "cheap"], "fair")
    gaps = rows["mid"] - price, 100 * (rows["mid_vol"] - vol)
    return View(price, stderr, low, high, vol, low_vol, high_vol, *gaps, verdict)
