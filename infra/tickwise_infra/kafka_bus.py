"""The bus on Apache Kafka."""

import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property, lru_cache
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetSpec, TopicPartition, errors
from kafka.partitioner import murmur2

from tickwise_infra.bus import Layout, Message, Topic
from tickwise_infra.errors import Unavailable
from tickwise_infra.kafka_config import TIMEOUT_MS, client_config
from tickwise_infra.kafka_failures import kafka_errors, open_client
from tickwise_infra.kafka_headers import tolerate_binary_names
from tickwise_infra.kafka_member import KafkaMember

MAX_BYTES = 8 * 2**20
_UNCONFIRMED_BYTES = 16 * 2**20
_UNCONFIRMED_MESSAGES = 2000
_CHECK_SECONDS = 2.0

tolerate_binary_names()


class KafkaBus:
    """Topics are named ``prefix.name``, and with ``create`` are made if they are missing."""

    def __init__(
        self,
        servers: str,
        options: Mapping[str, Any],
        prefix: str,
        topics: Iterable[Topic],
        create: bool = True,
    ) -> None:
        self.config = client_config(servers, options)
        self._prefix = prefix
        self._unconfirmed: deque[tuple[Any, int]] = deque()
        self._unconfirmed_bytes = 0
        with ExitStack() as closing, kafka_errors(self.config):
            self._admin = open_client(
                KafkaAdminClient, **self.config, request_timeout_ms=TIMEOUT_MS
            )
            closing.callback(self._admin.close)
            self._topics = self._find({self._name(topic.name): topic for topic in topics}, create)
            self._closing = closing.pop_all()

    def send(
        self, topic: str, key: str, value: bytes, kind: str = "", partition: int | None = None
    ) -> None:
        partition = self.partition_of(topic, key) if partition is None else partition
        headers = [("kind", kind.encode())] if kind else []
        with kafka_errors(self.config):
            sent = self._producer.send(self._name(topic), value, key.encode(), headers, partition)
            self._unconfirmed.append((sent, len(value)))
            self._unconfirmed_bytes += len(value)
            # The client's own buffer has no limit.
            while self._unconfirmed and (
                self._unconfirmed[0][0].is_done
                or self._unconfirmed_bytes > _UNCONFIRMED_BYTES
                or len(self._unconfirmed) > _UNCONFIRMED_MESSAGES
            ):
                self._confirm_oldest()

    def flush(self) -> None:
        # The client's own flush only logs a failure.
        with kafka_errors(self.config):
            while self._unconfirmed:
                self._confirm_oldest()

    def partition_of(self, topic: str, key: str) -> int:
        return _java_hash(key) % len(self._topics[self._name(topic)]["partitions"])

    def layout(self, topic: str) -> Layout:
        name = self._name(topic)
        known = self._topics[name]
        partitions = [TopicPartition(name, number) for number in range(len(known["partitions"]))]

        def offsets(spec: Any) -> dict[int, int]:
            specs = dict.fromkeys(partitions, spec)
            found = self._admin.list_partition_offsets(specs, timeout_ms=TIMEOUT_MS)
            return {each.partition: found[each].offset for each in partitions}

        with kafka_errors(self.config):
            starts, ends = offsets(OffsetSpec.EARLIEST), offsets(OffsetSpec.LATEST)
        self.check(topic)
        return Layout(str(known["topic_id"]), starts, ends)

    def check(self, topic: str) -> None:
        """Notice what the client would hide: a broker that is gone, or a topic made again."""
        name = self._name(topic)
        with kafka_errors(self.config):
            [found] = self._admin.describe_topics([name])
        if found["topic_id"] != self._topics[name]["topic_id"]:
            raise Unavailable(f"The Kafka topic {name} has been deleted.")

    def reader(self, topic: str) -> "_Reader":
        with kafka_errors(self.config):
            consumer = open_client(
                KafkaConsumer,
                **self.config,
                auto_offset_reset="none",
                isolation_level="read_committed",
                allow_auto_create_topics=False,
                fetch_max_bytes=16 * 2**20,
                max_poll_records=10_000,
                # A fetch that ends as a poll begins is missed until the client has slept this
                # long or, in an incremental session, until a fetch of other partitions ends.
                retry_backoff_ms=10,
                enable_incremental_fetch_sessions=False,
                # Partitions that are taken over wait for the fetch in flight.
                fetch_max_wait_ms=250,
                metrics_enabled=False,
            )
        self._closing.callback(consumer.close, timeout_ms=1000)
        return _Reader(self, topic, self._name(topic), consumer)

    def join(self, topic: str, group: str) -> KafkaMember:
        member = KafkaMember(self.config, self._admin, self._name(topic), self._name(group))
        self._closing.callback(member.close)
        return member

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._closing.close()

    def _name(self, topic: str) -> str:
        return f"{self._prefix}.{topic}"

    @cached_property
    def _producer(self) -> Any:
        producer = _Producer(
            **self.config,
            enable_idempotence=True,
            # A message that expired while a later one got through would leave a gap.
            delivery_timeout_ms=2**31 - 1,
            max_in_flight_requests_per_connection=1,
            allow_auto_create_topics=False,
            batch_size=2**18,
            max_block_ms=TIMEOUT_MS,
            max_request_size=MAX_BYTES,
            metrics_enabled=False,
        )
        self._closing.callback(producer.close, timeout=0)
        return producer

    def _confirm_oldest(self) -> None:
        sent, size = self._unconfirmed.popleft()
        self._unconfirmed_bytes -= size
        sent.get(timeout=2 * TIMEOUT_MS / 1000)

    def _find(self, topics: Mapping[str, Topic], create: bool) -> dict[str, Any]:
        for name in sorted(topics.keys() - self._admin.list_topics()):
            if not create:
                raise Unavailable(f"Kafka has no topics named {self._prefix}.* yet.")
            with suppress(errors.TopicAlreadyExistsError):
                self._admin.create_topics({name: _specification(topics[name])})
        self._admin.wait_for_topics(topics, TIMEOUT_MS)
        return {found["name"]: found for found in self._admin.describe_topics(list(topics))}


