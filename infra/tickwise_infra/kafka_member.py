"""Membership of a Kafka consumer group, kept apart from reading.

kafka-python loses a group join that ends between two polls. So this consumer reads nothing and
polls without pause on a thread of its own, however long the work on a message takes.
"""

import threading
import time
from collections.abc import Mapping
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition

from tickwise_infra.errors import Unavailable
from tickwise_infra.kafka_failures import kafka_errors, open_client

SESSION_SECONDS = 6  # The shortest that a broker allows by default.
_STALL_SECONDS = 30


class KafkaMember(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, config: Mapping[str, Any], admin: Any, topic: str, group: str) -> None:
        self._config, self._admin, self._topic, self._group = config, admin, topic, group
        self._partitions: frozenset[int] = frozenset()
        self._progress: dict[int, int] = {}
        self._failure: Exception | None = None
        self._leaving = threading.Event()
        with kafka_errors(config):
            self._consumer = open_client(
                KafkaConsumer,
                **config,
                group_id=group,
                enable_auto_commit=False,
                allow_auto_create_topics=False,
                session_timeout_ms=SESSION_SECONDS * 1000,
                heartbeat_interval_ms=500,
                max_poll_interval_ms=2 * SESSION_SECONDS * 1000,
                metrics_enabled=False,
            )
            self._consumer.subscribe([topic], listener=self)
        self._thread = threading.Thread(target=self._attend, daemon=True)
        self._thread.start()

    def partitions(self) -> frozenset[int]:
        if self._failure:
            with kafka_errors(self._config):
                raise self._failure
        return self._partitions

    def commit(self, offsets: Mapping[int, int]) -> None:
        self._progress = {**self._progress, **offsets}

    def committed(self) -> dict[int, int]:
        with kafka_errors(self._config):
            found = self._admin.list_group_offsets(self._group)[self._group]
        return {partition.partition: at.offset for partition, at in found.items()}

    def close(self) -> None:
        self._leaving.set()
        self._thread.join(timeout=3)

    def on_partitions_assigned(self, assigned: set[Any]) -> None:
        self._consumer.pause(*assigned)
        self._partitions = frozenset(each.partition for each in assigned)

    def on_partitions_revoked(self, revoked: set[Any]) -> None:
        """Work goes on through a rebalance, until the new shares are known."""

    def on_partitions_lost(self, lost: set[Any]) -> None:
        self._partitions = frozenset()

    def _attend(self) -> None:
        stable_at = time.monotonic()
        told: dict[int, int] = {}
        try:
            while not self._leaving.is_set():
                self._consumer.poll(500)
                if self._consumer.group_metadata().state == "<stable>":
                    stable_at, told = time.monotonic(), self._tell(told)
                elif time.monotonic() - stable_at > _STALL_SECONDS:
                    raise Unavailable(f"Joining the Kafka group {self._group} has stalled.")
        except Exception as error:
            self._failure = error
        finally:
            self._consumer.close(autocommit=False, timeout_ms=1000)

    def _tell(self, told: dict[int, int]) -> dict[int, int]:
        progress = self._progress
        news = {
            TopicPartition(self._topic, number): OffsetAndMetadata(offset, "", -1)
            for number, offset in progress.items()
            if number in self._partitions and told.get(number) != offset
        }
        if news:
            self._consumer.commit_async(news, callback=lambda *_: None)
        return progress
