"""Sends changes of settings to running learners and pricers, and waits for their answers."""

import time
from contextlib import suppress
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from msgspec.structs import replace

from tickwise.service.changes import Answer, Change
from tickwise.service.decoding import decode_json, decode_status
from tickwise.service.pricing_terms import MEASURES, pricer_settings, send_pricing_change
from tickwise.service.topics import ANSWERS, CHANGE, STATUSES, TICKS
from tickwise_infra.bus import Bus
from tickwise_infra.errors import InfraError
from tickwise_learner.ensemble import workable
from tickwise_learner.settings import LearnerSettings
from tickwise_streamer.clock import DAY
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
) -> int | None:
    """Wait until every change has been applied. Returns the id of the pricers', if they had one."""
    if "preset" in learner:
        pricer = {"measure": MEASURES[learner["preset"]], **pricer}
    if pricer.get("contracts") and _is_live(bus):
        today = datetime.now(ZoneInfo("America/New_York")).date().isoformat()
        dated = [replace(each, listed=each.listed or today) for each in pricer["contracts"]]
        pricer = pricer | {"contracts": dated}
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
                answer = decode_json(message.value, Answer)
                if awaited.pop((answer.id, answer.partition), None) and answer.refusal:
                    refusals.append(answer.refusal)
    if refusals:
        raise InputError(refusals[0])
    if awaited:
        raise InfraError(
            f"No answer from a {' or a '.join(sorted(set(awaited.values())))} in {timeout:g} s. "
            "The change is safe in Kafka, and will be applied when one gets to it."
        )
    return change.id if pricer else None


def _is_live(bus: Bus) -> bool:
    """Whether the last tick learned is of this week. In a replay, today's date tells nothing."""
    statuses, end = bus.reader(STATUSES), bus.layout(STATUSES).ends[0]
    statuses.seek({0: max(0, end - 1)})
    for message in statuses.poll(5) if end else ():
        with suppress(InputError):
            return decode_status(message.value).time > time.time_ns() - 7 * DAY
    return False
