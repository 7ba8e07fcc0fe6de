import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from tickwise_learner import vector_math
from tickwise_learner.chance import seeded
from tickwise_learner.evolution import Population, Variation, challenge, propose
from tickwise_learner.fitness import Window, loss
from tickwise_learner.mixture import Mixture
from tickwise_learner.network import (
    BLOCK,
    NODE_TYPES,
    TYPE,
    Shape,
    blank_networks,
    forward,
    incoming,
    layer_width,
    workspace,
)
from tickwise_learner.objective_names import BUILT_IN
from tickwise_learner.objectives import BINS
from tickwise_learner.projection import align_nodes, match_nodes, project
from tickwise_learner.search import scratch_for, search_for
from tickwise_learner.settings import LearnerSettings, changed
from tickwise_learner.topology import can_remove, grow, parameter_count, remove, weight_columns

SHAPE = Shape(inputs=3, components=3, layers=3, width=8)
ALL_TYPES = np.array(list(NODE_TYPES.values()))
PROJECTIONS = ["additive", "subtractive", "random-additive", "random-subtractive"]
INPUTS = np.random.default_rng(0).uniform(-1, 1, (SHAPE.inputs, 100)).astype(np.float32)
seeds = st.integers(0, 2**32)


def randomised(network, seed, shape=SHAPE):
    generator = np.random.default_rng(seed)
    for row in range(len(network)):
        first, end = weight_columns(network, shape, row)
        network[row, first:end] = generator.standard_normal(end - first)
    return network


def random_network(seed, nodes, shape=SHAPE, types=ALL_TYPES):
    network, chance = blank_networks(shape), seeded([seed])
    for _ in range(nodes):
        grow(network, shape, types, chance)
    return randomised(network, seed, shape)


def mixtures(network, inputs=INPUTS, shape=SHAPE):
    work, n = workspace(shape), inputs.shape[1]
    work.signals[: shape.inputs, :n] = inputs
    forward(network, shape, work, n)
    return work.mixture[:, :, :n].T.astype(np.float64)


def searching(observations=100, shape=SHAPE, **settings):
    scratch = scratch_for(shape, *blank_networks(shape).shape, observations)
    return search_for(changed(LearnerSettings(), settings), shape), scratch


def population_of(networks):
    particles = np.stack([networks, np.zeros_like(networks)], axis=1)
    return Population(networks, np.zeros(len(networks)), particles)


@pytest.mark.parametrize(
    ("ours", "exact", "points"),
    [
        (vector_math.exp, np.exp, np.linspace(-20, 20, 301)),
        (vector_math.log, np.log, np.geomspace(1e-20, 1e20, 301)),
        (vector_math.normal_cdf, special.ndtr, np.linspace(-8, 8, 301)),
    ],
)
def test_vector_math_agrees_with_the_libraries(ours, exact, points):
    points = points.astype(np.float32)
    assert [ours(x) for x in points] == pytest.approx(exact(points.astype(float)), 5e-6, 4e-7)


@pytest.mark.parametrize(
    ("name", "activation"),
    [
        ("softsign", lambda x: 1.5 * x / (1 + abs(1.5 * x))),
        ("tanh", lambda x: np.tanh(1.5 * x)),
        ("sigmoid", lambda x: 2 * special.expit(1.5 * x) - 1),
        ("rbf", lambda x: np.exp(-((x - 0.3) ** 2))),
    ],
)
def test_each_node_type_has_its_curve(name, activation):
    shape, x = Shape(1, 1, 1, 1), np.linspace(-2, 2, 50, dtype=np.float32)
    network, work = blank_networks(shape), workspace(shape)
    network[1, TYPE], network[1, incoming(shape)] = NODE_TYPES[name], 1
    work.signals[0, :50] = x
    forward(network, shape, work, 50)
    assert work.signals[-1, :50] == pytest.approx(activation(x), abs=1e-5)


@given(seeds, st.integers(0, 8))
def test_a_density_integrates_to_one_and_to_its_cdf(seed, nodes):
    table = mixtures(random_network(seed, nodes))[0]
    assert table[:, 0].sum() == pytest.approx(1, abs=1e-6)
    mixture, x = Mixture(table.copy()), np.sinh(np.linspace(-5.5, 5.5, 20_001))
    area = integrate.cumulative_trapezoid(mixture.density(x), x, initial=0)
    assert area[-1] == pytest.approx(1, abs=1e-4)
    assert np.abs(area - mixture.cdf(x)).max() < 1e-4


