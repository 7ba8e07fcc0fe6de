"""The search for a surface's formula: islands evolve on samples, and all quotes judge the best."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import structs

from tickwise_learner.chance import seeded
from tickwise_pricer.arrays import Doubles
from tickwise_pricer.settings import from_keywords
from tickwise_pricer.smile import breeding, structure
from tickwise_pricer.smile.arbitrage import Region
from tickwise_pricer.smile.evolution import Habitat, Population, admit, evolve
from tickwise_pricer.smile.front import Front
from tickwise_pricer.smile.interpreter import LANES
from tickwise_pricer.smile.jury import Jury
from tickwise_pricer.smile.primitives import Library, uses
from tickwise_pricer.smile.settings import SearchSettings
from tickwise_pricer.smile.structure import Example
from tickwise_pricer.smile.surface import Surface
from tickwise_streamer.errors import InputError

DEFAULT_SECONDS = 20.0
_ISLANDS, _ROUND, _SAMPLE = 3, 1000, 2 * LANES
_PATIENCE = 15
"""Rounds without progress, after which an island that is not leading starts afresh."""
_RTS = ["shift", "linear", "decay", "square", "x", "arctan", "x"]
_SVI = ["tilt", "sqrt", "add", "shift", "scale", "hyperbola", "add", "moneyness", "x"]


def search(
    surface: Surface,
    settings: SearchSettings | None = None,
    *,
    primitives: Sequence[str] = (),
    examples: Sequence[Example] = (),
    cover: Doubles | None = None,
    report: Callable[[float, float], None] = lambda done, rmse: None,
) -> Front:
    """Search within the budget. ``report`` hears the share of it spent, and the error so far.

    ``cover`` is a row of ``t`` and a row of ``k`` to keep free of arbitrage besides the quotes.
    """
    settings = settings or SearchSettings()
    seconds = settings.seconds or (math.inf if settings.fits else DEFAULT_SECONDS)
    state = Search(surface, settings, Library(primitives), examples, cover)
    state.advance()  # Off the clock, as it may have to compile.
    started = time.thread_time()
    while True:
        # The last check of the front comes out of the budget too.
        spent = (time.thread_time() - started) / max(0.9 * seconds, seconds - 0.6)
        done = max(spent, state.fits / (settings.fits or math.inf))
        report(min(done, 1), state.rmse)
        if done >= 1:
            return state.front()
        state.advance()


class Search:
    """Advances by rounds, whose course depends on the seed and never on the clock."""

    def __init__(
        self,
        surface: Surface,
        settings: SearchSettings,
        library: Library,
        examples: Sequence[Example] = (),
        cover: Doubles | None = None,
    ) -> None:
        self._settings = from_keywords(SearchSettings, structs.asdict(settings))
        self.fits, self._round = 0, 0
        self._surface, self._library = surface[np.lexsort((surface.k, surface.t))], library
        self._most = max(1, min(settings.max_parameters, len(surface) // 2))
        self._random, self._chance = np.random.default_rng(settings.seed), seeded([settings.seed])
        self._region = Region.of(surface, cover)
        self._examples, links = examples, structure.plain_links(library)
        if examples:
            if not all(structure.is_tree(library, example.structure) for example in examples):
                raise InputError("An example is not a tree of known primitives. Add those it uses.")
            self._shares = np.full(len(examples), 1 / len(examples))
            if settings.forecast_structure:
                self._shares = structure.relevance(examples, surface)
            links = structure.learn_links(library, examples, self._shares)
        if np.ptp(surface.t) == 0:  # Time would be a parameter in disguise.
            links[:, :, [uses(each.body, "t") > 0 for each in library.primitives]] = 0
        self._habitat = Habitat.of(
            self._surface, self._region, library.grammar, links, settings.max_size
        )
        self._islands = [Population.empty(self._most, settings.max_size) for _ in range(_ISLANDS)]
        self._records, self._stalls = np.full(_ISLANDS, math.inf), np.zeros(_ISLANDS)
        self._flat = library.tree(["constant"], [float(surface.vol.mean())])
        self._jury = Jury(self._surface, self._region, self._habitat, self._most)
        self._jury.judge(self._flat)

    @property
    def rmse(self) -> float:
        return math.sqrt(self._jury.best().error)

    def advance(self, fits: int = _ROUND) -> None:
        """Evolve one island on a new sample: in turn the leading one, and the next of all."""
        leader, turn = int(np.argmin(self._records)), self._round
        place = turn // 2 % _ISLANDS if turn % 2 else leader
        island, self._round = self._islands[place], turn + 1
        if place != leader and self._stalls[place] >= _PATIENCE:
            island.scores[:], self._records[place] = math.inf, math.inf
        habitat = self._habitat._replace(quotes=self._sample())
        living = np.isfinite(island.scores)
        trees = island.trees[living] if living.any() else self._founders()
        watches = island.watches[living] if living.any() else [0] * len(trees)
        island.scores[:] = math.inf
        for tree, watch in zip([self._flat.copy(), *trees], [0, *watches], strict=True):
            habitat.watch[:] = watch
            admit(tree, island, habitat)
        others = [each for each in self._islands if np.isfinite(each.scores).any()]
        evolve(island, others[self._random.integers(len(others))], habitat, fits, self._chance)
        self.fits += len(trees) + 1 + fits
        record = self._harvest(island)
        self._stalls[place] = 0 if record < self._records[place] - 0.02 else self._stalls[place] + 1
        self._records[place] = min(record, self._records[place])

    def front(self) -> Front:
        shape = structure.features(self._surface).tolist()
        found = self._jury.verdict(self._library)
        return Front(
            format=1,
            found=found,
            region=self._region,
            features=shape,
            seed=self._settings.seed,
            fits=self.fits,
        )

    def _founders(self) -> list[Doubles]:
        """The RTS formula, a cousin of SVI, and trees from the link probabilities."""
        library, level, links = self._library, self._surface.level, self._habitat.links
        trees = [library.tree(_RTS, [-0.1, -level, 2 * level, -1, 1])]
        if np.ptp(self._surface.t) > 0 and self._random.random() < 0.5:
            weights = [0, level**2 / 2, -level / 4, level / 2, level, 0, 0.5]
            trees.append(library.tree(_SVI, weights))
        if self._examples:
            # A draw without replacement, by shares that may be zero.
            waits = self._random.exponential(size=len(self._examples))
            for pick in np.argsort(-self._shares / waits)[:3]:
                trees.append(library.tree(*self._examples[pick][1:]))
            likeliest = library.tree(structure.decode(library, links, 12))
            trees.append(np.nan_to_num(likeliest, nan=1))
        draft = self._habitat.drafts[0]
        for _ in range(20):
            end = breeding.grow(draft, 0, 16, library.grammar, links, self._chance)
            trees.append(draft[:end].copy())
        return [tree for tree in trees if len(tree) <= self._settings.max_size]

    def _sample(self) -> Doubles:
        """Quotes spread over the surface, and thicker where it is hard to fit, with due weights."""
        if len(self._surface) <= 1.5 * _SAMPLE:
            return self._habitat.quotes
        squares = self._jury.residuals() ** 2
        odds = np.sqrt(squares + squares.mean() + self._habitat.floor)
        marks = (np.arange(_SAMPLE) + self._random.random(_SAMPLE)) / _SAMPLE
        rows = np.searchsorted(np.cumsum(odds)[:-1], marks * odds.sum())
        return self._surface[rows].packed(1 / odds[rows])

    def _harvest(self, island: Population) -> float:
        """Send the best of each number of parameters to the jury, and return their best score."""
        scores, record = island.scores[: self._most + 1], math.inf
        for count in range(self._most, 0, -1):
            cell = count, int(np.argmin(scores[count]))
            if math.isfinite(scores[cell]):
                is_top = scores[cell] == scores.min()
                bar = math.inf if is_top else self._jury.best(count).score
                score = self._jury.judge(island.trees[cell], bar)
                if is_top and math.isinf(score):  # Its fault lay between the coarse probes.
                    scores[cell] = math.inf
                record = min(record, score)
        return record
