"""The roles as processes, on a real broker and database."""

import asyncio
import json
import time
from contextlib import closing

import numpy as np
import pytest
from kafka import KafkaAdminClient, KafkaProducer

import tickwise as tw
from chaos import survive
from services import (
    QUICK_PRICES,
    daily_rows,
    footprint,
    parse_rows,
    terminate,
    wait_for,
    write_ticks,
)
from tickwise.service.topics import DEAD_LETTERS

LEARNER = ["learner", "--checkpoint-seconds", "0.2"]


def subscribe(cluster, *symbols):
    return tw.subscribe(*symbols, kafka=cluster.servers.kafka, run=cluster.run)


def chain_where(subscription, condition):
    return wait_for(lambda: (chain := subscription.get(0.2)) and condition(chain) and chain)


def send(cluster, rows):
    cluster.tickwise("streamer", write_ticks(cluster.folder / "ticks.csv", rows))


def test_every_kind_of_fault_leaves_the_embedded_runs_ensembles(cluster):
    faults = [("kill", part) for part in ("learner", "pricer", "kafka", "mongodb")]
    faults += [(how, "learner") for how in ("add", "remove", "freeze")] + [("restart", "kafka")]
    survive(cluster, faults, len(faults), seed=0)


def test_kafkas_console_tools_write_ticks_and_read_estimates(cluster):
    cluster.start(*LEARNER)
    cluster.start("pricer", *QUICK_PRICES)
    ticks = parse_rows(daily_rows(["X", "Y"], 400))
    lines = [*map(json.dumps, ticks[:700]), json.dumps(ticks[700:])]
    with cluster.bus(), subscribe(cluster, "Y") as subscription:
        cluster.servers.stack("producer", "--topic", f"{cluster.run}.ticks", input="\n".join(lines))
        last = chain_where(subscription, lambda chain: chain.revision == 400)
    assert (last.symbol, last.spot) == ("Y", ticks[-1]["price"])

    reading = ["--topic", f"{cluster.run}.estimates", "--from-beginning", "--max-messages", 1]
    chain = json.loads(cluster.servers.stack("consumer", *reading).stdout.splitlines()[-1])
    assert chain["symbol"] in "XY"
    assert all(estimate["price"] > 0 for estimate in chain["estimates"])

    async def first():
        async with subscribe(cluster, "Y") as subscription:
            return await asyncio.wait_for(anext(subscription), 60)

    assert asyncio.run(first()) == last
    watch = cluster.start("watch", "--json", "--symbol", "Y")
    wait_for(watch.output)
    assert terminate(watch)[0] == 0
    assert list(map(json.loads, watch.output().splitlines())) == last.rows()


def test_settings_change_survive_restarts_and_reach_later_symbols(cluster):
    learner, pricer = cluster.start(*LEARNER), cluster.start("pricer", *QUICK_PRICES)
    days = list(daily_rows(["A", "B"], 1300))
    send(cluster, days[:300])
    for setpoint, end in [(120, 800), (40, 1300)]:
        cluster.tickwise("set", f"complexity={setpoint}", "--timeout", 60)
        send(cluster, days[:end])
        for ensemble in cluster.ensembles().values():
            assert abs(ensemble.status().complexity - setpoint) <= ensemble.settings.dead_band

    contracts = cluster.folder / "contracts.csv"
    contracts.write_text("right,strike,years\nput,90,0.5\n")
    cluster.tickwise("set", "rate=0.01", f"contracts={contracts}", "period=0.1")
    cluster.tickwise("set", "--symbol", "A", "rate=0.02", "trials=1")
    refused = cluster.tickwise("set", "--symbol", "A", "arithmetic=true", check=False)
    assert refused.returncode
    assert "A is unchanged" in refused.stderr
    for process in (learner, pricer):
        status, seconds = terminate(process)
        assert (status, seconds < 10) == (0, True)

    learner = cluster.start(*LEARNER, "--complexity", 99)
    cluster.start("pricer", *QUICK_PRICES)
    send(cluster, daily_rows(["LATER"], 300))
    settings = {name: each.settings for name, each in cluster.ensembles().items()}
    assert {each.complexity for each in settings.values()} == {40}
    assert settings["A"].trials == 1 != settings["LATER"].trials
    assert "overrule the given complexity" in learner.log()
    for symbol, rate in [("LATER", 0.01), ("A", 0.02)]:
        with subscribe(cluster, symbol) as subscription:
            chain = chain_where(subscription, lambda chain, rate=rate: chain.rate == rate)
        assert [estimate.strike for estimate in chain.estimates] == [90]
    assert cluster.tickwise("history", "settings").stdout.count(",set,") == 7