def test_quantiles_moments_and_samples_agree():
    mixture = Mixture(np.array([[0.8, 0.1, 1.0], [0.2, -0.9, 2.0]]))
    levels, sample = np.array([1e-4, 0.3, 0.99]), mixture.sample(400_000, seed=1)
    assert mixture.cdf(mixture.quantile(levels)) == pytest.approx(levels)
    measured = sample.mean(), sample.var(), stats.skew(sample), stats.kurtosis(sample)
    assert mixture.moments() == pytest.approx(measured, abs=0.04)
    assert mixture.log_density(-400) == pytest.approx(
        np.log(0.2) + stats.norm(-0.9, 2).logpdf(-400)
    )


@given(seeds, st.integers(0, 12))
def test_growth_keeps_the_output(seed, nodes):
    network = random_network(seed, nodes)
    before, size = mixtures(network), parameter_count(network, SHAPE)
    grow(network, SHAPE, ALL_TYPES, seeded([seed + 1]))
    assert parameter_count(network, SHAPE) > size
    assert mixtures(network) == pytest.approx(before, abs=1e-5)


@given(seeds, st.integers(1, 12))
def test_pruning_a_node_equals_cutting_what_reads_it(seed, nodes):
    network = random_network(seed, nodes)
    rows = [row for row in range(1, len(network)) if can_remove(network, SHAPE, row)]
    row, cut = rows[seed % len(rows)], network.copy()
    layer, node = divmod(row - 1, SHAPE.width)
    cut[row, 2 : incoming(SHAPE)] = 0
    cut[1 + (layer + 1) * SHAPE.width :][: SHAPE.width, incoming(SHAPE) + node] = 0
    remove(network, SHAPE, row)
    assert mixtures(network) == pytest.approx(mixtures(cut), abs=1e-4)
    assert np.count_nonzero(network[:, 1:]) == parameter_count(network, SHAPE)


@given(seeds, st.integers(0, 6), st.booleans(), st.booleans())
def test_an_additive_projection_keeps_the_output(seed, nodes, at_random, align):
    donor = random_network(seed, nodes)
    target, chance = donor.copy(), seeded([seed])
    for _ in range(4):
        grow(target, SHAPE, ALL_TYPES, chance)
    randomised(target, seed + 1)
    _, scratch = searching()
    meets, signs, projected = scratch.meets, np.ones_like(scratch.signs), scratch.trial
    pair = np.array([target, donor])
    match_nodes(pair, np.arange(2), SHAPE, True, at_random, chance, meets, scratch.places)
    if align:
        align_nodes(target, donor, SHAPE, meets[1], signs)
    project(target, donor, SHAPE, meets[1], signs, projected)
    assert parameter_count(projected, SHAPE) == parameter_count(target, SHAPE)
    assert mixtures(projected) == pytest.approx(mixtures(donor), abs=1e-4)


def test_alignment_undoes_a_shuffle_and_a_flip():
    shape = SHAPE._replace(layers=1)
    target = random_network(1, 4, shape, np.array([NODE_TYPES["tanh"]]))
    donor = target.copy()
    donor[1:5] = target[[3, 1, 4, 2]]
    donor[2, 1:] *= -1
    meets, signs, projected = np.arange(len(target)), np.ones(len(target), "f4"), target * 0
    align_nodes(target, donor, shape, meets, signs)
    project(target, donor, shape, meets, signs, projected)
    assert np.array_equal(projected, target)


@given(seeds, st.sampled_from(PROJECTIONS), st.floats(0, 1), st.floats(0.1, 1))
def test_on_equal_sizes_every_projection_is_plain_de_rand_1_bin(seed, projection, crossover, step):
    networks = np.array([randomised(random_network(seed, 6), seed + i) for i in range(6)])
    search, scratch = searching(projection=projection, align=False)
    variation = Variation(crossover, step, jitter=0.0)
    propose(population_of(networks), 2, variation, search, scratch, seeded([seed]))
    target, a, b, c = networks[scratch.parents]
    assert len(set(scratch.parents)) == 4
    crossed, size = scratch.trial != target, parameter_count(target, SHAPE)
    assert scratch.trial[crossed] == pytest.approx((a + step * (b - c))[crossed], abs=1e-5)
    assert max(1, crossover * size - 30) <= crossed.sum() <= crossover * size + 30


