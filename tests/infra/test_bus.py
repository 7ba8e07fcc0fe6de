"""One contract, on the in-memory bus and on Kafka."""

import logging
import os
import threading
import time
import uuid
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, KafkaProducer

from services import wait_for
from tickwise_infra.bus import Topic
from tickwise_infra.errors import InfraError, Unavailable
from tickwise_infra.kafka_bus import KafkaBus
from tickwise_infra.memory_bus import MemoryBus

TOPICS = [Topic("log", 3, days=1), Topic("latest", 1)]


def on_kafka(servers, prefix):
    return closing(KafkaBus(servers.kafka, {}, prefix, TOPICS))


@pytest.fixture
def prefix():
    return uuid.uuid4().hex


@pytest.fixture(params=["memory", "kafka"])
def bus(request, prefix):
    if request.param == "memory":
        yield MemoryBus(TOPICS)
    else:
        with on_kafka(request.getfixturevalue("servers"), prefix) as opened:
            yield opened


def read_all(bus, topic, offsets=None):
    reader, messages = bus.reader(topic), []
    reader.seek(offsets or bus.layout(topic).starts)
    while reader.lag():
        messages += reader.poll(1)
    return messages


def test_a_key_keeps_its_partition_and_its_order(bus):
    sent = [(key, bytes([number])) for number in range(5) for key in ("A", "B", "é")]
    for key, value in sent:
        bus.send("log", key, value, kind="sort")
    bus.flush()
    messages = read_all(bus, "log")
    for key in ("A", "B", "é"):
        own = [message for message in messages if message.key == key]
        assert [(key, each.value) for each in own] == [pair for pair in sent if pair[0] == key]
        assert {(each.partition, each.kind) for each in own} == {
            (bus.partition_of("log", key), "sort")
        }
    assert all(abs(each.arrival - time.time_ns()) < 60e9 for each in messages)
    assert sum(bus.layout("log").ends.values()) == len(sent)


def test_reading_resumes_at_an_offset(bus):
    for number in range(6):
        bus.send("log", "A", bytes([number]), partition=0)
    bus.flush()
    assert [(each.offset, each.value) for each in read_all(bus, "log", {0: 4})] == [
        (4, b"\4"),
        (5, b"\5"),
    ]


def test_a_reader_waits_and_then_gets_what_is_new(bus):
    reader = bus.reader("latest")
    reader.seek({0: 0})
    assert (reader.poll(0.05), reader.lag()) == ([], 0)
    bus.send("latest", "A", b"new")
    assert [each.value for each in wait_for(lambda: reader.poll(0.1))] == [b"new"]


def test_a_compacted_topic_has_the_newest_of_each_key(bus):
    for number in range(100):
        bus.send("latest", "rare" if number == 0 else "busy", bytes([number]))
    bus.flush()
    assert {each.key: each.value for each in read_all(bus, "latest")} == {
        "rare": b"\0",
        "busy": b"c",
    }


def test_a_lone_member_has_every_partition_and_can_commit(bus):
    member = bus.join("log", "group")
    assert wait_for(member.partitions) == bus.layout("log").ends.keys()
    member.commit({0: 7})
    wait_for(lambda: member.committed() == {0: 7})


def test_a_header_whose_name_is_not_text_does_not_block_a_partition(servers, prefix):
    class Binary(str):
        def encode(self, *_):
            return b"\xff"

    with on_kafka(servers, prefix) as bus, KafkaProducer(bootstrap_servers=servers.kafka) as other:
        for headers in ([(Binary("x"), b"")], [("kind", b"\xff")], []):
            other.send(f"{prefix}.latest", b"x", b"\xff", headers)
        other.flush()
        assert [each.value for each in read_all(bus, "latest")] == 3 * [b"x"]


def test_members_share_partitions_and_take_over(servers, prefix):
    with on_kafka(servers, prefix) as first:
        stays = first.join("log", "group")
        with on_kafka(servers, prefix) as second:
            leaves = second.join("log", "group")
            wait_for(lambda: leaves.partitions() and len(stays.partitions()) in (1, 2))
            wait_for(lambda: stays.partitions() ^ leaves.partitions() == {0, 1, 2})
        wait_for(lambda: stays.partitions() == {0, 1, 2})


