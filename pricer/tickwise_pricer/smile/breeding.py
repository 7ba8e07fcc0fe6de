"""Random changes to trees of primitives. A tree here is the first rows of a longer array.

``links[parent, slot, child]`` is the chance of each primitive as that argument of that parent. The
last parent is the root.
"""

import math

from tickwise_learner.chance import Chance, below, noise, uniform
from tickwise_pricer.arrays import Doubles, Integers
from tickwise_pricer.smile.primitives import ARITY, COUNT, END, FIRST, SIZE, USES, Grammar
from tickwise_pricer.smile.tape import ADD, FIRST_ARGUMENT, FIRST_ROW, WEIGHT
from tickwise_streamer.jit import inner_kernel

INSERT, REMOVE, MUTATE, EXCHANGE, REGROW = range(5)


@inner_kernel
def end_of(tree: Doubles, at: int, facts: Integers) -> int:
    """The row after the subtree that starts ``at``."""
    missing = 1
    while missing:
        missing += facts[int(tree[at, 0]), ARITY] - 1
        at += 1
    return at


@inner_kernel
def copy_rows(source: Doubles, start: int, stop: int, target: Doubles, at: int) -> int:
    for row in range(start, stop):
        for column in range(source.shape[1]):
            target[at + row - start, column] = source[row, column]
    return at + stop - start


@inner_kernel
def measure(tree: Doubles, facts: Integers, stack: Integers) -> tuple[int, int]:
    """The number of parameters, and the size of the formula written out."""
    count = depth = 0
    for node in range(end_of(tree, 0, facts) - 1, -1, -1):
        fact = facts[int(tree[node, 0])]
        size = fact[SIZE]
        for slot in range(fact[ARITY]):
            depth -= 1
            size += fact[USES + slot] * stack[depth]
        stack[depth] = min(size, 1 << 20)
        depth += 1
        count += fact[COUNT]
    return count, stack[0]


@inner_kernel
def expand(
    tree: Doubles, grammar: Grammar, code: Integers, numbers: Doubles, stack: Integers
) -> int:
    """Join the nodes' tapes into one, and return its length."""
    length, depth = FIRST_ROW, 0
    for node in range(end_of(tree, 0, grammar.facts) - 1, -1, -1):
        fact, offset = grammar.facts[int(tree[node, 0])], length - FIRST_ROW
        for row in range(fact[FIRST] + FIRST_ROW, fact[END]):
            code[length, 0], code[length, 3] = grammar.code[row, 0], grammar.code[row, 3]
            for side in range(1, 3):
                operand = grammar.code[row, side]
                if operand >= FIRST_ROW:
                    operand += offset
                elif operand >= FIRST_ARGUMENT:
                    operand = stack[depth - 1 - operand + FIRST_ARGUMENT]
                code[length, side] = operand
                code[length, 3] |= code[operand, 3]
            numbers[length] = grammar.numbers[row]
            length += 1
        for place in range(fact[COUNT]):
            numbers[FIRST_ROW + offset + place] = tree[node, 1 + place]
        depth += 1 - fact[ARITY]
        stack[depth - 1] = length - 1
        if node and fact[SIZE] == 1 and fact[ARITY] == 0 and code[length - 1, 0] == ADD:
            # A bare variable has its row already.
            stack[depth - 1], length = code[length - 1, 1], FIRST_ROW + offset
    return length


@inner_kernel
def keep_weights(tree: Doubles, facts: Integers, code: Integers, numbers: Doubles) -> None:
    """Copy a fitted tape's weights back into its tree."""
    row = FIRST_ROW
    for node in range(end_of(tree, 0, facts) - 1, -1, -1):
        for place in range(facts[int(tree[node, 0]), COUNT]):
            while code[row, 0] != WEIGHT:
                row += 1
            tree[node, 1 + place] = numbers[row]
            row += 1


