"""Judges trees on all the quotes and a dense grid, and remembers the best of each size."""

import math
from typing import NamedTuple

import numpy as np

from tickwise_pricer.arrays import Doubles
from tickwise_pricer.smile import breeding
from tickwise_pricer.smile.arbitrage import COARSE, DENSE, FINE, Region
from tickwise_pricer.smile.evolution import Habitat
from tickwise_pricer.smile.fitting import fit_tape
from tickwise_pricer.smile.formula import Formula
from tickwise_pricer.smile.front import Found
from tickwise_pricer.smile.interpreter import evaluate
from tickwise_pricer.smile.primitives import Library
from tickwise_pricer.smile.surface import Surface
from tickwise_pricer.smile.tape import Tape


class Candidate(NamedTuple):
    score: float
    """The log of the error, plus a cost for each symbol."""
    error: float
    tree: Doubles


class Jury:
    def __init__(self, surface: Surface, region: Region, habitat: Habitat, most: int) -> None:
        self._surface, self._region, self._habitat = surface, region, habitat
        self._probes = region.probes(COARSE, DENSE)
        # By number of parameters, every record so far: the last may yet fail on the fine grid.
        self._records: list[list[Candidate]] = [[] for _ in range(most + 1)]

    def best(self, most: int | None = None) -> Candidate:
        records = self._records if most is None else self._records[: most + 1]
        return min((each[-1] for each in records if each), key=lambda record: record.score)

    def residuals(self) -> Doubles:
        vols = evaluate(*self._tape(self.best().tree), self._habitat.quotes)
        return vols[: len(self._surface)] - self._surface.vol

    def judge(self, tree: Doubles, bar: float = math.inf) -> float:
        """The tree's score, or infinity if it has arbitrage or would not beat ``bar``."""
        candidate = self._polish(tree, self._probes, bar)
        records = self._records[self._measure(tree)[0]]
        if candidate.score < (records[-1].score - 1e-3 if records else math.inf):
            records.append(candidate)
        return candidate.score

    def verdict(self, library: Library) -> list[Found]:
        """The records that hold on a finer grid, and whose parameters earn their keep."""
        probes, found, bar = self._region.probes(COARSE, *FINE), [], math.inf
        rows = len(self._surface)
        for count, records in enumerate(self._records):
            cost = count * math.log(rows + 1) / max(rows - count - 1, 1)  # Schwarz's criterion.
            for record in reversed(records):
                if record.score + cost >= bar:
                    break
                score, error, tree = self._polish(record.tree, probes, math.inf)
                if score + cost < bar and self._is_smooth(formula := library.formula(tree)):
                    bar = score + cost
                    found.append(Found(formula, math.sqrt(error), library.structure(tree)))
                    break
        return found

    def _is_smooth(self, formula: Formula) -> bool:
        """Whether variance grows evenly enough for the fine grid to have seen its worst."""
        region = self._region
        t = np.geomspace(0.98 * region.years[0], region.years[-1], FINE[0][0])[:, None]
        k = np.linspace(region.lowest[-1], region.highest[-1], 33)
        growth = np.diff(np.log(formula.vol(t, k) ** 2 * t), axis=0)
        is_jagged = np.abs(np.diff(growth, 2, axis=0)) > growth[1:-1]
        return not (is_jagged & region.holds(t[1:-2], k)).any()

    def _polish(self, tree: Doubles, probes: Doubles, bar: float) -> Candidate:
        habitat, facts = self._habitat, self._habitat.grammar.facts
        tree = np.array(tree[: breeding.end_of(tree, 0, facts)])
        tape, cost = self._tape(tree), habitat.size_cost * self._measure(tree)[1]
        error = fit_tape(tape, habitat.quotes, probes, math.exp(bar - cost))
        breeding.keep_weights(tree, facts, *tape)
        return Candidate(math.log(error + habitat.floor) + cost, error, tree)

    def _measure(self, tree: Doubles) -> tuple[int, int]:
        return breeding.measure(tree, self._habitat.grammar.facts, self._habitat.stack)

    def _tape(self, tree: Doubles) -> Tape:
        code, numbers = self._habitat.code, self._habitat.numbers
        length = breeding.expand(tree, self._habitat.grammar, code, numbers, self._habitat.stack)
        return Tape(code[:length], numbers[:length])
