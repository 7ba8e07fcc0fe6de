"""``tickwise set``"""

from contextlib import closing

import click

from tickwise.cli.options import Given, check_known, parse_settings, settings_of, with_settings
from tickwise.service.settings import BusSettings
from tickwise_learner.settings import LearnerSettings
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.errors import InputError


@click.command("set")
@click.argument("pairs", metavar="KEY=VALUE...", nargs=-1, required=True)
@click.option("--symbol", help="Change this symbol alone, and not all present and future ones.")
@click.option(
    "--timeout",
    type=click.FloatRange(min=0),
    default=20,
    show_default=True,
    help="Seconds to wait for an answer.",
)
@with_settings(bus=BusSettings)
def command(pairs: tuple[str, ...], symbol: str | None, timeout: float, bus: Given) -> None:
    """Change running learners and pricers, as in: complexity=80 rate=0.04 contracts=FILE

    The keys are the method's and the pricing flags of tickwise learner and tickwise pricer.
    """
    texts = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"{pair!r} has no value. Write KEY=VALUE, as in complexity=80.")
        texts[key.replace("-", "_")] = text
    check_known(texts, [*settings_of(LearnerSettings), *settings_of(PricerSettings)])
    learner, pricer = parse_settings(LearnerSettings, texts), parse_settings(PricerSettings, texts)

    from tickwise.service.steering import check_changes, steer
    from tickwise.service.topics import connect

    check_changes(symbol, learner, pricer)
    with closing(connect(BusSettings(**bus))) as opened:
        steer(opened, symbol, learner, pricer, timeout)
    click.echo(f"Applied to {symbol or 'all symbols'}: {' '.join(pairs)}")
