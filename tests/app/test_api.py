import csv
import json
import math
from itertools import islice

import numpy as np
import pytest

import tickwise as tw
from served import samples, served, subscribed, total
from services import daily_rows, terminate, tickwise, wait_for, write_ticks
from tickwise_streamer.clock import DAY

SYMBOLS = ['<script>"\\', "=1+1", "PLAIN"]
PUT = {"right": "put", "strike": 100, "years": 0.5}


def columns(symbol, days, first=0):
    prices = 100 * np.exp(np.random.default_rng(first).normal(0, 0.01, days).cumsum())
    times = [(first + day + 1) * DAY for day in range(days)]
    return {"symbol": symbol, "time": times, "price": prices.tolist()}


def learn(api, message):
    assert api.post("/ticks", json=message).json() == {"ticks": len(message["time"])}
    place = message["symbol"], message["time"][-1]
    with subscribed(api, symbol=message["symbol"]) as events:
        return next(
            e for e in events if e.kind == "chain" and (e.data["symbol"], e.data["time"]) == place
        )


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    file = write_ticks(folder / "ticks.csv", daily_rows(["FILE"], 300))
    options = ["--rate", 0.04, "--tolerance", 0.05, "--period", 0, "--max-symbols", 8]
    with served(file, *options, "--store", folder / "run.db", "--watch", "=1+1") as api:
        for symbol in SYMBOLS:
            learn(api, columns(symbol, 400))
        api.file = file
        yield api
        assert terminate(api.process)[0] == 0
        assert "Traceback" not in api.log()


def test_a_finite_source_stays_on_show_with_the_estimates_of_a_plain_run(api):
    plain = tickwise("run", api.file, "--rate", 0.04, "--tolerance", 0.05, "--json").stdout
    expected = [json.loads(line) for line in plain.splitlines()]
    assert api.get("/estimates", params={"symbol": "FILE"}).json() == expected
    assert api.get("/readyz").status_code == 200


def test_symbols_stay_text_in_json_csv_and_metrics(api):
    assert {each["symbol"] for each in api.get("/symbols").json()} >= set(SYMBOLS)
    assert {each.labels["symbol"] for each in samples(api, "tickwise_ks")} >= set(SYMBOLS)
    for path in ("/estimates", "/history"):
        reply = api.get(path, params={"format": "csv"})
        assert reply.headers["x-content-type-options"] == "nosniff"
        names = {row["symbol"] for row in csv.DictReader(reply.text.splitlines())}
        assert names >= {SYMBOLS[0], "'=1+1"}
        assert "=1+1" not in names


def test_symbols_stay_text_in_the_terminal():
    shown = tickwise("run", "sim:gbm?ticks=300&symbols=<script>,[red]=1", "--tolerance", 1).stdout
    assert "<script>" in shown
    assert "[red]=1" in shown


def test_only_the_watch_list_has_estimates_as_metrics(api):
    rows = api.get("/estimates", params={"symbol": "=1+1"}).json()
    watched = samples(api, "tickwise_option_price")
    assert {each.labels["symbol"] for each in watched} == {"=1+1"}
    strike = min((row["strike"] for row in rows), key=lambda each: abs(each - rows[0]["spot"]))
    nearest = [row["price"] for row in rows if row["strike"] == strike]
    assert sorted(each.value for each in watched) == sorted(nearest)


def test_a_stream_resumes_and_the_counters_agree_with_what_was_posted(api):
    names = "tickwise_ticks_learned_total", "tickwise_ticks_posted_total"
    before = [total(api, name) for name in names]
    start = learn(api, columns("RESUMED", 300))
    ticks = [columns("RESUMED", 1, day) | {"price": [start.data["spot"]]} for day in (300, 301)]
    chains = [learn(api, each) for each in ticks]
    with subscribed(api, start.id, symbol="RESUMED") as events:
        assert list(islice((each for each in events if each.kind == "chain"), 2)) == chains

    api.post("/ticks", json=ticks[-1])
    wait_for(lambda: total(api, "tickwise_ticks_rejected_total"), 20)
    [rejected] = [each for each in samples(api, "tickwise_ticks_rejected_total") if each.value]
    assert (rejected.labels, rejected.value) == ({"symbol": "RESUMED", "reason": "duplicate"}, 1)
    assert [total(api, name) for name in names] == [count + 303 for count in before]


def test_a_one_off_pricing_and_the_fan_come_from_the_current_ensemble(api):
    ensemble, message = tw.Ensemble("PLAIN"), columns("PLAIN", 400)
    for time, price in zip(message["time"], message["price"], strict=True):
        ensemble.learn(price, time)
    forecast = ensemble.forecast()
    [exact] = tw.price([tw.Option(**PUT)], forecast, tw.Market(95, 0.04), tolerance=0.01)
    request = {"symbol": "PLAIN", "contracts": [PUT], "spot": 95, "tolerance": 0.01}
    [row] = api.post("/price", json=request).json()
    assert row["price"] == pytest.approx(exact.price, abs=0.05)

    fan = api.get("/forecast", params={"symbol": "PLAIN", "seconds": 30 * 86_400}).json()
    assert [price for _, price in fan["past"]] == message["price"][-240:]
    width = math.log(fan["quantiles"]["0.95"][-1] / fan["quantiles"]["0.05"][-1])
    years = 30 / 365
    assert width == pytest.approx(2 * 1.645 * forecast.volatility(years) * years**0.5, rel=0.1)


