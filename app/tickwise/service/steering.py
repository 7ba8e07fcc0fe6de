"""Sends changes of settings to running learners and pricers, and waits for their answers."""

import time
from contextlib import suppress
from typing import Any

import msgspec

from tickwise.service.changes import Answer, Change, decode
from tickwise.service.partition import workable
from tickwise.service.pricing_terms import MEASURES, pricer_settings, send_pricing_change
from tickwise.service.topics import ANSWERS, CHANGE, TICKS
from tickwise_infra.bus import Bus
from tickwise_infra.errors import InfraError
from tickwise_learner.settings import LearnerSettings
from tickwise_streamer.errors import InputError
from tickwise_streamer.ticks import check_symbol


def check_changes(symbol: str | None, learner: dict[str, Any], pricer: dict[str, Any]) -> None:
    if symbol is not None:
        check_symbol(symbol)
    if learner:
        workable(LearnerSettings(), learner)
    pricer_settings(msgspec.to_builtins(pricer))


def steer(
    bus: Bus, symbol: str | None, learner: dict[str, Any], pricer: dict[str, Any], timeout: float
) -> None:
    """Return once every change has been applied."""
    if "preset" in learner:
        pricer = {"measure": MEASURES[learner["preset"]], **pricer}
    answers = bus.reader(ANSWERS)
    answers.seek(bus.layout(ANSWERS).ends)
    awaited: dict[tuple[int, int | None], str] = {}
    if learner:
        # Among the ticks, so that a replay meets the change at the same place.
        change = Change(symbol=symbol, values=learner)
        for number in [bus.partition_of(TICKS, symbol)] if symbol else bus.layout(TICKS).ends:
            bus.send(TICKS, symbol or "", msgspec.json.encode(change), CHANGE, number)
            awaited[change.id, number] = "learner"
    if pricer:
        change = Change(symbol=symbol, values=pricer)
        send_pricing_change(bus, change)
        awaited[change.id, None] = "pricer"
    bus.flush()

    refusals, deadline = [], time.monotonic() + timeout
    while awaited and time.monotonic() < deadline:
        for message in answers.poll(0.1):
            with suppress(InputError):
                answer = decode(message.value, Answer)
                if awaited.pop((answer.id, answer.partition), None) and answer.refusal:
                    refusals.append(answer.refusal)
    if refusals:
        raise InputError(refusals[0])
    if awaited:
        raise InfraError(
            f"No answer from a {' or a '.join(sorted(set(awaited.values())))} in {timeout:g} s. "
            "The change is safe in Kafka, and will be applied when one gets to it."
        )