def test_a_deleted_topic_is_noticed_and_comes_back_as_another(servers, prefix):
    with on_kafka(servers, prefix) as bus:
        identity, reader = bus.layout("log").identity, bus.reader("log")
        reader.seek({0: 0})
        with closing(KafkaAdminClient(bootstrap_servers=servers.kafka)) as admin:
            admin.delete_topics([f"{prefix}.log"])
        with pytest.raises(Unavailable):
            wait_for(lambda: reader.poll(0.1), 30)
    with on_kafka(servers, prefix) as bus:
        assert bus.layout("log").identity != identity


def test_closing_in_an_outage_leaves_no_thread_behind(servers, prefix):
    before = set(threading.enumerate())
    try:
        with on_kafka(servers, prefix) as bus:
            wait_for(bus.join("log", "group").partitions)
            bus.reader("log").seek({0: 0})
            bus.send("log", "A", b"confirmed")
            bus.flush()
            servers.stack("stop", "kafka")
            bus.send("log", "A", b"stranded")
        wait_for(lambda: set(threading.enumerate()) <= before, 20)
    finally:
        servers.stack("start", "kafka")


def test_a_failed_connection_says_why_and_does_not_leak(servers, monkeypatch):
    monkeypatch.setattr("tickwise_infra.kafka_config.TIMEOUT_MS", 1000)
    # A captured log would keep each error, and so its socket.
    monkeypatch.setattr(logging.getLogger("kafka"), "propagate", False)
    threads, descriptors = set(threading.enumerate()), []
    for _ in range(4):
        with pytest.raises(Unavailable, match="ECONNREFUSED"):
            KafkaBus("127.0.0.1:1", {}, "x", TOPICS)
        descriptors.append(len(os.listdir("/proc/self/fd")))
    assert set(threading.enumerate()) <= threads
    assert descriptors[-1] - descriptors[0] <= 2
    with pytest.raises(Unavailable, match=r"Handshake failed.*--kafka-options"):
        KafkaBus(servers.kafka, {"security_protocol": "SSL"}, "x", TOPICS)


def test_keys_go_where_kafkas_own_producer_puts_them(servers, prefix):
    keys = [f"S{number}" for number in range(20)]
    with on_kafka(servers, prefix) as bus:
        lines = "".join(f"{key}\tx\n" for key in keys)
        servers.stack(
            "producer",
            "--topic",
            f"{prefix}.log",
            "--reader-property",
            "parse.key=true",
            input=lines,
        )
        placed = {each.key: each.partition for each in read_all(bus, "log")}
        assert placed == {key: bus.partition_of("log", key) for key in keys}


@pytest.mark.parametrize(
    ("address", "options"),
    [
        ("localhost", {}),
        ("127.0.0.1:1", {"hunter2": ""}),
        ("127.0.0.1:1", {"ssl_check_hostname": "hunter2"}),
        ("me:hunter2@127.0.0.1:1", {}),
        ("127.0.0.1:65536", {}),
        ("127.0.0.1:1", {"security_protocol": "ssl"}),
        ("127.0.0.1:1", {"ssl_cafile": __file__}),
        ("127.0.0.1:1", {"security_protocol": "SSL", "ssl_cafile": "hunter2"}),
        ("127.0.0.1:1", {"security_protocol": "SSL", "ssl_cafile": __file__}),
        ("127.0.0.1:1", {"security_protocol": "SSL", "ssl_certfile": __file__}),
        ("127.0.0.1:1", {"security_protocol": "SASL_SSL", "sasl_mechanism": "hunter2"}),
        ("127.0.0.1:1", {"security_protocol": "SASL_SSL", "sasl_mechanism": "PLAIN"}),
    ],
)
def test_bad_settings_are_refused_without_quoting_them(address, options):
    with pytest.raises(InfraError) as refusal:
        KafkaBus(address, options, "x", TOPICS)
    assert not isinstance(refusal.value, Unavailable)
    assert "hunter2" not in str(refusal.value)