@inner_kernel
def _draw(odds: Doubles, facts: Integers, least: int, most: int, chance: Chance) -> int:
    """A primitive whose arity is from ``least`` to ``most``."""
    total = 0.0
    for kind in range(len(odds)):
        total += odds[kind] if least <= facts[kind, ARITY] <= most else 0.0
    total *= uniform(chance)
    for kind in range(len(odds)):
        total -= odds[kind] if least <= facts[kind, ARITY] <= most else 0.0
        if total < 0:
            return kind
    return 0


@inner_kernel
def start_node(tree: Doubles, at: int, kind: int, starts: Doubles, chance: Chance) -> None:
    tree[at, 0] = kind
    for place in range(starts.shape[1]):
        start = starts[kind, place]
        if math.isnan(start):
            start = math.copysign(math.exp(1.6 * noise(chance)), noise(chance))
        tree[at, 1 + place] = start


@inner_kernel
def _link_above(tree: Doubles, at: int, facts: Integers) -> tuple[int, int]:
    """The parent's primitive, and which of its arguments the node ``at`` is."""
    siblings = 0
    for node in range(at - 1, -1, -1):
        kind = int(tree[node, 0])
        if facts[kind, ARITY] > siblings:
            return kind, siblings
        siblings += 1 - facts[kind, ARITY]
    return len(facts), 0


@inner_kernel
def grow(
    tree: Doubles, at: int, nodes: int, grammar: Grammar, links: Doubles, chance: Chance
) -> int:
    """Draw a subtree of at most so many ``nodes`` from ``at`` on, and return its end."""
    missing, stop = 1, at + nodes
    while missing:
        odds = links[_link_above(tree, at, grammar.facts)]
        kind = _draw(odds, grammar.facts, 0, stop - at - missing, chance)
        start_node(tree, at, kind, grammar.starts, chance)
        missing += grammar.facts[kind, ARITY] - 1
        at += 1
    return at


@inner_kernel
def _graft(donor: Doubles, tree: Doubles, at: int, facts: Integers, chance: Chance) -> int:
    start = below(chance, end_of(donor, 0, facts))
    return copy_rows(donor, start, end_of(donor, start, facts), tree, at)


@inner_kernel
def change(
    move: int,
    tree: Doubles,
    donor: Doubles,
    child: Doubles,
    grammar: Grammar,
    links: Doubles,
    chance: Chance,
) -> None:
    """Write to ``child`` the ``tree`` after a ``move`` at a random node."""
    facts = grammar.facts
    length = end_of(tree, 0, facts)
    at = below(chance, length)
    for _ in range(8):
        if move == REMOVE and not facts[int(tree[at, 0]), ARITY]:
            at = below(chance, length)
    rest, arity = end_of(tree, at, facts), facts[int(tree[at, 0]), ARITY]
    odds, end = links[_link_above(tree, at, facts)], copy_rows(tree, 0, at, child, 0)
    if move == INSERT:
        kind = _draw(odds, facts, 1, 2, chance)
        start_node(child, at, kind, grammar.starts, chance)
        end = copy_rows(tree, at, rest, child, at + 1)
        if facts[kind, ARITY] == 2 and uniform(chance) < 0.15:
            end = _graft(donor, child, end, facts, chance)
        elif facts[kind, ARITY] == 2:
            end = grow(child, end, 1 + below(chance, 5), grammar, links, chance)
    elif move == REMOVE and arity:
        start = end_of(tree, at + 1, facts) if arity == 2 and uniform(chance) < 0.25 else at + 1
        end = copy_rows(tree, start, end_of(tree, start, facts), child, at)
    elif move == MUTATE:
        start_node(child, at, _draw(odds, facts, arity, arity, chance), grammar.starts, chance)
        end, rest = at + 1, at + 1
    elif move == EXCHANGE:
        end = _graft(donor, child, at, facts, chance)
    else:
        end = grow(child, at, 1 + below(chance, 4), grammar, links, chance)
    copy_rows(tree, rest, length, child, end)