def test_bad_messages_become_dead_letters_and_harm_nobody(cluster):
    learner = cluster.start(*LEARNER, "--max-symbols", 8)
    good = parse_rows(daily_rows(["GOOD"], 20))
    future = {"symbol": "GOOD", "time": "2150-01-01", "price": 1}
    bad = [b"\xff{", None, b" " * 2_000_000, b'{"version": 99}', json.dumps(future).encode()]
    with cluster.bus() as bus:
        options = {"compression_type": "gzip", "max_request_size": 2**22}
        with KafkaProducer(bootstrap_servers=cluster.servers.kafka, **options) as producer:
            for topic in ("ticks", "ticks-by-symbol"):
                for value in [json.dumps(good[:10]).encode(), *bad, json.dumps(good).encode()]:
                    producer.send(f"{cluster.run}.{topic}", value, b"GOOD").get(30)
        reader, letters = bus.reader(DEAD_LETTERS), []
        reader.seek({0: 0})
        wait_for(lambda: letters.extend(reader.poll(0.1)) or len(letters) >= 10)
        reasons = sorted(json.loads(letter.value)["reason"] for letter in letters)
        assert reasons == sorted(2 * ["future", "oversized", *3 * ["unreadable"]])
        assert cluster.ensembles()["GOOD"].status().revision == 20
        assert "Dead letter (unreadable, 6 so far)" in learner.log()

        send(cluster, daily_rows([f"S{number}" for number in range(30)], 3))
        assert len(cluster.ensembles()) == 8
        assert "--max-symbols" in learner.log()


@pytest.mark.parametrize(("server", "name"), [("mongodb", "MongoDB"), ("kafka", "Kafka")])
def test_a_role_reports_an_outage_and_goes_on_after_it(cluster, server, name):
    days = list(daily_rows(["A"], 300))
    stays, leaves = cluster.start(*LEARNER), cluster.start(*LEARNER)
    send(cluster, days[:100])
    cluster.ensembles()
    cluster.servers.stack("stop", server)
    try:
        streamer = cluster.start("streamer", write_ticks(cluster.folder / "more.csv", days))
        wait_for(lambda: f"{name} at" in stays.log() and "Retrying" in stays.log())
        assert terminate(leaves)[1] < 10
    finally:
        cluster.servers.stack("start", server)
    assert streamer.wait(60) == 0
    assert cluster.ensembles()["A"].status().revision == 300
    assert "Connected again" in stays.log()


def test_memory_and_threads_do_not_grow_in_an_outage(cluster):
    roles = [cluster.start(*LEARNER), cluster.start("pricer", *QUICK_PRICES)]
    send(cluster, daily_rows(["A"], 100))
    cluster.ensembles()
    cluster.servers.stack("kill", "kafka")
    try:
        roles.append(endless := cluster.start("streamer", "sim:gbm?ticks=100000000"))
        wait_for(lambda: all("Retrying" in role.log() for role in roles))
        samples = []
        for _ in range(40):  # Four attempts to connect.
            time.sleep(0.5)
            samples.append([footprint(role) for role in roles])
        endless.kill()
    finally:
        cluster.servers.stack("start", "kafka")
    megabytes, threads, _ = (np.max(samples[28:], axis=0) - np.max(samples[:12], axis=0)).T
    assert max(megabytes) < 10
    assert max(threads) <= 1


def test_a_run_pauses_checkpoints_on_sigterm_and_outlives_its_topic(cluster):
    days = list(daily_rows(["A"], 40))
    learner = cluster.start("learner", "--checkpoint-seconds", 1000)
    send(cluster, days[:10])
    watch = cluster.start("watch")
    wait_for(lambda: "A is warming up" in watch.log())
    assert terminate(learner)[0] == 0
    assert cluster.caught_up()

    cluster.tickwise("history", "pause")
    learner = cluster.start(*LEARNER)
    send(cluster, days[:20])
    wait_for(lambda: "is paused" in learner.log())
    time.sleep(1)
    assert not cluster.caught_up()
    cluster.tickwise("history", "resume")
    assert cluster.ensembles()["A"].status().revision == 20

    with closing(KafkaAdminClient(bootstrap_servers=cluster.servers.kafka)) as admin:
        admin.delete_topics([f"{cluster.run}.ticks-by-symbol"])
    send(cluster, days[20:])
    assert cluster.ensembles()["A"].status().revision == 40


def test_no_password_is_shown_or_stored(cluster):
    host = cluster.store.removeprefix("mongodb://")
    sasl = "security_protocol=SASL_PLAINTEXT,sasl_mechanism=PLAIN,sasl_plain_username=me"
    refused = cluster.start("learner", "--kafka-options", f"{sasl},sasl_plain_password=hunter2")
    cluster.start(*LEARNER, "--kafka-options", "sasl_plain_password=hunter2")
    for address in (f"me:hunter2@{host}", f"me:a@{host}hunter2@{host}", "127.0.0.1:hunter2"):
        result = cluster.tickwise("learner", "--store", f"mongodb://{address}", check=False)
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert "hunter2" not in result.stderr
    wait_for(lambda: "Cannot reach Kafka" in refused.log())
    wait_for(cluster.caught_up)
    assert "hunter2" not in cluster.tickwise("history", "settings").stdout
    assert all("hunter2" not in process.log() for process in cluster.processes)
