"""The matrix's features. A row's method prepares one size, and returns the work to be timed.

The inputs are Heston and Merton paths, on which no default was chosen.
"""

import io
import itertools
from collections import deque
from dataclasses import replace
from functools import cached_property, partial, reduce

import msgspec
import numpy as np
import polars as pl

import tickwise as tw
from matrix_interfaces import PRICING, RATE, soon
from quoting import make_quotes, true_vol, write_chain
from tickwise.service.feed import pieces
from tickwise.service.quotes import send_quotes
from tickwise.service.steering import steer
from tickwise.service.topics import ESTIMATES
from tickwise.web.fan import fan_of
from tickwise.web.requests import MAX_ROWS
from tickwise_learner.backtest import Backtest
from tickwise_pricer import estimates
from tickwise_pricer.contracts import Contract
from tickwise_pricer.quotes.implied import value_at
from tickwise_pricer.service import SymbolPricer
from tickwise_pricer.settings import PricerSettings
from tickwise_pricer.smile.search import search
from tickwise_pricer.smile.settings import SearchSettings
from tickwise_pricer.smile.surface import Surface
from tickwise_streamer.messages import encode_ticks

LAST_DAY = "2025-08-29"
YEAR_SECONDS = 365 * 86_400
TRADES = "sim:merton?every=trade&gap=0.5&bounce=0.0001&pattern=0.5&seed=7&ticks={}"
MINUTES = "sim:heston?every=minute&pattern=0.5&seed=7&ticks={}"


def drain(items):
    deque(items, 0)


def closes(days):
    prices = np.hstack([each.price for each in tw.read_ticks(f"sim:heston?seed=7&ticks={days}")])
    dates = np.busday_offset(LAST_DAY, np.arange(1 - days, 1))
    return pl.DataFrame({"date": dates, "close": (100 * prices / prices[-1])})