@pytest.mark.parametrize(
    ("projection", "moves"), list(zip(PROJECTIONS, [False, False, True, True], strict=True))
)
def test_only_random_projections_train_the_largest_networks_last_node(projection, moves):
    shape = SHAPE._replace(layers=1)
    networks = np.array([random_network(i, 3 if i == 0 else 2, shape) for i in range(4)])
    search, scratch = searching(shape=shape, projection=projection, align=False)
    chance, learned = seeded([1]), False
    for _ in range(20):
        propose(population_of(networks), 0, Variation(1.0, 0.5, 0.0), search, scratch, chance)
        last = scratch.trial[3, 1:]
        learned |= last.any() and not np.array_equal(last, networks[0, 3, 1:])
    assert learned == moves


def scored_window(count=3 * BLOCK + 37):
    generator = np.random.default_rng(2)
    table = generator.uniform(-1, 1, (1 + SHAPE.inputs, count + 9)).astype(np.float32)
    table[0] = generator.standard_t(8, count + 9)
    network, used = random_network(3, 5), table[:, 5:-4]
    parts = [mixtures(network, part) for part in np.array_split(used[1:], 4, axis=1)]
    shares, means, deviations = np.concatenate(parts).T
    log_density = np.log(np.sum(shares * stats.norm.pdf(used[0], means, deviations), axis=0))
    pits = np.sum(shares * stats.norm.cdf(used[0], means, deviations), axis=0)
    errors = used[0] - (shares * means).sum(0)
    return network, Window(table, 5, count + 5), log_density, pits, errors


@pytest.mark.parametrize("objective", [*BUILT_IN, "2*likelihood + 0.5*prior"])
def test_objectives_agree_with_scipy(objective):
    network, window, log_density, pits, errors = scored_window()
    n, k, fit = len(pits), parameter_count(network, SHAPE), -log_density.sum()
    counts, prior = np.histogram(pits, 16, (0, 1))[0], np.sum(network[:, 1:] ** 2) / 2
    shares, flat = counts / n, np.full(16, 1 / 16)
    binned = (np.floor(pits * BINS) + 0.5) / BINS
    edges = np.abs(stats.ecdf(pits).cdf.evaluate(np.arange(BINS) / BINS) - np.arange(BINS) / BINS)
    assert edges.max() == pytest.approx(stats.kstest(pits, "uniform").statistic, abs=1 / BINS)
    known = {"loc": 0, "scale": 1}
    expected = {
        "likelihood": fit,
        "prior": prior,
        "ks": n * edges.max() ** 2,
        "anderson_darling": stats.goodness_of_fit(
            stats.uniform, binned, known_params=known, statistic="ad", n_mc_samples=1
        ).statistic,
        "lp": np.sum(np.abs(errors) ** 1.5),
        "aic": 2 * k + 2 * fit,
        "aicc": 2 * k + 2 * fit + 2 * k * (k + 1) / (n - k - 1),
        "bic": k * np.log(n) + 2 * fit,
        "kullback_leibler": n * stats.entropy(shares, flat),
        "total_variation": n * np.abs(shares - flat).sum(),
        "chi_squared": stats.chisquare(counts).statistic,
        "hellinger": n * np.sum((shares**0.5 - flat**0.5) ** 2),
    }.get(objective, 2 * fit + prior / 2)
    search, scratch = searching(n, objective=objective, error_power=1.5, feedback=False)
    assert loss(network, window, search, scratch, np.inf) == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize("optimiser", ["differential", "genetic", "swarm"])
@pytest.mark.parametrize("projection", PROJECTIONS)
def test_a_population_learns_any_table_and_keeps_its_sizes(optimiser, projection):
    shape = Shape(3, 1, 2, 4)
    table = np.vstack([0.5 * INPUTS[0] - 0.3 * INPUTS[1], INPUTS])
    types = np.array([NODE_TYPES["tanh"]])
    population = population_of(
        np.array([random_network(i, 2 + i % 3, shape, types) for i in range(12)])
    )
    widths = [layer_width(network, shape, 0) for network in population.networks]
    search, scratch = searching(
        shape=shape, optimiser=optimiser, projection=projection, objective="lp"
    )
    chance = seeded([1])
    for turn in range(6000):
        challenge(population, turn % 12, 1, Window(table, 0, 100), search, scratch, chance)
    assert population.losses.min() < 0.25 * table[0].var()
    assert widths == [layer_width(network, shape, 0) for network in population.networks]
