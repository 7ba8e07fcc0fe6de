"""The dissertation's schedule of trials, as a kernel: from Python, calls would be most of it."""

from tickwise_learner.chance import Chance
from tickwise_learner.evolution import Population, challenge
from tickwise_learner.fitness import Window
from tickwise_learner.search import Scratch, Search
from tickwise_streamer.jit import inner_kernel


@inner_kernel
def evolve(
    population: Population,
    samples: Window,
    points: int,
    search: Search,
    scratch: Scratch,
    chance: Chance,
) -> None:
    """An iteration takes the next ``points`` of ``samples``, and gives each member one trial."""
    trials = min(search.trials, 1)  # For a literal, numba would compile the search over again.
    for start in range(samples.start, samples.end, points):
        window = Window(samples.table, start, start + points)
        for member in range(len(population.networks)):
            challenge(population, member, trials, window, search, scratch, chance)
