"""The topics that join the roles."""

from tickwise.service.settings import CLUSTER_RUN, BusSettings
from tickwise_infra.bus import Bus, Topic

INBOX = "ticks"
"""One partition, so that a producer that sets no key still keeps its order."""
TICKS = "ticks-by-symbol"
FORECASTS = "forecasts"
"""A message's kind tells when its newest tick reached the bus, in nanoseconds since 1970."""
STATUSES = "statuses"
PRICING = "pricing"
QUOTES = "quotes"
ESTIMATES = "estimates"
ANSWERS = "answers"
DEAD_LETTERS = "dead-letters"

# The kinds of message on TICKS, beside plain ticks.
CHANGE = "change"
ANY_DATE = "any-date"


def topics(partitions: int = 1) -> list[Topic]:
    return [
        Topic(INBOX, days=7),
        Topic(TICKS, partitions, days=7),
        Topic(FORECASTS, partitions),
        Topic(STATUSES),
        Topic(PRICING),
        Topic(QUOTES),
        Topic(ESTIMATES, partitions),
        Topic(ANSWERS, days=1),
        Topic(DEAD_LETTERS, days=14),
    ]


def connect(settings: BusSettings, create: bool = True) -> Bus:
    from tickwise_infra.kafka_bus import KafkaBus  # The embedded run starts sooner without it.

    prefix = settings.run or CLUSTER_RUN
    return KafkaBus(
        settings.kafka, settings.kafka_options, prefix, topics(settings.partitions), create
    )
