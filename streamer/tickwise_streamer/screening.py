"""The cleaner's work on each tick: order, bad prices, wild prints, splits and unit changes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickwise_streamer.clock import DAY, HOUR, MINUTE, SECOND
from tickwise_streamer.jit import exact_kernel

ORDINARY, WILD_PRINT, UNIT_CHANGE, PRESUMED_SPLIT, KNOWN_SPLIT, NEGATIVE_PRICE = range(6)
DUPLICATE, LATE, BAD_PRICE = range(3)

TICK = np.dtype(
    [
        ("time", "i8"),
        ("rank", "i8"),
        ("price", "f8"),
        ("level", "f8"),  # The sum of all clean moves so far.
        ("lead", "f8"),  # How much of it is dividends, which the traded price has lost.
        ("variation", "f8"),  # The sum of its squared changes, every few seconds.
        ("pull", "f8"),  # From it to the mean level of the last few ticks.
        ("ratio", "f8"),  # New shares per old one.
        ("verdict", "i8"),
    ]
)
STATE = np.dtype(
    [
        ("seen_time", "i8"),
        ("seen_rank", "i8"),
        ("usable", "i8"),  # Ticks that were new and had a price.
        ("events", "i8"),  # Verdicts other than ORDINARY.
        ("time", "i8"),  # This and the next seven describe the last tick that was kept.
        ("rank", "i8"),
        ("price", "f8"),
        ("level", "f8"),
        ("lead", "f8"),
        ("variation", "f8"),
        ("pull", "f8"),
        ("varied_time", "i8"),
        ("varied_level", "f8"),
        ("long_gaps", "i8"),  # In a row.
        ("never_shuts", "?"),  # It has traded through a Saturday, so it has no nights.
        ("holding", "?"),
        ("held_time", "i8"),
        ("held_rank", "i8"),
        ("held_price", "f8"),
        ("held_move", "f8"),
        ("held_has_evidence", "?"),
        ("moves", "f8"),
        ("move_variance", "f8"),
        ("sample_time", "i8"),
        ("sample_level", "f8"),
        ("sampled_squares", "f8"),
        ("sampled_days", "f8"),
    ],
    align=True,
)

SUSPECT_DEVIATIONS = 7.0
REVERTED = 0.25  # A print was wild if the next tick leaves less than this share of its jump.
SMALLEST_WILD_CLOSE = 0.03  # A pegged currency does move many deviations and back.
SPLIT_DEVIATIONS = 4.0
_SMALLEST_SPLIT_JUMP = math.log(1.7)  # 2:1 on a day when the stock also rose 15%.
SMALLEST_ADJUSTMENT = 0.15  # Below this, adjusted and traded returns differ by a dividend.

_PULL_MEMORY = 0.7
_VARIATION_PERIOD = 5 * SECOND
_SATURDAY = 2  # Day 0 was a Thursday.

Record = Any


@exact_kernel
def screen(
    states: NDArray[np.void],
    skipped: NDArray[np.int64],
    arithmetic: bool,
    out: NDArray[np.void],
    times: NDArray[np.int64],
    ranks: NDArray[np.int64],
    prices: NDArray[np.float64],
    log_returns: NDArray[np.float64],
    splits: NDArray[np.float64],
) -> int:
    """Write the ticks that these decide to ``out``, which has a row to spare, and count them."""
    s: Record = states[0]
    written = 0
    for i in range(times.size):
        time, rank, price = times[i], ranks[i], prices[i]
        if time < s.seen_time or (time == s.seen_time and rank <= s.seen_rank):
            skipped[DUPLICATE if time == s.seen_time else LATE] += 1
            continue
        s.seen_time, s.seen_rank = time, rank
        if not math.isfinite(price) or (price <= 0 and not arithmetic):
            skipped[BAD_PRICE] += 1
            if price < 0:
                written += _write(s, out[written], time, rank, price, 1.0, NEGATIVE_PRICE)
            continue
        before = s.held_price if s.holding else s.price
        repeated = price == before and time == (s.held_time if s.holding else s.time)
        if repeated and (s.holding or s.long_gaps > 1):
            skipped[DUPLICATE] += 1
            continue
        s.usable += 1
        if s.usable == 1:
            s.time, s.sample_time, s.price = time, time, price
            written += _keep(s, out[written], time, rank, price, 0.0, ORDINARY, True)
            continue
        move = (
            price - before if arithmetic else _log_move(price / before, log_returns[i], splits[i])
        )
        if s.holding and abs(s.held_move + move) < REVERTED * abs(s.held_move):
            move = 0.0 if abs(s.held_move + move) < 1e-12 * abs(move) else s.held_move + move
            s.holding = False
            s.move_variance *= 1.2  # Or a spread that has widened would be filtered for ever.
            written += _write(
                s, out[written], s.held_time, s.held_rank, s.held_price, 1.0, WILD_PRINT
            )
        elif s.holding:
            written += release(states, arithmetic, out[written:])
        if _is_suspect(s, time, move, arithmetic):
            s.holding, s.held_time, s.held_rank = True, time, rank
            s.held_price, s.held_move = price, move
            s.held_has_evidence = math.isfinite(log_returns[i]) or math.isfinite(splits[i])
        else:
            written += _keep(s, out[written], time, rank, price, move, ORDINARY, arithmetic)
    return written


@exact_kernel
def release(states: NDArray[np.void], arithmetic: bool, out: NDArray[np.void]) -> int:
    """Keep the held tick: as a change of unit, as a split, or as the real move that it was."""
    s: Record = states[0]
    s.holding = False
    move, verdict = s.held_move, ORDINARY
    if not arithmetic:
        jump, gap = abs(move), s.held_time - s.time
        tolerance = SPLIT_DEVIATIONS * _deviation(s, DAY) if s.moves >= 5 else 0.1
        whole = math.log(np.rint(math.exp(jump)))
        overnight = 4 * HOUR <= gap <= 5 * DAY and not (s.held_has_evidence or s.never_shuts)
        if abs(jump - math.log(100)) < max(tolerance, 0.1):
            move, verdict = move - math.copysign(math.log(100), move), UNIT_CHANGE
        elif overnight and jump > _SMALLEST_SPLIT_JUMP and abs(jump - whole) < tolerance:
            move, verdict = move - math.copysign(whole, move), PRESUMED_SPLIT
    return _keep(s, out[0], s.held_time, s.held_rank, s.held_price, move, verdict, arithmetic)


@exact_kernel
def _log_move(growth: float, log_return: float, split: float) -> float:
    move = log_return if math.isfinite(log_return) else math.log(growth)
    # Vendors also list splits that they have already applied, so look for the jump.
    if split > 0 and abs(move + math.log(split)) < abs(move):
        return move + math.log(split)
    return move


@exact_kernel
def _deviation(s: Record, gap: int) -> float:
    """The usual size of a move over ``gap``, which is never less than that between two ticks."""
    daily_variance = s.sampled_squares / s.sampled_days if s.sampled_days > 0 else 0.0
    return math.sqrt(max(s.move_variance, daily_variance * min(gap, DAY) / DAY))


@exact_kernel
def _is_suspect(s: Record, time: int, move: float, arithmetic: bool) -> bool:
    jump, gap = abs(move), time - s.time
    limit = SUSPECT_DEVIATIONS * _deviation(s, gap)
    if not arithmetic:
        if jump > 0.5:
            return bool(s.moves < 10 or jump > min(limit, 3.0))
        if jump < SMALLEST_WILD_CLOSE and s.long_gaps > 1:
            return False
    return bool(s.moves >= 3 and jump > limit * (1 + 8 / s.moves))


@exact_kernel
def _keep(
    s: Record, row: Record, time: int, rank: int, price: float, move: float, verdict: int, raw: bool
) -> int:
    adjustment = 0.0 if raw else move - math.log(price / s.price)
    ratio = 1.0
    if abs(adjustment) > SMALLEST_ADJUSTMENT:
        ratio, verdict = math.exp(adjustment), verdict if verdict else KNOWN_SPLIT
    elif abs(adjustment) > 1e-12:
        s.lead += adjustment
    if time > s.time:
        s.long_gaps = s.long_gaps + 1 if time - s.time >= 12 * HOUR else 0
        s.never_shuts |= s.long_gaps == 0 and (time - 6 * HOUR) // DAY % 7 == _SATURDAY
    s.time, s.rank, s.price = time, rank, price
    s.level += move
    s.pull = _PULL_MEMORY * (s.pull - move) if s.long_gaps == 0 else 0.0
    if time // _VARIATION_PERIOD != s.varied_time // _VARIATION_PERIOD:
        s.variation += (s.level - s.varied_level) ** 2
        s.varied_time, s.varied_level = time, s.level
    if move != 0:  # So that a run of unchanged prices does not make one tick's move suspect.
        s.moves += 1
        s.move_variance += (move * move - s.move_variance) / min(s.moves, 25.0)
    if time - s.sample_time >= 15 * MINUTE:  # Sparse enough to miss the bid-ask bounce.
        days = (time - s.sample_time) / DAY
        kept = max(0.96, 1 - days / 30)
        s.sampled_squares = kept * s.sampled_squares + (s.level - s.sample_level) ** 2
        s.sampled_days = kept * s.sampled_days + days
        s.sample_time, s.sample_level = time, s.level
    return _write(s, row, time, rank, price, ratio, verdict)


@exact_kernel
def _write(
    s: Record, row: Record, time: int, rank: int, price: float, ratio: float, verdict: int
) -> int:
    row.time, row.rank, row.price = time, rank, price
    row.level, row.lead, row.ratio, row.verdict = s.level, s.lead, ratio, verdict
    row.variation, row.pull = s.variation, s.pull
    s.events += verdict != ORDINARY
    return 1
