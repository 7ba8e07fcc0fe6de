import re
import threading
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from quoting import make_quotes, write_chain
from served import CHROMIUM, chromium, samples, served
from services import terminate, wait_for

MARKUP = "<script>alert(1)</script><img src=x>"
SOURCE = f"sim:gjr?symbols={MARKUP},=1%2B1&warm=500&pace=8&ticks=9000"
QUICK = ["--tolerance", 0.05, "--threads", 1]

expect.set_options(timeout=45_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with chromium() as browser:
        yield browser


@contextmanager
def visiting(browser, address, **options):
    with closing(browser.new_page(**options)) as page:
        page.errors, page.requests = [], []
        page.on("console", lambda message: page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("dialog", lambda dialog: page.errors.append(dialog.message))
        page.on("request", lambda request: page.requests.append(request.url))
        page.goto(str(address))
        yield page


def complexity(page):
    return float(page.inner_text("#complexity-now").split()[-1])


def expect_changing_prices(page):
    expect(page.locator("#state")).to_have_text("Live")
    price = page.locator("td.price").first
    expect(price).not_to_have_text(price.inner_text())


@pytest.fixture(scope="module")
def api(browser):
    with served(SOURCE, *QUICK) as api:
        yield api


@pytest.mark.parametrize("width", [1440, 360])
def test_everything_is_drawn_and_changes_and_a_symbol_stays_text(browser, api, width):
    with visiting(browser, api.base_url, viewport={"width": width, "height": 800}) as page:
        expect_changing_prices(page)
        for mark in ("#fan .inner", "#fan .past", "#pit .bar", "#smile .series", "#handle"):
            expect(page.locator(mark).first).to_be_attached()
        assert {"90% band", "Delta", "Theta"} <= set(page.locator("th").all_inner_texts())
        assert not re.search("NaN|undefined|Infinity", page.inner_html("main"))
        assert page.evaluate("document.documentElement.scrollWidth") == width

        assert page.inner_text("#symbol") == MARKUP
        assert page.locator("body script, main img").count() == 0
        page.select_option("#symbols", "=1+1")
        expect(page.locator("#symbol")).to_have_text("=1+1")
        expect_changing_prices(page)
        assert page.errors == []
        assert all(url.startswith(str(api.base_url)) for url in page.requests)


def test_dragging_the_setpoint_moves_the_complexity(browser, api):
    def drag(start, end):
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end, steps=4)
        page.mouse.up()

    def point(selector, across, down):
        box = page.locator(selector).bounding_box()
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    with visiting(browser, api.base_url, viewport={"width": 1440, "height": 900}) as page:
        expect(page.locator("#state")).to_have_text("Live")
        assert complexity(page) < 75
        drag(point("#setpoint", 0.33, 0.5), point("#setpoint", 0.8, 0.5))
        wait_for(lambda: complexity(page) > 100, 60)
        drag(point("#complexity", 0.97, 0.2), point("#complexity", 0.97, 0.62))
        wait_for(lambda: complexity(page) < 75, 60)
        assert page.errors == []


def test_a_page_from_another_origin_can_neither_read_nor_steer(browser, api, tmp_path):
    attempts = """async (api) => {
        const outcome = (promise) => promise.then(() => "read", () => "blocked");
        const body = JSON.stringify({ complexity: 33 });
        await outcome(fetch(`${api}/settings`, { method: "POST", mode: "no-cors", body }));
        const listen = (onopen, onerror) =>
            Object.assign(new EventSource(`${api}/stream`), { onopen, onerror });
        return [
            await outcome(fetch(`${api}/estimates`)),
            await outcome(fetch(`${api}/settings`, { method: "POST", body })),
            await outcome(new Promise(listen)),
        ];
    }"""
    wait_for(lambda: api.get("/estimates").json())
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        with visiting(browser, f"http://127.0.0.1:{other.server_port}") as page:
            assert page.evaluate(attempts, str(api.base_url).rstrip("/")) == ["blocked"] * 3
        other.shutdown()
    api.post("/settings", json={"dead_band": 4})  # Changes are applied in order.
    learned = samples(api, "tickwise_spot")
    wait_for(lambda: samples(api, "tickwise_spot") != learned)
    assert 33 not in [each.value for each in samples(api, "tickwise_complexity_setpoint")]


def test_with_no_store_history_is_what_memory_holds(api):
    wait_for(lambda: api.get("/history", params={"symbol": "=1+1"}).json())
    assert len(api.get("/history", params={"table": "prices", "limit": 7}).json()) == 7
    assert "--store" in api.get("/history", params={"table": "snapshots"}).json()["error"]


def test_it_shows_each_state_and_recovers_from_restarts(browser):
    with (
        served("sim:gbm?ticks=5", tickwise_token="letmein") as first,
        visiting(browser, first.base_url) as page,
    ):
        state, port = page.locator("#state"), first.base_url.port
        expect(state).to_have_text("Locked")
        page.fill("#token", "letmein")
        page.click("#login button")
        expect(page.locator("#banner")).to_contain_text("It has learned")
        expect(state).to_have_text("Warming up")

        assert terminate(first.process)[0] == 0
        expect(state).to_have_text("Disconnected")
        with served("sim:gbm?warm=500&pace=8&ticks=9000", *QUICK, port=port):
            expect_changing_prices(page)
        expect(state).to_have_text("Disconnected")
        with served("sim:gbm?ticks=300", *QUICK, port=port):
            expect(state).to_have_text("Stale")
            expect(page.locator("#learned")).to_contain_text("299 returns")
        # The browser itself logs each request that finds no server, or no token.
        assert [each for each in page.errors if "Failed to load resource" not in each] == []


def test_the_gap_to_the_market_shows_in_the_chain_and_on_every_smile(browser, history, tmp_path):
    chain = write_chain(tmp_path / "chain.csv", make_quotes())
    with served(history, "--quotes", chain, *QUICK) as api, visiting(browser, api.base_url) as page:
        expect(page.locator("#smile-note")).to_contain_text("above history alone")
        expect(page.locator("th", has_text="Gap")).to_be_visible()
        for curve in ("s0", "s1"):
            expect(page.locator(f"#smile .ring.{curve}").first).not_to_have_css("stroke", "none")
        assert page.errors == []
