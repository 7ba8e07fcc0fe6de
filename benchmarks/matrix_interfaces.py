"""The ways into Tickwise, for the matrix. Each starts when it is first used."""

import itertools
import os
import re
import subprocess
import time
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path

import msgspec

import tickwise as tw
from served import address_in, client, served
from services import TICKWISE, Cluster, Servers
from tickwise.cli.main import cli
from tickwise.service.feed import send_ticks
from tickwise.service.topics import STATUSES

RATE = 0.04
PRICING = ["--rate", RATE, "--threads", 1]


class Interfaces:
    def __init__(self, folder):
        self.folder, self._stack, self._working = folder, ExitStack(), os.getpid()
        self._numbers, self._learned = itertools.count(), {}

    def close(self):
        self._stack.close()

    def peak_megabytes(self):
        """Of the process that was started last, or else of this one."""
        status = Path(f"/proc/{self._working}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024

    def new_symbol(self):
        return f"S{next(self._numbers)}"

    def command(self, *arguments):
        return partial(cli, list(map(str, arguments)), standalone_mode=False)

    def serve(self, *arguments):
        """An embedded run, as its HTTP client, once it has priced."""
        api = self._stack.enter_context(served(*arguments, *PRICING, "--period", 3600))
        self._working = api.process.pid
        soon(lambda: api.get("/estimates").json())
        return _strict(api)

    @cached_property
    def cluster(self):
        servers = Servers(self.folder / "servers").__enter__()  # They are the caller's to stop.
        return self._stack.enter_context(Cluster(servers, self.folder))

    @property
    def flags(self):
        return ["--kafka", self.cluster.servers.kafka, "--run", self.cluster.run]

    @cached_property
    def bus(self):
        return self._stack.enter_context(self.cluster.bus())

    @cached_property
    def server(self):
        return _strict(self._stack.enter_context(client(address_in(self._start("serve").log))))

    @cached_property
    def subscription(self):
        address = {"kafka": self.cluster.servers.kafka, "run": self.cluster.run}
        return self._stack.enter_context(tw.subscribe(**address, from_start=True))

    def output_of(self, *arguments):
        """A command's standard output, in blocks as it comes."""
        command, env = [*TICKWISE, *arguments], self.cluster.env
        process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE)
        self.cluster.processes.append(process)
        self._working = process.pid
        return iter(partial(process.stdout.read1, 2**20), b"")

    def learn(self, batches):
        """Send ticks to a learner on Kafka, and wait until it has published on the last of them."""
        statuses = self._statuses
        for ticks in batches:
            send_ticks(self.bus, ticks)
        self.bus.flush()
        awaited = {ticks.symbol: int(ticks.time[-1]) for ticks in batches}
        while not awaited.items() <= self._learned.items():
            for message in statuses.poll(0.1):
                self._learned[message.key] = msgspec.json.decode(message.value)["time"]

    def priced(self, history):
        """A subscription to a pricer on Kafka, past its first chain."""
        if not self._learned:
            self.learn(list(tw.read_ticks(history)))
            self._start("pricer", *PRICING, "--period", 0)
            next(self.subscription)
        return self.subscription

    @cached_property
    def _statuses(self):
        reader = self.bus.reader(STATUSES)
        reader.seek({0: 0})
        self._start("learner", "--publish-seconds", 0.02)
        return reader

    def _start(self, *arguments):
        process = self.cluster.start(*arguments)
        self._working = process.pid
        return process


def _strict(api):
    api.event_hooks["response"] = [lambda response: response.raise_for_status()]
    return api


def soon(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