def write_simulation(spec, path):
    with path.open("wb") as file:
        for number, ticks in enumerate(tw.read_ticks(spec)):
            frame = pl.DataFrame({"time": ticks.time // 1000, "price": ticks.price.round(2)})
            times = pl.from_epoch("time", "us").dt.to_string("%FT%T%.6fZ")
            frame.with_columns(times).write_csv(file, include_header=not number)


def learned(source):
    ensemble = tw.Ensemble("X")
    drain(map(ensemble.learn_ticks, tw.read_ticks(source)))
    return ensemble


class Feature:
    streams = ()
    """The rows that must take no more memory for more input."""
    peer_sizes = 3
    """How many of the sizes the peer is given."""
    has_kernel = True
    """If not, the first row is the one to compare with."""

    def __init__(self, interfaces):
        self.via = interfaces

    @classmethod
    def rows(cls):
        methods = [name for name in dir(cls) if callable(getattr(cls, name))]
        kinds = ("python", "cli", "kafka", "http", "peer")
        return ["kernel"] * cls.has_kernel + [m for k in kinds for m in methods if m.startswith(k)]

    def file(self, size):
        return self.via.folder / f"{type(self).__name__}{size}.csv"

    def write(self, size):
        """Make the input beforehand, so that its memory is not counted."""

    @cached_property
    def history(self):
        closes(500).write_csv(path := self.via.folder / "x.csv")
        return path


class Reading(Feature):
    """Read a CSV file of so many trades. The kernel is a plain read by polars."""

    sizes = 10_000, 500_000, 5_000_000
    streams = "python", "cli", "kafka"
    peer_sizes = 2

    def write(self, size):
        write_simulation(TRADES.format(size), self.file(size))

    def kernel(self, size):
        return partial(pl.read_csv, self.file(size), try_parse_dates=True)

    def python(self, size):
        return lambda: drain(tw.read_ticks(self.file(size)))

    def cli(self, size):
        return self.via.command("ticks", self.file(size))

    def kafka(self, size):
        return self.via.command("streamer", self.file(size), *self.via.flags)

    def peer_pandas(self, size):
        import pandas as pd

        return lambda: pd.to_datetime(pd.read_csv(self.file(size))["time"], format="ISO8601")


class Learning(Feature):
    """The rows read their ticks beforehand, but for the command line's."""

    streams = "cli_run", "cli_backtest", "kafka", "http"

    def batches(self, size):
        ticks = tw.read_ticks(self.file(size), symbol=self.via.new_symbol())
        return [piece for batch in ticks for piece in pieces(batch)]

    def python(self, size):
        batches, ensemble = self.batches(size), tw.Ensemble()
        return lambda: drain(map(ensemble.learn_ticks, batches))

    def cli_run(self, size):
        return self.via.command("run", self.file(size), *PRICING, *self.quick_pricing)

    def cli_backtest(self, size):
        return self.via.command("backtest", self.file(size))

    def kafka(self, size):
        return partial(self.via.learn, self.batches(size))

    def http(self, size):
        batches = self.batches(size)
        bodies, api, last = list(map(encode_ticks, batches)), self.api, batches[-1]

        def work():
            drain(api.post("/ticks", content=body) for body in bodies)
            soon(lambda: last.price[-1] in self.spots(last.symbol))

        return work

    def spots(self, symbol):
        return [
            each["spot"] for each in self.api.get("/symbols").json() if each["symbol"] == symbol
        ]

    @cached_property
    def api(self):
        return self.via.serve(self.history, "--publish-seconds", 0.02, *self.quick_pricing)

    @cached_property
    def quick_pricing(self):
        (path := self.via.folder / "put.csv").write_text("right,strike,years\nput,100,0.02\n")
        return ["--contracts", path, "--no-greeks", "--tolerance", 1]


class OneAtATime:
    def python_by_tick(self, size):
        ensemble, batches = tw.Ensemble(), self.batches(size)
        prices = np.hstack([each.price for each in batches]).tolist()
        times = np.hstack([each.time for each in batches]).tolist()
        return lambda: drain(map(ensemble.learn, prices, times))


class Closes(Learning, OneAtATime):
    """Learn so many daily closes. The peer refits GJR-GARCH on the last 1,000 at each."""

    sizes = 250, 8_000, 80_000
    peer_sizes = 1

    def write(self, size):
        closes(size).write_csv(self.file(size))

    def peer_arch(self, size):
        from arch import arch_model

        returns = 100 * np.diff(np.log(closes(size + 1000)["close"].to_numpy()))

        def refit(start, day):
            model = arch_model(returns[day : day + 1000], p=1, o=1, q=1, dist="skewt")
            return model.fit(disp="off", starting_values=start, show_warning=False).params

        return partial(reduce, refit, range(size), None)


class Minutes(Learning, OneAtATime):
    """Learn so many minute bars."""

    sizes = 390, 8_000, 80_000

    def write(self, size):
        write_simulation(MINUTES.format(size), self.file(size))


class Trades(Learning):
    """Learn so many trades, two a second."""

    sizes = 10_000, 500_000, 5_000_000
    write = Reading.write


class Singles(Learning):
    """Learn so many trades, each in a call, message or request of its own."""

    sizes = 50, 500, 5_000
    write = Reading.write
    cli_run = cli_backtest = None
    python = OneAtATime.python_by_tick

    def batches(self, size):
        batches = super().batches(size)
        return [ticks[row : row + 1] for ticks in batches for row in range(len(ticks))]


class Horizons(Feature):
    """Backtest so many daily closes, with variances to 21 and 63 days."""

    sizes = 250, 2_500, 25_000
    streams = ("cli",)
    write = Closes.write

    def python(self, size):
        return lambda: drain(Backtest([21, 63]).run(tw.read_ticks(self.file(size))))

    def cli(self, size):
        return self.via.command("backtest", self.file(size), "--horizons", "21,63")


class Chain(Feature):
    """Price so many Americans on a learned model, with Greeks and bands."""

    sizes = 10, 200, 2_000

    def contracts(self, size):
        strikes = np.linspace(82, 118, max(1, size // 20) + 2)[1:-1].tolist()
        years = (np.array([7, 14, 30, 60, 91, 122, 182, 243, 304, 365]) / 365).tolist()
        terms = itertools.product(("put", "call"), strikes, years)
        return [Contract(*each) for each in itertools.islice(terms, size)]

    def write(self, size):
        pl.DataFrame(msgspec.to_builtins(self.contracts(size))).write_csv(self.file(size))

    def python(self, size):
        options = [tw.Option(each.right, each.strike, each.years) for each in self.contracts(size)]
        ensemble, market = learned(self.history), tw.Market(spot=100, rate=RATE)
        return partial(tw.price, options, ensemble, market, greeks=True, threads=1)

    def cli(self, size):
        contracts = ["--contracts", self.file(size)]
        return self.via.command("run", self.history, *contracts, *PRICING)

    def kafka(self, size):
        change, chains = {"contracts": self.contracts(size)}, self.via.priced(self.history)
        return lambda: (steer(self.via.bus, None, {}, change, 60), chains.get(60).estimates)

    def http(self, size):
        """A request holds 200 at most."""
        by_years, api = sorted(self.contracts(size), key=lambda each: each.years), self.api
        parts = [{"contracts": by_years[at : at + 200]} for at in range(0, size, 200)]
        return lambda: [api.post("/price", content=msgspec.json.encode(each)) for each in parts]

    @cached_property
    def api(self):
        return self.via.serve(self.history)


class Table(Feature):
    """Price so many unrelated Americans on Black-Scholes. The peer is LSM on 100,000 paths."""

    sizes = 5, 50, 500
    peer_sizes = 1

    def write(self, size):
        draw = partial(np.random.default_rng(7).uniform, size=50)
        terms = {"strike": draw(85, 115), "years": draw(0.1, 2), "vol": draw(0.1, 0.5)}
        terms = {name: np.resize(values, size) for name, values in terms.items()}
        fixed = {"right": "put", "spot": 100 + np.arange(size) / 1e3, "rate": RATE}
        pl.DataFrame(terms | fixed).write_csv(self.file(size))

    def cases(self, size):
        for strike, years, vol, right, spot, rate in pl.read_csv(self.file(size)).rows():
            yield tw.Option(right, strike, years), vol, tw.Market(spot, rate)

    def python(self, size):
        cases = [([each], tw.BlackScholes(vol), at) for each, vol, at in self.cases(size)]
        return lambda: [tw.price(*each, threads=1) for each in cases]

    def cli(self, size):
        return self.via.command("price", self.file(size), "--threads", 1)

    def peer_quantlib(self, size):
        from pricing import quantlib_lsm

        return lambda: [quantlib_lsm(1, *each) for each in self.cases(size)]


class Implied(Feature):
    """Invert so many American prices."""

    sizes = 100, 2_000, 20_000
    peer_sizes = 2

    def python(self, size):
        prices, signs, strikes, days = self.quotes(size)
        return partial(tw.implied_vol, prices, signs, strikes, days / 365, 100, RATE, 0.01, True)

    def peer_quantlib(self, size):
        from market import quantlib_implied

        return partial(quantlib_implied, *self.quotes(size), RATE, 0.01)

    def quotes(self, size):
        draw = partial(np.random.default_rng(7).uniform, size=size)
        signs, strikes, days = np.sign(draw(-1, 1)), draw(90, 110), draw(30, 730).astype(int)
        prices = value_at(draw(0.25, 0.6), signs, strikes, days / 365, 100, RATE, 0.01, True)
        return prices, signs.astype(int), strikes, days


class Compare(Feature):
    """Fit the premium to a chain of so many quotes, and price them all."""

    sizes = 100, 1_000, 10_000

    def write(self, size):
        write_chain(self.file(size), make_quotes(symbol="X", count=size // 10))

    def python(self, size):
        ensemble, path = learned(self.history), self.file(size)
        return lambda: tw.compare(ensemble, tw.read_quotes(path), threads=1)

    def cli(self, size):
        return self.via.command("compare", self.history, self.file(size), "--threads", 1)

    def kafka(self, size):
        """It prices the default chain, and not every quote."""
        chains, quotes = self.via.priced(self.history), tw.read_quotes(self.file(size))
        return lambda: (send_quotes(self.via.bus, [quotes]), chains.get(60).market.premium)


class Smile(Feature):
    """Try 5,000 formulas on a surface of so many quotes."""

    sizes = 100, 1_000, 10_000

    def write(self, size):
        draw = np.random.default_rng(7)
        years = draw.choice([0.05, 0.1, 0.25, 0.5, 1], size)
        strikes = 100 * np.exp(draw.uniform(-0.4, 0.3, size) * years**0.5)
        vols = true_vol(strikes, 100) + draw.normal(0, 0.002, size)
        columns = {"expiry_years": years, "forward": 100.0, "strike": strikes, "mid_vol": vols}
        pl.DataFrame(columns).write_csv(self.file(size))

    def python(self, size):
        return partial(search, Surface.of(*pl.read_csv(self.file(size))), SearchSettings(fits=5000))

    def cli(self, size):
        return self.via.command("smile", "fit", self.file(size), "--fits", 5000)


class Forecasts(Feature):
    """Take a forecast of the next year's quantiles, so many times over."""

    sizes = 1, 30, 300
    streams = "python", "http"
    api = Chain.api

    def python(self, size):
        ensemble = learned(self.history)
        return lambda: drain(fan_of(ensemble.forecast(), [], YEAR_SECONDS) for _ in range(size))

    def http(self, size):
        get = partial(self.api.get, "/forecast", params={"seconds": YEAR_SECONDS})
        return lambda: drain(get() for _ in range(size))


class Snapshots(Feature):
    """Snapshot and restore an ensemble, so many times over."""

    sizes = 1, 30, 300
    streams = ("python",)
    has_kernel = False

    def python(self, size):
        ensemble = learned("sim:heston?ticks=5000")
        return lambda: drain(tw.Ensemble.restore(ensemble.snapshot()) for _ in range(size))


class Subscribing(Feature):
    """Receive so many default chains. The kernel is the parsing of their JSON."""

    sizes = 10, 500, 5_000
    streams = "kafka_python", "kafka_cli", "kafka_http"
    revisions = itertools.count(1)

    def messages(self, size):
        for revision in itertools.islice(self.revisions, size):
            times = {"revision": revision, "priced_revision": revision}
            yield estimates.encode(msgspec.structs.replace(self.chain, **times))

    @cached_property
    def chain(self):
        return SymbolPricer(PricerSettings(rate=RATE)).price(learned(self.history).forecast())

    def received(self, size, wait):
        """From the first chain sent until the last has come."""
        bus = self.via.bus

        def work():
            for message in self.messages(size):
                bus.send(ESTIMATES, "X", message)
            bus.flush()
            wait(estimates.decode(message).revision)

        return work

    def kernel(self, size):
        return lambda: drain(map(msgspec.json.decode, self.messages(size)))

    def kafka_python(self, size):
        chains = self.via.subscription
        return self.received(size, lambda last: any(c.revision == last for c in chains))

    def kafka_cli(self, size):
        return self.received(size, partial(self.read_until, self.watch))

    def kafka_http(self, size):
        return self.received(size, partial(self.read_until, self.stream))

    def read_until(self, blocks, revision):
        tail = b""
        while f'"revision":{revision},'.encode() not in tail:
            tail = tail[-30:] + next(blocks)

    @cached_property
    def watch(self):
        return self.via.output_of("watch", "--json", "--from-start")

    @cached_property
    def stream(self):
        request = self.via.server.build_request("GET", "/stream")
        return self.via.server.send(request, stream=True).iter_raw()


class Steering(Feature):
    """Change the complexity of so many symbols."""

    sizes = 2, 20, 200
    has_kernel = False
    setpoints = itertools.cycle([80, 65])

    def python(self, size):
        ensembles, setpoint = [learned(self.history) for _ in range(size)], next(self.setpoints)
        return lambda: drain(each.set(complexity=setpoint) for each in ensembles)

    def kafka_cli(self, size):
        self.populate(size)
        return self.via.command("set", f"complexity={next(self.setpoints)}", *self.via.flags)

    def kafka_http(self, size):
        post = self.via.server.post
        self.populate(size)
        return partial(post, "/settings", json={"complexity": next(self.setpoints)})

    def populate(self, size):
        [ticks] = tw.read_ticks(self.history)
        self.via.learn([replace(ticks, symbol=f"S{number}") for number in range(size)])


class StoredPrices(Feature):
    """Export so many stored trades as CSV. The kernel is a plain write by polars."""

    sizes = 5_000, 50_000, 500_000
    streams = ("cli",)
    table = "prices"

    def write(self, size):
        source = f"sim:merton?symbols=SIM&every=trade&gap=2&ticks={size}"
        self.via.command("run", source, "--store", self.store(size))()

    def store(self, size):
        return self.file(size).with_suffix(".db")

    def kernel(self, size):
        self.via.command(
            "history", self.table, "--store", self.store(size), "--out", self.file(size)
        )()
        return partial(pl.read_csv(self.file(size), try_parse_dates=True).write_csv, io.BytesIO())

    def cli(self, size):
        return self.via.command("history", self.table, "--store", self.store(size))

    def http(self, size):
        api = self.via.serve(self.history, "--store", self.store(size))
        query = {"table": self.table, "format": "csv", "limit": MAX_ROWS, "symbol": "SIM"}

        def page_through():
            page = api.get("/history", params=query).content
            while page.count(b"\n") > MAX_ROWS:
                last_time = page[page.rindex(b"\n", 0, -1) + 1 :].partition(b",")[0].decode()
                page = api.get("/history", params=query | {"since": last_time}).content

        return page_through


class StoredEstimates(StoredPrices):
    """Export so many stored estimates as CSV. The kernel is a plain write by polars."""

    sizes = 300, 3_000, 30_000
    table = "estimates"

    def write(self, size):
        source = f"sim:heston?symbols=SIM&ticks={60 + size // 30}"
        pricing = ["--price-every", 1, "--tolerance", 1]
        self.via.command("run", source, "--store", self.store(size), *pricing)()


FEATURES = {
    each.__name__.lower(): each for each in list(globals().values()) if hasattr(each, "sizes")
}