class _Producer(KafkaProducer):  # type: ignore[misc]
    def flush(self, timeout: float | None = None) -> None:
        """Closing calls this, and with a broker down would fail here and leave its thread alive."""


class _Reader:
    def __init__(self, bus: KafkaBus, topic: str, name: str, consumer: Any) -> None:
        self._bus, self._topic, self._name, self._consumer = bus, topic, name, consumer
        self._ends: dict[Any, int] = {}
        self._next_check = 0.0

    def seek(self, offsets: Mapping[int, int]) -> None:
        ends = self._bus.layout(self._topic).ends
        self._ends = {TopicPartition(self._name, number): ends[number] for number in offsets}
        self._consumer.assign(list(self._ends))
        for partition in self._ends:
            self._consumer.seek(partition, offsets[partition.partition])

    def poll(self, timeout: float) -> list[Message]:
        if time.monotonic() > self._next_check:
            self._bus.check(self._topic)
            self._next_check = time.monotonic() + _CHECK_SECONDS
        with kafka_errors(self._bus.config):
            found = self._consumer.poll(timeout * 1000)
        return [_message(self._topic, record) for records in found.values() for record in records]

    def lag(self) -> int:
        # The public position() goes through the network thread, which takes too long here.
        states = self._consumer._subscription.assignment
        return sum(
            max(0, max(end, states[each].highwater or 0) - states[each].position.offset)
            for each, end in self._ends.items()
        )


def _message(topic: str, record: Any) -> Message:
    key, kind = record.key or b"", dict(record.headers).get("kind") or b""
    return Message(
        topic,
        record.partition,
        record.offset,
        key.decode(errors="replace"),
        record.value or b"",
        kind.decode(errors="replace"),
        record.timestamp * 1_000_000,
    )


def _specification(topic: Topic) -> dict[str, Any]:
    configs: dict[str, object] = {
        # By their own timestamps, replayed messages would be deleted at once as old.
        "message.timestamp.type": "LogAppendTime",
        # So that no producer's choice of codec can make a partition unreadable.
        "compression.type": "uncompressed",
        "max.message.bytes": MAX_BYTES,
    }
    if topic.days is None:
        configs |= {"cleanup.policy": "compact", "segment.bytes": 2 * MAX_BYTES}
    else:
        day = 86_400_000
        configs |= {"retention.ms": round(topic.days * day), "segment.ms": day}
    texts = {name: str(value) for name, value in configs.items()}
    return {"num_partitions": topic.partitions, "configs": texts}


@lru_cache(maxsize=2**16)
def _java_hash(key: str) -> int:
    """The hash by which Kafka's own producers choose a partition."""
    return int(murmur2(key.encode())) & 0x7FFFFFFF
