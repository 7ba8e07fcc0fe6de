"""``tickwise learner``"""

import click

from tickwise.cli.options import Given, with_settings
from tickwise.cli.process import start_log, stop_on_signals
from tickwise.cli.role import Role
from tickwise.service.settings import BusSettings, RunnerSettings, StoreSettings
from tickwise_infra.http.settings import HttpSettings
from tickwise_learner.settings import LearnerSettings, changed
from tickwise_streamer.errors import InputError


@click.command("learner", cls=Role)
@with_settings(
    bus=BusSettings,
    store=StoreSettings,
    runner=RunnerSettings,
    learner=LearnerSettings,
    http=HttpSettings,
)
def command(bus: Given, store: Given, runner: Given, learner: Given, http: Given) -> None:
    """Learn from the ticks on Kafka. Learners share the symbols among them.

    The method's flags begin a new run. Change a running one with tickwise set.
    """
    stop = stop_on_signals()
    changed(LearnerSettings(), learner)
    if not store.get("store"):
        raise InputError("A learner needs a place for checkpoints. Give --store mongodb://HOST/DB.")

    from tickwise.cli.listening import listening
    from tickwise.service.metrics import Metrics
    from tickwise.service.roles import Roles

    start_log()
    observer = Metrics(["learner"])
    roles = Roles(BusSettings(**bus), StoreSettings(**store), observer, stop)
    with listening("learner", http, observer):
        roles.learner(learner, RunnerSettings(**runner))
