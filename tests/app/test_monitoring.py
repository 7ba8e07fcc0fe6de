import json
import re
import runpy

import pytest

from quoting import make_quotes
from served import address_in, client, samples, subscribed
from services import STACK, Cluster, daily_rows, terminate, wait_for
from tickwise.service.quotes import send_quotes

DEPLOY = STACK.parent
SYMBOLS = ['<script>"', "=1+1", "A", "B", "C", "D"]
DAYS = 300


@pytest.fixture(scope="module")
def roles(servers, tmp_path_factory):
    """Every role at work, each as an HTTP client, and the Prometheus that scrapes them."""
    with Cluster(servers, tmp_path_factory.mktemp("roles")) as cluster:
        source = f"sim:gbm?symbols=LIVE&warm={DAYS}&pace=2&ticks=9000"
        commands = {
            "streamer": [source],
            "learner": [],
            "pricer": ["--rate", 0.04, "--tolerance", 0.1, "--threads", 1],
            "serve": [],
        }
        started = {role: cluster.start(role, *each, "--port", 0) for role, each in commands.items()}
        apis = {role: client(address_in(each.log)) for role, each in started.items()}
        targets = [{"targets": [each.base_url.netloc.decode() for each in apis.values()]}]
        (servers.folder / "targets" / "roles.json").write_text(json.dumps(targets))
        port = (servers.folder / "ports" / "prometheus").read_text().strip()
        wait_for(lambda: all(each.get("/readyz").status_code == 200 for each in apis.values()))

        rows = [line.split(",") for day in daily_rows(SYMBOLS, DAYS) for line in day.splitlines()]
        ticks = [{"time": at, "symbol": symbol, "price": price} for at, symbol, price in rows]
        assert apis["serve"].post("/ticks", json=ticks + ticks[-1:]).status_code == 202
        wait_for(lambda: len(samples(apis["pricer"], "tickwise_estimate_stderr")) > len(SYMBOLS))
        last = ticks[-1]
        quotes = make_quotes(last["time"][:10], float(last["price"]), symbol=last["symbol"])
        with cluster.bus() as bus:
            send_quotes(bus, [quotes])
        yield apis | {"prometheus": client(f"http://127.0.0.1:{port}"), "cluster": cluster}
        (servers.folder / "targets" / "roles.json").unlink()


def ask(roles, query, **when):
    reply = roles["prometheus"].post("/api/v1/query", data={"query": query, **when}).json()
    assert reply["status"] == "success", reply
    return [each for each in reply["data"]["result"] if each["value"][1] != "NaN"]


def value(roles, query):
    return sum(float(each["value"][1]) for each in ask(roles, query))


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_dashboards_are_as_their_code_makes_them():
    generated = runpy.run_path(DEPLOY / "grafana" / "generate.py")["dashboards"]()
    assert generated == {path: path.read_text() for path in DEPLOY.glob("grafana/dashboards/*")}


def test_every_alert_has_advice_and_passes_a_test_in_which_it_fires(servers):
    servers.stack("promtool", "test", "rules", DEPLOY / "prometheus" / "alerts.test.yml")
    servers.stack(
        "promtool", "check", "config", "--syntax-only", DEPLOY / "prometheus/prometheus.yml"
    )
    tests = (DEPLOY / "prometheus" / "alerts.test.yml").read_text()
    for rule in (DEPLOY / "prometheus" / "alerts.yml").read_text().split("- alert: ")[1:]:
        assert "action: " in rule
        assert f"alertname: {rule.split()[0]}\n        exp_alerts:" in tests


@pytest.mark.parametrize("role", ["streamer", "learner", "pricer", "serve"])
def test_promtool_passes_the_metrics(servers, roles, role):
    assert roles[role].get("/healthz").status_code == 200
    text = roles[role].get("/metrics").text
    result = servers.stack("promtool", "check", "metrics", input=text, check=False)
    assert (result.returncode, result.stderr) == (0, "")


def test_every_panel_has_data_and_every_alert_reads_series_that_exist(roles):
    wait_for(lambda: value(roles, "up") == 4)
    for path in DEPLOY.glob("grafana/dashboards/*"):
        for target in (
            t for each in json.loads(path.read_text())["panels"] for t in each["targets"]
        ):
            query = target["expr"].replace("$symbol", ".+").replace("$__rate_interval", "1m")
            wait_for(lambda query=query: ask(roles, query), 30, every=0.5)
    chosen = {each["metric"]["symbol"] for each in ask(roles, "tickwise_spot")}
    assert chosen == {"LIVE", *SYMBOLS}

    [group] = roles["prometheus"].get("/api/v1/rules").json()["data"]["groups"]
    for name in re.findall(r"tickwise_\w+", " ".join(rule["query"] for rule in group["rules"])):
        assert ask(roles, name), name


def test_the_api_works_over_kafka(roles):
    api = roles["serve"]
    assert (
        api.post("/settings?symbol=LIVE", json={"complexity": 90, "rate": 0.02}).status_code == 200
    )
    with subscribed(api, symbol="LIVE") as events:
        chains = (each.data for each in events if each.kind == "chain")
        next(each for each in chains if (each["rate"], each["status"]["setpoint"]) == (0.02, 90))
    request = {"symbol": "LIVE", "contracts": [{"right": "put", "strike": 100, "years": 1}]}
    for rate in (0.01, 0.03, 0.05, 0.02):
        assert api.post("/settings?symbol=LIVE", json={"rate": rate}).status_code == 200
        assert api.post("/price", json=request).json()[0]["rate"] == pytest.approx(rate)
    put = {"right": "put", "strike": api.get("/forecast?symbol=D").json()["spot"], "years": 0.25}
    quoted = {"symbol": "D", "contracts": [put]}
    [row] = wait_for(lambda: [r for r in api.post("/price", json=quoted).json() if r["gap"]], 30)
    assert row["implied_vol"] == pytest.approx(row["market_vol"], abs=0.03)
    assert api.get("/history", params={"symbol": "=1+1"}).json()
    assert api.get("/forecast", params={"symbol": "=1+1"}).json()["quantiles"]


def test_the_counters_agree_with_the_ticks_sent(roles):
    posted = DAYS * len(SYMBOLS) + 1
    wait_for(lambda: value(roles, "tickwise_ticks_posted_total") == posted, 30)
    wait_for(lambda: value(roles, 'tickwise_ticks_rejected_total{reason="duplicate"}') == 1, 30)

    # A source that stays open and silent holds the counters still.
    cluster = roles["cluster"]
    terminate(cluster.processes[0])
    streamer = cluster.start(
        "streamer", "sim:gbm?warm=77&pace=1e-9", "--port", roles["streamer"].base_url.port
    )
    wait_for(lambda: value(roles, "tickwise_ticks_sent_total") == 77, 60)
    assert streamer.poll() is None
    live = cluster.processes[0].log().split("confirmed ")[1].split()[0]
    sent = posted + int(live.replace(",", "")) + 77
    wait_for(lambda: value(roles, "tickwise_ticks_learned_total") == sent, 30)


@pytest.mark.parametrize(
    ("role", "name"), [("learner", "tickwise_ks"), ("pricer", "tickwise_estimate_age_seconds")]
)
def test_a_symbols_series_go_with_it_to_another_process(roles, role, name):
    def symbols(api):
        return {each.labels["symbol"] for each in samples(api, name)}

    everything = symbols(roles[role])
    second = client(address_in(roles["cluster"].start(role, "--port", 0).log))
    wait_for(lambda: symbols(second) and symbols(roles[role]) == everything - symbols(second))
    assert symbols(roles[role])
