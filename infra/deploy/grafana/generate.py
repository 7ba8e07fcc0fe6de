"""Writes the Grafana dashboards: python infra/deploy/grafana/generate.py"""

from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import DataSourceRef
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

FOLDER = Path(__file__).with_name("dashboards")
SOURCE = DataSourceRef(type_val="prometheus", uid="prometheus")
CHOSEN = '{symbol=~"$symbol"}'
OPTION = "{{symbol}} {{right}}, maturity {{maturity}}"


def panel(title, unit, description, queries):
    """``queries`` maps each legend to its PromQL."""
    built = timeseries.Panel().title(title).description(description).unit(unit).datasource(SOURCE)
    for letter, (legend, query) in zip("ABCD", queries.items(), strict=False):
        built.with_target(prometheus.Dataquery().ref_id(letter).expr(query).legend_format(legend))
    return built.legend(common.VizLegendOptions().show_legend(True)).span(8).height(8)


def rate(name, by="", only=""):
    return f"sum by ({by}) (rate(tickwise_{name}{only}[$__rate_interval]))"


def quantiles(name):
    buckets = rate(f"{name}_bucket", "le")
    return {f"p{100 * q:g}": f"histogram_quantile({q}, {buckets})" for q in (0.5, 0.99)}


def of(name, *labels):
    """One line for a symbol, whichever process has it."""
    return f"max by ({', '.join(['symbol', *labels])}) (tickwise_{name}{CHOSEN})"


def watched(name):
    return of(f"option_{name}", "right", "maturity")


def service():
    own = '{job="tickwise"}'
    yield panel(
        "Ticks a second",
        "short",
        "Learning should keep up with what is sent and posted.",
        {name: rate(f"ticks_{name}_total") for name in ("learned", "sent", "posted")},
    )
    yield panel(
        "Lag",
        "short",
        "Messages that wait. Lag that grows calls for another process.",
        {"{{loop}} {{instance}}": "tickwise_lag_messages"},
    )
    yield panel(
        "Tick to estimate",
        "s",
        "From a tick's arrival on the bus to the first estimates that name it.",
        quantiles("tick_to_estimate_seconds"),
    )
    yield panel("Time to learn a tick", "s", "The mean of a batch.", quantiles("tick_seconds"))
    yield panel("Time to price a chain", "s", "In full.", quantiles("pricing_seconds"))
    yield panel(
        "Checkpoint age",
        "s",
        "How much work a crash would repeat.",
        {"{{instance}}": "tickwise_checkpoint_age_seconds"},
    )
    yield panel(
        "Rejects a second",
        "short",
        "Ticks that were set aside or adjusted, and whole messages that were refused.",
        {
            "{{reason}} ticks": rate("ticks_rejected_total", "reason", CHOSEN),
            "{{reason}} messages": rate("dead_letters_total", "reason"),
        },
    )
    yield panel(
        "Connection trouble a second",
        "short",
        "With a feed, and with Kafka or the store.",
        {
            "feed reconnects": rate("feed_reconnects_total"),
            "missed trades": "sum(deriv(tickwise_feed_missed_trades[$__rate_interval]))",
            "Kafka or store failures": rate("outages_total"),
        },
    )
    yield panel("Subscribers", "short", "Open event streams.", {"all": "sum(tickwise_subscribers)"})
    yield panel("Processes", "short", "1 is up.", {"{{instance}}": f"up{own}"})
    yield panel(
        "CPU",
        "percentunit",
        "100% is one core.",
        {"{{instance}}": f"rate(process_cpu_seconds_total{own}[$__rate_interval])"},
    )
    yield panel(
        "Memory", "bytes", "Resident.", {"{{instance}}": f"process_resident_memory_bytes{own}"}
    )


def models():
    yield panel(
        "K-S, out of sample",
        "none",
        "Above its threshold, the recent forecasts are rejected at the 5% level.",
        {"{{symbol}}": of("ks"), "{{symbol}} threshold": of("ks_threshold")},
    )
    yield panel(
        "Log score",
        "none",
        "The recent mean log density of returns. Higher is better, and calm markets raise it.",
        {"{{symbol}}": of("log_score")},
    )
    yield panel(
        "Learned volatility",
        "percentunit",
        "Of the next step, a year.",
        {"{{symbol}}": of("volatility")},
    )
    yield panel(
        "Complexity",
        "none",
        "The networks' mean parameter count.",
        {"{{symbol}}": of("complexity"), "{{symbol}} setpoint": of("complexity_setpoint")},
    )
    yield panel(
        "Growths and prunings a second",
        "short",
        "Nodes added to networks, and taken from them.",
        {
            f"{{{{symbol}}}} {n}": rate(f"{n}_total", "symbol", CHOSEN)
            for n in ("growths", "prunings")
        },
    )
    yield panel(
        "Window weights",
        "percentunit",
        "Each window's share of the forecast. Short ones gain after a change of regime.",
        {"{{symbol}} {{window}} steps": of("window_weight", "window")},
    )


def prices():
    yield panel("Spot", "none", "The latest price.", {"{{symbol}}": of("spot")})
    yield panel(
        "Estimate age",
        "s",
        "Time since a symbol's last estimates.",
        {"{{symbol}}": of("estimate_age_seconds")},
    )
    yield panel(
        "Simulation error",
        "none",
        "The largest standard error in a symbol's chain.",
        {"{{symbol}}": of("estimate_stderr")},
    )
    yield panel(
        "Watched options",
        "none",
        "The put and the call nearest the money, at each of the first maturities.",
        {OPTION: watched("price")},
    )
    yield panel(
        "Width of their 90% bands",
        "none",
        "The doubt that is left by learning from a finite history.",
        {OPTION: f"{watched('high')} - {watched('low')}"},
    )
    yield panel("Their deltas", "none", "Per unit of the spot.", {OPTION: watched("delta")})
    yield panel("Their strikes", "none", "They follow the spot.", {OPTION: watched("strike")})
    yield panel(
        "Gap to the market",
        "percentunit",
        "In volatility, for symbols that have quotes. Above 0, the market is rich.",
        {
            "{{symbol}} over the learned model": of("market_gap_volatility"),
            "{{symbol}} error with the premium": of("market_rmse_volatility"),
        },
    )
    yield panel("Chains a second", "short", "Refreshed ones too.", {"all": rate("chains_total")})


def render(panels):
    symbol = (
        dashboard.QueryVariable("symbol")
        .label("Symbol")
        .datasource(SOURCE)
        .query("label_values(tickwise_spot, symbol)")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(VariableOption(text="All", value="$__all"))
    )
    others = dashboard.DashboardLink("Tickwise").type(DashboardLinkType.DASHBOARDS)
    built = (
        dashboard.Dashboard(f"Tickwise {panels.__name__}")
        .uid(f"tickwise-{panels.__name__}")
        .tags(["tickwise"])
        .link(others.tags(["tickwise"]).include_vars(True).keep_time(True))
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .time("now-30m", "now")
        .refresh("5s")
        .with_variable(symbol)
    )
    for number, each in enumerate(panels(), 1):
        built.with_panel(each.id(number))
    return JSONEncoder(sort_keys=True, indent=1).encode(built.build()) + "\n"


def dashboards():
    return {FOLDER / f"{each.__name__}.json": render(each) for each in (service, models, prices)}


if __name__ == "__main__":
    for path, text in dashboards().items():
        path.write_text(text)
