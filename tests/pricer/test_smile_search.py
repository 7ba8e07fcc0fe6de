import numpy as np
import pytest

from smile_checks import faults
from tickwise_pricer.smile import structure
from tickwise_pricer.smile.arbitrage import Region
from tickwise_pricer.smile.evolution import Habitat
from tickwise_pricer.smile.jury import Jury
from tickwise_pricer.smile.primitives import Library
from tickwise_pricer.smile.search import search
from tickwise_pricer.smile.settings import SearchSettings
from tickwise_pricer.smile.structure import Example
from tickwise_pricer.smile.surface import Surface
from tickwise_pricer.smile.tables import read_split
from tickwise_streamer.errors import InputError


def smile(years=(0.05, 0.25, 1), strikes=30, level=0.2, noise=0.002, skew=-0.15):
    t, place = (grid.ravel() for grid in np.meshgrid(years, np.linspace(-2, 1.5, strikes)))
    shape = 0.8 + 0.2 * np.hypot(place - 0.3, 1) + skew * np.tanh(place)
    shape += np.random.default_rng(1).normal(0, noise, len(t))
    return Surface(t, place * level * np.sqrt(t), level * shape)


@pytest.mark.parametrize(
    ("name", "operon"),
    [("spx_2026-08-03", 0.41), ("rut_2023-09-20", 0.35), ("btc_2026-08-01", 0.47)],
)
def test_real_surfaces_get_close_formulas_with_no_arbitrage(market_data, name, operon):
    train, test = read_split(market_data / "surfaces" / f"{name}.csv")
    front = search(train, SearchSettings(fits=40_000))
    assert 100 * front.best.rmse(test) < 1.25 * operon  # In a twentieth of its time.
    counts = [len(found.formula.weights) for found in front.found]
    assert counts == sorted(set(counts))
    assert counts[-1] <= 12
    for found in front.found:
        assert found.rmse == pytest.approx(found.formula.rmse(train))
        assert not faults(found.formula, train)


@pytest.mark.parametrize(
    "shape",
    [
        {"years": [0.3]},
        {"years": [1e-4, 1e-3]},
        {"years": [5, 30], "level": 0.1},
        {"level": 0.004},
        {"level": 2.5, "years": [0.01, 0.1]},
        {"years": np.linspace(0.1, 1, 300), "strikes": 5},
    ],
)
def test_odd_shapes_and_scales_are_fitted_to_their_noise(shape):
    surface = smile(**shape)
    best = search(surface, SearchSettings(fits=15_000)).best
    assert best.rmse(surface) < 0.004 * surface.level
    assert not faults(best, surface)


@pytest.mark.parametrize("strikes", [1, 2, 3, 7])
def test_few_quotes_get_few_parameters(strikes):
    surface = smile([0.5], strikes)
    best = search(surface, SearchSettings(fits=2000)).best
    assert len(best.weights) <= max(1, strikes // 2)
    assert best.rmse(surface) <= surface.vol.std() + 1e-6


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_flat_surface_gets_a_constant(noise):
    surface = smile()
    vols = 0.23 + np.random.default_rng(0).normal(0, noise, len(surface))
    best = search(Surface(surface.t, surface.k, vols), SearchSettings(fits=3000)).best
    assert best.expression == "w1"


def test_the_count_of_fits_repeats_a_timed_search():
    timed = search(smile(), SearchSettings(seconds=0.2, seed=3))
    assert search(smile(), SearchSettings(fits=timed.fits, seed=3)) == timed
    assert search(smile(), SearchSettings(fits=timed.fits, seed=4)).best != timed.best


@pytest.mark.parametrize(("parameters", "size"), [(1, 1), (3, 9), (24, 200)])
def test_limits_hold(parameters, size):
    front = search(smile(), SearchSettings(fits=3000, max_parameters=parameters, max_size=size))
    assert all(len(f.formula.weights) <= parameters and f.formula.size <= size for f in front.found)


def test_points_beyond_the_quotes_can_be_covered():
    wide = smile([0.01, 0.1, 4], level=0.6)
    front = search(smile(), SearchSettings(fits=5000), cover=np.array([wide.t, wide.k]))
    assert front.region.holds(wide.t, wide.k).all()
    assert not faults(front.best, wide)


def test_a_users_primitive_is_found():
    base = smile(np.linspace(0.5, 2, 25), 4)
    surface = Surface(base.t, base.k, 0.2 + 0.001 * np.sin(20 * base.t))
    season = "season(b=19.5) = a*sin(b*t)"
    front = search(surface, SearchSettings(fits=4000), primitives=[season])
    assert "season" in front.found[-1].structure
    assert front.best.rmse(surface) < 1e-6


@pytest.mark.parametrize(
    "text", ["sin(u)", "f(u) = u", "f(u) = t", "f(u) = v*u", "f(u, b=1) = a*u", "exp(u) = 2*u"]
)
def test_bad_primitives_are_refused(text):
    with pytest.raises(InputError):
        Library([text])


def test_the_forecast_follows_the_data_and_keeps_argument_order():
    library = Library()
    trees = {-0.15: ["frac2", "t", "exp", "x"], 0.3: ["frac2", "atan", "k", "t"]}
    examples = [
        Example(structure.features(smile(skew=skew + shift)), tree, ())
        for skew, tree in trees.items()
        for shift in np.linspace(-0.02, 0.02, 10)
    ]
    for skew, tree in trees.items():
        shares = structure.relevance(examples, smile(skew=skew, level=0.5))
        links = structure.learn_links(library, examples, shares)
        np.testing.assert_allclose(links.sum(axis=2), 1)
        assert structure.decode(library, links, 10) == tree


def test_any_links_decode_to_a_tree_within_the_limit():
    library, random = Library(), np.random.default_rng(0)
    for nodes in range(1, 30):
        tree = structure.decode(library, random.random(structure.plain_links(library).shape), nodes)
        assert structure.is_tree(library, tree)
        assert len(tree) <= nodes


def test_an_earlier_search_gives_a_head_start(market_data):
    before, test = read_split(market_data / "surfaces" / "rut_2023-09-20.csv")
    earlier = search(before, SearchSettings(fits=20_000))
    surface = Surface(test.t, test.k - 0.005, 1.05 * test.vol)
    cold, warm = (
        search(surface, SearchSettings(fits=1), examples=examples).best.rmse(surface)
        for examples in ([], earlier.examples())
    )
    assert warm < 1.02 * earlier.best.refit(surface).rmse(surface) < cold
    with pytest.raises(InputError, match="not a tree"):
        search(surface, examples=[earlier.examples()[0]._replace(structure=["plus2", "x"])])


def test_a_narrow_step_in_time_does_not_reach_the_front():
    library, base = Library(["step(u) = u + a*tanh(400*(t - 1))"]), smile(np.linspace(0.02, 2, 40))
    tree = library.tree(["step", "constant"], [-0.0004, 0.2])
    surface = Surface(base.t, base.k, library.formula(tree).vol(base.t, base.k))
    assert faults(library.formula(tree), surface, times=3000) == {"calendar"}
    region, links = Region.of(surface), structure.plain_links(library)
    jury = Jury(surface, region, Habitat.of(surface, region, library.grammar, links, 72), 2)
    assert jury.judge(tree) < -25  # Exact, and unnoticed on the dense grid.
    assert jury.verdict(library) == []
