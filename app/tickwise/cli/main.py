"""The ``tickwise`` command. Each subcommand is a module here that defines ``command``."""

import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from tickwise.cli.outputs import say
from tickwise_infra.errors import InfraError
from tickwise_streamer.errors import InputError

# Listed here so that --help imports none of them.
COMMANDS = {
    "run": "Learn from ticks and price options, all in one process.",
    "ticks": "Print a source's ticks as they are read.",
    "backtest": "Score the learner's forecasts on a source.",
    "price": "Price a table of options by least-squares Monte Carlo.",
    "compare": "Say which option quotes are rich or cheap, given a history.",
    "streamer": "Send a source's ticks to Kafka.",
    "learner": "Learn from the ticks on Kafka.",
    "pricer": "Price the forecasts on Kafka.",
    "serve": "Serve the live page and the HTTP API for a run on Kafka.",
    "quotes": "Send option chains to the pricers on Kafka.",
    "watch": "Subscribe to the estimates on Kafka.",
    "set": "Change the settings of running learners and pricers.",
    "history": "Query, export, pause, resume or fork a stored run.",
    "smile": "Find a formula for the implied volatility surface.",
    "study": "Repeat an experiment from the papers.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return import_module(f"tickwise.cli.{name}").command if name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tickwise")
def cli() -> None:
    """Learn how an asset moves from its ticks, and keep American option estimates current."""


def main() -> None:
    try:
        sys.exit(cli(prog_name="tickwise", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        sys.exit(130)
    except (InputError, InfraError) as error:
        _fail(str(error), 1)
    except OSError as error:
        _fail(f"{os.fsdecode(error.filename)}: {error.strerror}." if error.filename else str(error))


def _fail(message: str, status: int = 1) -> NoReturn:
    say(f"tickwise: {message}")
    sys.exit(status)
