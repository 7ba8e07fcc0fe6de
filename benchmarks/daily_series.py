"""The daily series that forecasts are judged on, as log returns."""

from pathlib import Path

import numpy as np
import pandas as pd
from arch.data import nasdaq, sp500, wti

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

ARCH = ("S&P 500", "Nasdaq", "WTI")
STOCKS_AND_FUNDS = ("AAPL 2004-18", "IBM", "SPY", "USO", "AAPL 2018-26", "GLD", "HYG", "QQQ")
HELD_OUT = ("AAPL 2018-26", "GLD", "HYG", "QQQ", "EURGBP")
"""No one-step default was chosen with sight of these."""


def load():
    closes = {
        "S&P 500": sp500.load()["Adj Close"],
        "Nasdaq": nasdaq.load()["Adj Close"],
        "WTI": wti.load()["DCOILWTICO"],
    }
    if DATA.is_dir():
        daily = DATA / "daily"
        funds = pd.read_csv(daily / "yfinance_multiheader_5etfs.csv", header=[0, 1], index_col=0)
        euro = pd.read_csv(daily / "ecb_eurofxref-hist.zip")[::-1]
        recent = pd.read_csv(DATA / "chains" / "aapl_daily_2018-01-02_2026-03-31.csv")
        closes |= {
            "AAPL 2004-18": pd.read_csv(daily / "yahoo_AAPL.csv")["Adj Close"],
            "AAPL 2018-26": recent.rename(columns=str.lower)["close"],
            "IBM": pd.read_csv(daily / "alphavantage_IBM.csv")["close"][::-1],
            "AUDUSD": pd.read_csv(daily / "metatrader4_AUDUSD1440.csv", header=None)[5],
            **{fund: funds[fund, "Adj Close"] for fund in ("SPY", "QQQ", "GLD", "USO", "HYG")},
            **{f"EUR{currency}": euro[currency] for currency in ("USD", "JPY", "GBP")},
        }
    return {name: np.diff(np.log(close.dropna().to_numpy())) for name, close in closes.items()}
