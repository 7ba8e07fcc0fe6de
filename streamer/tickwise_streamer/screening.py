"""The cleaner's work on each tick: order, bad prices, wild prints, splits and unit changes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickwise_streamer.clock import DAY, HOUR, LONG_GAP, MINUTE, SECOND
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
HELD = np.dtype(
    [("time", "i8"), ("rank", "i8"), ("price", "f8"), ("move", "f8"), ("has_evidence", "i8")]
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
        ("started", "?"),  # A tick has been kept.
        ("held", "i8"),  # Ticks that wait for later ones to decide them.
        ("moves", "f8"),
        ("move_variance", "f8"),
        ("sample_time", "i8"),
        ("sample_level", "f8"),
        ("sampled_squares", "f8"),
        ("sampled_days", "f8"),
    ],
    align=True,
)

OPENING = 12  # A stream's first ticks have no past, and are held to be judged by each other.
LONGEST_WILD_RUN = 2
SUSPECT_DEVIATIONS = 7.0
_LARGE_JUMP = 0.5  # Suspect even before the usual move is known.
_ALWAYS_SUSPECT_JUMP = 3.0
REVERTED = 0.25  # A print was wild if a later tick leaves less than this share of its jump.
SMALLEST_WILD_CLOSE = 0.03  # A pegged currency does move many deviations and back.
SPLIT_DEVIATIONS = 4.0
_SMALLEST_SPLIT_JUMP = math.log(1.7)  # 2:1 on a day when the stock also rose 15%.
SMALLEST_ADJUSTMENT = 0.15  # Below this, adjusted and traded returns differ by a dividend.

_LARGEST_LOG = 700.0  # Its exponential is still a float.
_LARGEST_ARITHMETIC_PRICE = 1e100  # Sums of squared moves are still floats.
_UNDECIDED = -1
_PULL_MEMORY = 0.7
_REMEMBERED_MOVES = 25.0
_LOG_UNIT_CHANGE = math.log(100)
_VARIATION_PERIOD = 5 * SECOND
_SATURDAY = 2  # Day 0 was a Thursday.

Record = Any


@exact_kernel
def screen(
    states: NDArray[np.void],
    held: NDArray[np.void],
    skipped: NDArray[np.int64],
    arithmetic: bool,
    out: NDArray[np.void],
    times: NDArray[np.int64],
    ranks: NDArray[np.int64],
    prices: NDArray[np.float64],
    log_returns: NDArray[np.float64],
    splits: NDArray[np.float64],
) -> int:
    """Write the ticks that these decide to ``out``, with room for the held ones, and count them."""
    s: Record = states[0]
    written = 0
    for i in range(times.size):
        time, rank, price = times[i], ranks[i], prices[i]
        if time < s.seen_time or (time == s.seen_time and rank <= s.seen_rank):
            skipped[DUPLICATE if time == s.seen_time else LATE] += 1
            continue
        s.seen_time, s.seen_rank = time, rank
        if not (abs(price) < _LARGEST_ARITHMETIC_PRICE if arithmetic else 0 < price < math.inf):
            skipped[BAD_PRICE] += 1
            if price < 0 and not arithmetic:
                written += _write(s, out[written], time, rank, price, 1.0, NEGATIVE_PRICE)
            continue
        before = held[s.held - 1].price if s.held else s.price
        repeated = price == before and time == (held[s.held - 1].time if s.held else s.time)
        if repeated and s.started and (s.held or s.long_gaps > 1):
            skipped[DUPLICATE] += 1
            continue
        s.usable += 1
        move = (
            price - before if arithmetic else _log_move(price / before, log_returns[i], splits[i])
        )
        if s.started and not s.held and not _is_suspect(s, time, move, arithmetic):
            written += _keep(s, out[written], time, rank, price, move, ORDINARY, arithmetic)
            continue
        tick: Record = held[s.held]
        tick.time, tick.rank, tick.price, tick.move = time, rank, price, move
        tick.has_evidence = math.isfinite(log_returns[i]) or math.isfinite(splits[i])
        s.held += 1
        if s.started or s.held == OPENING:
            written += decide(states, held, arithmetic, out[written:], False)
    return written


@exact_kernel
def decide(
    states: NDArray[np.void],
    held: NDArray[np.void],
    arithmetic: bool,
    out: NDArray[np.void],
    at_end: bool,
) -> int:
    """Write the held ticks that can be decided. At the end, one that nothing refutes is real."""
    s: Record = states[0]
    row, wild = 0, 0 if s.started else _count_wild_at_start(s, held, arithmetic)
    while row < s.held:
        tick: Record = held[row]
        move, verdict = tick.move, ORDINARY
        if not s.started and not wild:
            s.started, s.time, s.sample_time, s.price = True, tick.time, tick.time, tick.price
            move = 0.0
        elif not wild and _is_suspect(s, tick.time, move, arithmetic):
            wild = _count_wild(s, held, row, arithmetic)
            if wild == _UNDECIDED and not at_end:
                break
            wild = max(wild, 0)
            if wild:
                s.move_variance *= 1.2  # Or a spread that has widened would be filtered for ever.
            elif not arithmetic:
                move, verdict = _explain(s, tick)
        if wild:
            _write(s, out[row], tick.time, tick.rank, tick.price, 1.0, WILD_PRINT)
            left = move + held[row + 1].move
            held[row + 1].move = 0.0 if abs(left) < 1e-12 * abs(move) else left
            wild -= 1
        else:
            _keep(s, out[row], tick.time, tick.rank, tick.price, move, verdict, arithmetic)
        row += 1
    s.held -= row
    for place in range(s.held):
        held[place] = held[row + place]
    return row


@exact_kernel
def _count_wild(s: Record, held: NDArray[np.void], row: int, arithmetic: bool) -> int:
    """How many ticks, from a suspect one on, are undone at a stroke by the tick after them."""
    left = held[row].move
    jump = abs(left)
    allowed = REVERTED * jump
    if arithmetic:  # Such markets do spike for a day, but seldom to come back just where they were.
        allowed = min(allowed, max(0.1 * jump, 3 * math.sqrt(s.move_variance)))
    for count in range(1, LONGEST_WILD_RUN + 1):
        if row + count == s.held:
            return _UNDECIDED
        move = held[row + count].move
        left += move
        if abs(left) < allowed and abs(move) > jump - allowed:
            return count
    return 0


@exact_kernel
def _count_wild_at_start(s: Record, held: NDArray[np.void], arithmetic: bool) -> int:
    """Size the opening's moves. Its first ticks are wild if all the rest have jumped from them."""
    moves = squares = largest = second = 0.0
    for row in range(1, s.held):
        square = held[row].move ** 2
        moves, squares = moves + (square > 0), squares + min(square, second)
        largest, second = max(largest, square), max(second, min(largest, square))
    if moves > 3:  # Leaving out the two largest, which a wild print makes, about halves the rest.
        s.moves, s.move_variance = moves, 2 * squares / (moves - 2)
    s.time = held[0].time
    s.long_gaps = 2 if held[1].time - s.time >= LONG_GAP else 0
    for row in range(1, min(LONGEST_WILD_RUN, (s.held - 1) // 3) + 1):
        if _is_suspect(s, held[row].time, held[row].move, arithmetic):
            return 0 if _count_wild(s, held, row, arithmetic) else row
    return 0


@exact_kernel
def _explain(s: Record, tick: Record) -> tuple[float, int]:
    """Take a lasting jump as a change of unit, as a split, or as the real move that it was."""
    move, jump, gap = tick.move, abs(tick.move), tick.time - s.time
    tolerance = SPLIT_DEVIATIONS * _deviation(s, DAY) if s.moves >= 5 else 0.1
    whole = math.log(np.rint(math.exp(jump)))
    overnight = 4 * HOUR <= gap <= 5 * DAY and not (tick.has_evidence or s.never_shuts)
    if abs(jump - _LOG_UNIT_CHANGE) < max(tolerance, 0.1):
        return move - math.copysign(_LOG_UNIT_CHANGE, move), UNIT_CHANGE
    if overnight and jump > _SMALLEST_SPLIT_JUMP and abs(jump - whole) < tolerance:
        return move - math.copysign(whole, move), PRESUMED_SPLIT
    return move, ORDINARY


@exact_kernel
def _log_move(growth: float, log_return: float, split: float) -> float:
    move = _bounded(log_return if math.isfinite(log_return) else math.log(growth))
    # Vendors also list splits that they have already applied, so look for the jump.
    if split > 0 and abs(move + math.log(split)) < abs(move):
        return move + math.log(split)
    return move


@exact_kernel
def _bounded(log: float) -> float:
    """Two absurd prices must not leave a symbol's level infinite for good."""
    return min(max(log, -_LARGEST_LOG), _LARGEST_LOG)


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
        if jump > _LARGE_JUMP:
            return bool(s.moves <= 3 or jump > min(limit, _ALWAYS_SUSPECT_JUMP))
        if jump < SMALLEST_WILD_CLOSE and s.long_gaps > 1:
            return False
    # A deviation that rests on few moves gets a wider limit.
    return bool(s.moves >= 3 and jump > limit * (1 + 8 / s.moves))


@exact_kernel
def _keep(
    s: Record,
    row: Record,
    time: int,
    rank: int,
    price: float,
    move: float,
    verdict: int,
    arithmetic: bool,
) -> int:
    adjustment = 0.0 if arithmetic else _bounded(move - _bounded(math.log(price / s.price)))
    ratio = 1.0
    if abs(adjustment) > SMALLEST_ADJUSTMENT:
        ratio, verdict = math.exp(adjustment), verdict if verdict else KNOWN_SPLIT
    elif abs(adjustment) > 1e-12:
        s.lead += adjustment
    if time > s.time:
        s.long_gaps = s.long_gaps + 1 if time - s.time >= LONG_GAP else 0
        s.never_shuts |= s.long_gaps == 0 and (time - 6 * HOUR) // DAY % 7 == _SATURDAY
    s.time, s.rank, s.price = time, rank, price
    s.level += move
    s.pull = _PULL_MEMORY * (s.pull - move) if s.long_gaps == 0 else 0.0
    if time // _VARIATION_PERIOD != s.varied_time // _VARIATION_PERIOD:
        s.variation += (s.level - s.varied_level) ** 2
        s.varied_time, s.varied_level = time, s.level
    if move != 0:  # So that a run of unchanged prices does not make one tick's move suspect.
        s.moves += 1
        s.move_variance += (move * move - s.move_variance) / min(s.moves, _REMEMBERED_MOVES)
    if time - s.sample_time >= 15 * MINUTE:  # Sparse enough to miss the bid-ask bounce.
        days = (time - s.sample_time) / DAY
        kept = max(0.96, 1 - days / 30)  # Remembers a month, and no fewer than 25 samples.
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
