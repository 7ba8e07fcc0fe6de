"""Option chains whose true rates and volatilities are known."""

import numpy as np

from tickwise_pricer.quotes.chain import Quote, Quotes
from tickwise_pricer.quotes.implied import value_at
from tickwise_streamer.clock import YEAR, to_time

RATE, YIELD = 0.05, 0.02


def true_vol(strike, spot, level=0.25):
    return level - 0.1 * np.log(strike / spot)


def make_quotes(
    date="2025-08-29", spot=100.0, style="american", level=0.25, symbol="XYZ", count=17
):
    quotes = {}
    for days in (7, 28, 91, 182, 364):
        expiry = str(np.datetime64(date) + np.timedelta64(days, "D"))
        years = (to_time(expiry) - to_time(date)) / YEAR
        strikes = (spot * np.exp(np.linspace(-0.4, 0.4, count) * years**0.5)).round(2)
        vols, quotes[expiry] = true_vol(strikes, spot, level), []
        for right in ("call", "put"):
            prices = value_at(vols, right, strikes, years, spot, RATE, YIELD, style == "american")
            for strike, price in zip(strikes.tolist(), prices.tolist(), strict=True):
                bid, ask = (round(price + side * 1e-4 * spot, 4) for side in (-1, 1))
                quotes[expiry].append(Quote(right, strike, bid, ask))
    return Quotes(symbol=symbol, time=date, spot=spot, style=style, quotes=quotes)


def write_chain(path, quotes):
    lines = [
        f"{quotes.symbol},{quotes.time},{expiry},{q.right},{q.strike},{q.bid},{q.ask}\n"
        for expiry, listed in quotes.quotes.items()
        for q in listed
    ]
    path.write_text("symbol,date,expiry,right,strike,bid,ask\n" + "".join(lines))
    return path


def quotes_with_dividends(dividends, days, date="2025-08-29", spot=100.0, vol=0.2):
    """American, by QuantLib's finite differences. ``dividends`` are pairs of days and amount."""
    import QuantLib as ql

    today = ql.Settings.instance().evaluationDate = ql.DateParser.parseISO(date)
    count = ql.Actual365Fixed()
    process = ql.BlackScholesProcess(
        ql.QuoteHandle(ql.SimpleQuote(spot)),
        ql.YieldTermStructureHandle(ql.FlatForward(today, RATE, count)),
        ql.BlackVolTermStructureHandle(ql.BlackConstantVol(today, ql.NullCalendar(), vol, count)),
    )
    cash = ql.DividendVector([today + at for at, _ in dividends], [each for _, each in dividends])
    engine, quotes = ql.FdBlackScholesVanillaEngine(process, cash, 200, 200), {}
    for day in days:
        listed = quotes[str(np.datetime64(date) + np.timedelta64(day, "D"))] = []
        for strike in (spot * np.exp(np.linspace(-0.4, 0.4, 17) * (day / 365) ** 0.5)).round(2):
            for right, kind in (("call", ql.Option.Call), ("put", ql.Option.Put)):
                exercise = ql.AmericanExercise(today, today + day)
                option = ql.VanillaOption(ql.PlainVanillaPayoff(kind, strike), exercise)
                option.setPricingEngine(engine)
                listed.append(Quote(right, float(strike), option.NPV() - 5e-3, option.NPV() + 5e-3))
    return Quotes(symbol="XYZ", time=date, spot=spot, quotes=quotes)
