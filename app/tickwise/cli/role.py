"""The kind of command that runs on Kafka for days."""

from typing import Any

import click

from tickwise_infra.heap import keep_heap_small


class Role(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        keep_heap_small()  # Before the settings are read, since reading a table starts threads.
        return super().invoke(ctx)