def test_settings_change_one_symbol(api):
    learn(api, columns("STEERED", 300))
    changes = {"complexity": 90, "rate": 0.01, "contracts": [PUT]}
    assert api.post("/settings", params={"symbol": "STEERED"}, json=changes).status_code == 200
    [row] = wait_for(
        lambda: [r for r in api.get("/estimates").json() if r["rate"] == pytest.approx(0.01)], 20
    )
    assert (row["symbol"], row["strike"]) == ("STEERED", 100)

    def steered():
        setpoints = samples(api, "tickwise_complexity_setpoint")
        return [each.labels["symbol"] for each in setpoints if each.value == 90]

    assert wait_for(steered, 20) == ["STEERED"]


def test_history_comes_from_the_store(api):
    query = {"symbol": "FILE", "table": "prices", "since": "1950-01-03", "limit": 2}
    rows = wait_for(lambda: api.get("/history", params=query).json(), 20)
    assert [row["time"] for row in rows] == ["1950-01-03T21:00:00Z", "1950-01-04T21:00:00Z"]
    for table in ("snapshots", "settings"):
        assert api.get("/history", params={"table": table, "format": "csv"}).text.count("\n") > 1
    assert api.get("/history", params={"until": "1900-01-01"}).json() == []


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/price", {"contracts": [PUT] * 201}, 400, "201 contracts"),
        (
            "/price",
            {"contracts": [PUT | {"years": n / 9} for n in range(13)]},
            400,
            "13 maturities",
        ),
        ("/price", {"contracts": [PUT | {"years": 11}]}, 400, "11 years"),
        (
            "/price",
            {"contracts": [PUT | {"years": None, "expiry": "2000-01-01"}]},
            400,
            "10 at most",
        ),
        ("/price", {"contracts": [PUT | {"years": None, "expiry": "1960-01-01"}]}, 400, "expires"),
        ("/price", {"contracts": [PUT | {"strike": -1}]}, 400, "positive"),
        ("/price", {"contracts": [PUT], "tolerance": 1e-12}, 400, "out of reach"),
        ("/price", {"contracts": [PUT], "symbol": "NONE"}, 404, "no such symbol"),
        ("/settings", {"complexty": 80}, 400, "complexty"),
        ("/settings", {"complexity": 1}, 400, "out of reach"),
        ("/settings", {"contracts": "contracts.csv"}, 400, "Expected `array`"),
        ("/settings", {}, 400, "Name a setting"),
        ("/ticks", {"symbol": "A", "price": 1}, 400, "time"),
        ("/ticks", {"symbol": "A\n", "price": 1, "time": "2020-01-02"}, 400, "printable"),
        ("/ticks", {"symbol": "A", "price": 1, "time": "2199-01-02"}, 400, "future"),
        ("/history?since=yesterday", None, 400, "yesterday"),
        ("/history?limit=1000000", None, 400, "50000"),
        ("/forecast", None, 404, "Name a symbol"),
    ],
)
def test_a_refusal_says_why(api, path, body, status, words):
    body = {"symbol": "PLAIN"} | body if path == "/price" else body
    reply = api.get(path) if body is None else api.post(path, json=body)
    assert (reply.status_code, words in reply.json()["error"]) == (status, True), reply.text


def test_the_description_names_every_path_and_schema(api):
    reply = api.get("/openapi.json")
    described = reply.json()
    for path in ("/estimates", "/history", "/stream", "/price", "/ticks", "/settings", "/metrics"):
        assert all(each["summary"] for each in described["paths"][path].values())
    schemas = described["components"]["schemas"]
    references = {part.split('"')[0] for part in reply.text.split("#/components/schemas/")[1:]}
    assert references == schemas.keys()
    assert {"complexity", "rate"} <= schemas["Changes"]["properties"].keys()


def test_one_symbol_too_many_does_not_end_the_run(api):
    api.post(
        "/ticks", json=[{"symbol": f"S{n}", "time": "2020-01-02", "price": 1} for n in range(9)]
    )
    wait_for(lambda: len(api.get("/symbols").json()) == 8, 20)
    assert total(api, "tickwise_dead_letters_total") > 0
    assert api.post("/price", json={"symbol": "S0", "contracts": [PUT]}).status_code == 409


@pytest.mark.parametrize("command", [["run", "--serve"], ["serve"]])
def test_it_will_not_start_on_another_address_without_a_token(command):
    result = tickwise(*command, "--host", "0.0.0.0", check=False)
    assert result.returncode == 1
    assert "needs a token" in result.stderr.splitlines()[-1]
