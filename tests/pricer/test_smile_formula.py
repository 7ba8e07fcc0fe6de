import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser
from scipy.optimize import least_squares

from smile_checks import faults, numpy_vol
from tickwise_pricer.smile import baselines
from tickwise_pricer.smile.formula import Formula
from tickwise_pricer.smile.surface import Surface
from tickwise_pricer.smile.tables import read_split
from tickwise_streamer.errors import InputError

T, K = (grid.ravel() for grid in np.meshgrid([0.1, 0.3, 1.0], np.linspace(-0.3, 0.2, 40)))
EVERYTHING = Formula(
    "w1 + exp(-w2*x^2)/(9 + t^w3) - atan(w4*k)*log(w5 + t)/9"
    " + sqrt(w6 + tanh(w7*x)^2)/9 + sin(w8*t)*cos(w8*k)/50",
    (0.2, 1.5, 0.7, 2.0, 1.3, 0.4, 2.5, 1.7),
)


def quoted(formula):
    return Surface(T, K, numpy_vol(formula)(T, K))


@pytest.mark.parametrize("name", ["exp", "atan", "tanh", "sin", "cos", "log", "sqrt"])
def test_functions_agree_with_numpy(name):
    k = np.geomspace(1e-9, 600, 3000)
    k = k if name in ("log", "sqrt") else np.concatenate([k, -k])
    found = Formula(f"30 + {name}(k)", ()).vol(1, k)
    np.testing.assert_allclose(found, 30 + getattr(np, name)(k), rtol=1e-13)


def test_no_volatility_is_nan():
    assert np.isnan(Formula("log(k)", ()).vol(1, [-1, 0, 0.5])).all()
    assert np.isnan(Formula("exp(log(k)) + 1/t", ()).vol([1, 0], [-1, 1])).all()


def test_fit_reaches_scipys_minimum():
    vols = quoted(EVERYTHING).vol + np.random.default_rng(0).normal(0, 1e-4, len(T))
    surface, start = Surface(T, K, vols), np.array(EVERYTHING.weights) * 1.1
    ours = Formula(EVERYTHING.expression, tuple(start)).refit(surface, allow_arbitrage=True)
    theirs = least_squares(
        lambda w: numpy_vol(Formula(EVERYTHING.expression, tuple(w)))(T, K) - vols, start
    )
    assert ours.rmse(surface) == pytest.approx(math.sqrt(np.mean(theirs.fun**2)), rel=1e-3)


@pytest.mark.parametrize(
    ("fault", "formula"),
    [
        ("calendar", Formula("w1*t^w2", (0.2, -0.6))),
        ("butterfly", Formula("w1 + w2*exp(-400*k^2)", (0.2, 0.05))),
        ("spread", Formula("w1 + w2*exp(12*k)", (0.2, 0.1))),
    ],
)
def test_arbitrage_in_the_quotes_is_kept_out_of_the_fit(fault, formula):
    surface = quoted(formula)
    assert fault in faults(formula, surface)
    repaired = formula.refit(surface)
    assert not faults(repaired, surface)
    assert repaired.rmse(surface) < surface.vol.std()


@pytest.mark.parametrize(
    "text",
    [
        "w1 + 1e-30/(k - 0.0123)",
        "w1 + 1e-30/(k - 0.0123)^2",
        "w1 + 1e-30*log(atan(t - 0.567)^2)",
        "w1 + 1e-30*sqrt((t - 0.5)*(t - 0.6))",
        "0*w1 + 0.2 + k",
    ],
)
def test_poles_between_quotes_and_negative_volatility_are_refused(text):
    formula, surface = Formula(text, (0.2,)), Surface(T, K, np.full(len(T), 0.2))
    assert formula.refit(surface, allow_arbitrage=True)
    assert formula.refit(surface) is None


@pytest.mark.parametrize("text", ["-w1", "t^-w1", "1 - --w1", "0.2 - k*-w1"])
def test_a_negative_weight_under_a_minus_prints_as_a_formula(text):
    formula = Formula(text, (-0.5,))
    np.testing.assert_allclose(Formula(str(formula), ()).vol(T, K), formula.vol(T, K))


def test_text_and_latex_say_the_same_as_the_formula():
    formula = Formula("w1 - w2*x^2 - (k - w3)/(9 + w2^2) + w4*-t", (0.5, -0.25, -2.0, -1e-7))
    assert str(formula) == "0.5 + 0.25*x^2 - (k + 2.0)/(9 + (-0.25)^2) - 1e-07*-t"
    for each in formula, EVERYTHING:
        np.testing.assert_allclose(Formula(str(each), ()).vol(T, K), each.vol(T, K))
        MathTextParser("path").parse(f"${each.latex}$")
    assert r"- \frac{k + 2.0}{9 + \left(-0.25\right)^{2}} - 1 \cdot 10^{-7}" in formula.latex


@pytest.mark.parametrize(
    "text",
    [
        *("", "w2", "k.real", "open(k)", "exp(k, t)", "exp", "'a'", "1j", "1e999", "k if t else x"),
        *("k//2", "exp(*k)", "not k", "(" * 500 + "k" + ")" * 500, "-" * 1900 + "k"),
        *("k" + "+k" * 900, "k" + " " * 2000, "+".join(["(k+k+k+k+k+k+k+k+k+k)"] * 30)),
    ],
    ids=lambda text: text[:20],
)
def test_anything_but_small_arithmetic_is_refused(text):
    with pytest.raises(InputError):
        Formula(text, (1.0,))


@given(st.lists(st.sampled_from([*"kt12+-*/^(). e", "w1", "exp(", "if"]), max_size=7).map("".join))
def test_any_text_is_refused_or_evaluates(text):
    try:
        formula = Formula(text, (1.0,))
    except InputError:
        return
    assert formula.vol(T, K).shape == T.shape
    assert formula.latex


@pytest.mark.parametrize(
    ("name", "rts", "svi"), [("rut_2023-09-20", 1.57, 0.25), ("btc_2026-08-01", 3.42, 0.35)]
)
def test_baselines_match_an_independent_fit(market_data, name, rts, svi):
    train, test = read_split(market_data / "surfaces" / f"{name}.csv")
    assert 100 * baselines.rts(train).rmse(test) == pytest.approx(rts, abs=0.02)
    sliced = baselines.svi_vol(baselines.svi(train), test)
    assert 100 * test.rmse(sliced) == pytest.approx(svi, abs=0.03)
    standard = baselines.standard(train)
    assert 100 * standard.rmse(test) < rts / 1.5
    assert not faults(standard, train)
