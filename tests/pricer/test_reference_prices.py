import csv
import io
from pathlib import Path

import pytest
from click.testing import CliRunner

from tickwise.cli.price import command

PRICES = Path(__file__).parents[1] / "data" / "prices"


def priced(name, *flags):
    result = CliRunner().invoke(
        command, [str(PRICES / f"{name}.csv"), *flags], catch_exceptions=False
    )
    references = list(csv.DictReader((PRICES / f"{name}.csv").read_text().splitlines()))
    found = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [row["id"] for row in found] == [row["id"] for row in references]
    return zip(found, references, strict=True)


@pytest.mark.parametrize("name", ["ls2001_puts", "tompaidis_yang_calls", "edge_cases"])
def test_black_scholes_prices(name):
    for found, row in priced(name):
        exact, size = float(row["reference"]), max(float(row["spot"]), float(row["strike"]))
        assert float(found["price"]) == pytest.approx(exact, rel=1e-3, abs=1e-4 * size), row["id"]


@pytest.mark.parametrize(
    ("name", "limit"), [("heston_american_puts", 0.002), ("ngarch_american_puts", 0.005)]
)
def test_stochastic_volatility_prices(name, limit):
    for found, row in priced(name):
        assert float(found["price"]) == pytest.approx(float(row["reference"]), abs=limit), row["id"]


def test_greeks():
    limits = {"delta": 0.02, "gamma": 0.05, "vega": 0.02, "rho": 0.02, "psi": 0.02, "theta": 0.05}
    for found, row in priced("greeks", "--greeks"):
        assert list(found) == ["id", "price", "stderr", *limits]
        for greek, limit in limits.items():
            floor = 1e-4 if greek in ("delta", "gamma") else 5e-3
            expected = pytest.approx(float(row[greek]), rel=limit, abs=floor)
            assert float(found[greek]) == expected, (row["id"], greek)
