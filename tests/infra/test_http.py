import socket
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice

import msgspec
import pytest
from prometheus_client import CollectorRegistry
from starlette.requests import Request

from served import client, raw_subscriber, subscribed
from services import wait_for
from tickwise_infra import health
from tickwise_infra.errors import InfraError
from tickwise_infra.http import broadcast
from tickwise_infra.http.endpoints import MAX_BODY_BYTES, MAX_WAITING, Endpoint
from tickwise_infra.http.probes import probes
from tickwise_infra.http.server import address_of, listen, serving
from tickwise_infra.http.settings import HttpSettings


class Key(msgspec.Struct):
    key: str | None = None


@contextmanager
def small_server(token=None):
    events, state, gate = broadcast.Broadcast(), health.Health(), threading.Event()

    async def stream(query: Key, request: Request):
        return events.stream(query.key, request.headers.get("last-event-id"))

    def add(body: list[int]):
        return sum(body)

    endpoints = [
        Endpoint("GET", "/stream", stream),
        Endpoint("POST", "/add", add),
        Endpoint("POST", "/wait", lambda: gate.wait(30)),
        *probes(CollectorRegistry(), state),
    ]
    with (
        listen(HttpSettings(), 0) as listener,
        serving(listener, endpoints, token, ValueError),
        client(address_of(listener)) as api,
    ):
        api.events, api.health, api.gate = events, state, gate
        yield api


@pytest.fixture
def api():
    with small_server() as api:
        yield api


def test_it_listens_on_loopback_and_moves_only_from_a_port_that_nobody_chose():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with listen(HttpSettings(), port) as listener:
            assert listener.getsockname()[0] == "127.0.0.1"
            assert listener.getsockname()[1] != port
        with pytest.raises(InfraError, match="already in use"):
            listen(HttpSettings(port=port), 0)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "example.test"])
def test_any_other_address_needs_a_token(host, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda address, family: address)
    with pytest.raises(InfraError, match="needs a token"):
        listen(HttpSettings(host=host), 8000)
    assert listen(HttpSettings(host=host, token="t"), 8000) == (host, 8000)


def test_other_hosts_and_origins_are_refused(api):
    def status(**headers):
        names = {name.replace("_", "-"): value for name, value in headers.items()}
        return api.post("/add", json=[1], headers=names).status_code

    assert status() == status(origin=str(api.base_url).rstrip("/")) == 200
    assert status(host="localhost:1") == status(host="[::1]:1") == 200
    for host in ("example.test", "127.0.0.1.example.test", "localhost@example.test", ""):
        assert status(host=host) == status(host=host, origin=f"http://{host}") == 403
    for origin in ("http://example.test", "http://127.0.0.1:1", "null"):
        assert status(origin=origin) == 403
    assert status(sec_fetch_site="cross-site") == status(sec_fetch_site="same-site") == 403


def test_a_token_guards_all_but_the_health_checks():
    with small_server("right") as api:
        for given in (b"", b"Bearer wrong", b"Bearer \xff", b"Basic right"):
            assert api.get("/metrics", headers={"authorization": given}).status_code == 401
        assert api.get("/healthz").status_code == 200
        headers = {"authorization": "Bearer right", "host": "example.test"}
        assert api.get("/metrics", headers=headers).status_code == 200


def test_bad_and_large_bodies_are_refused_in_words(api):
    large = b" " * MAX_BODY_BYTES + b"[]"
    for content in (large, iter([large])):
        reply = api.post("/add", content=content)
        assert (reply.status_code, "1,000,000 bytes" in reply.json()["error"]) == (413, True)
    for content in (b"", b"[1,", b'["a"]', b"\xff", b"[" * 100_000):
        assert api.post("/add", content=content).json()["error"].startswith("Bad body")
    assert api.get("/nowhere").json() == {"error": "Not Found. See /openapi.json."}


def test_too_many_waiting_requests_are_refused_and_delay_no_other_endpoint(api):
    most = MAX_WAITING["POST"]
    with ThreadPoolExecutor(most + 2) as pool:
        replies = [pool.submit(api.post, "/wait") for _ in range(most + 2)]
        wait_for(lambda: sum(each.done() for each in replies) == 2, 20)
        assert api.post("/add", json=[1, 2]).json() == 3
        api.gate.set()
    assert sorted(each.result().status_code for each in replies) == [200] * most + [429] * 2


def test_an_outage_ends_readiness_and_only_a_stuck_loop_ends_liveness(api, monkeypatch):
    def statuses():
        return api.get("/readyz").status_code, api.get("/healthz").status_code

    assert statuses() == (503, 200)
    api.health.tried(True)
    assert statuses() == (200, 200)
    api.health.tried(False)
    assert statuses() == (503, 200)
    api.health.tried(True)
    monkeypatch.setattr(health, "BUSY_SECONDS", 0)
    monkeypatch.setattr(health, "STUCK_SECONDS", 0)
    assert statuses() == (503, 503)


def publish(api, *pairs):
    for key, number in pairs:
        api.events.publish("count", key, b"%d" % number)


def first(api, count, last_id=None, **query):
    with subscribed(api, last_id, **query) as events:
        return list(islice(events, count))


def test_a_stream_begins_with_the_latest_and_resumes_without_a_gap(api):
    publish(api, ("a", 1), ("b", 2), ("a", 3))
    with subscribed(api) as events:
        assert [next(events).data, next(events).data] == [2, 3]
        publish(api, ("a", 4))
        last = next(events)
    publish(api, ("a", 5), ("b", 6), ("a", 7))
    assert [each.data for each in first(api, 3, last.id)] == [5, 6, 7]
    assert [each.data for each in first(api, 2, last.id, key="a")] == [5, 7]
    assert [each.data for each in first(api, 2, "elsewhere-4")] == [6, 7]


def test_the_latest_of_each_key_stand_in_for_events_that_are_gone(api, monkeypatch):
    monkeypatch.setattr(broadcast, "KEPT_BYTES", 100)
    publish(api, ("a", 0))
    [start] = first(api, 1)
    publish(api, ("b", 1), ("b", 2), *(("a", number) for number in range(3, 10)))
    assert [each.data for each in first(api, 3, start.id)] == [2, 8, 9]


def test_subscribers_that_never_read_cost_bounded_memory_and_delay_nobody(api, monkeypatch):
    monkeypatch.setattr(broadcast, "KEPT_BYTES", 2**20)
    monkeypatch.setattr(broadcast, "MAX_SUBSCRIBERS", 101)
    with ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(raw_subscriber(api.base_url.port))
        events = stack.enter_context(subscribed(api))
        wait_for(lambda: api.events.subscribers == 101, 20)
        assert api.get("/stream").status_code == 503

        def memory_after(count):
            for number in range(count):
                api.events.publish("count", "a", b"%20000d" % number)
                assert next(events).data == number
            return tracemalloc.get_traced_memory()[0]

        memory_after(100)
        tracemalloc.start()
        stack.callback(tracemalloc.stop)
        assert memory_after(300) < 2 * 2**20  # 6 MB were published, to each of them.
    wait_for(lambda: not api.events.subscribers, 20)
