"""A Tickwise that serves HTTP, its event stream and a browser, for tests and benchmarks."""

import json
import re
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
from playwright.sync_api import sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from services import TICKWISE, environment, wait_for

CHROMIUM = shutil.which("chromium")


class Event(NamedTuple):
    id: str
    kind: str
    data: dict


def address_in(read_log):
    return wait_for(lambda: re.search(r"(?:page is at|Metrics:) (http://[\d.:]+)", read_log()))[1]


def client(address, **options):
    return httpx.Client(base_url=address, timeout=60, trust_env=False, **options)


@contextmanager
def served(*arguments, port=0, **variables):
    """``tickwise run --serve`` as an HTTP client, with its ``process`` and ``log``."""
    command = [*TICKWISE, "run", "--serve", "--port", str(port), *map(str, arguments)]
    with tempfile.NamedTemporaryFile() as log:
        env, read_log = environment(**variables), Path(log.name).read_text
        process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=log)
        try:
            with client(address_in(read_log)) as api:
                api.process, api.log = process, read_log
                yield api
        finally:
            process.kill()
            process.wait()


@contextmanager
def subscribed(api, last_id=None, **query):
    def events(lines):
        fields = {}
        for line in lines:
            if not line and "data" in fields:
                yield Event(fields["id"], fields["event"], json.loads(fields.pop("data")))
            name, _, fields[name] = line.partition(": ")

    headers = {"last-event-id": last_id} if last_id else {}
    with api.stream("GET", "/stream", params=query, headers=headers) as response:
        assert response.headers["content-type"] == "text/event-stream"
        yield events(response.iter_lines())


def raw_subscriber(port):
    """A subscription that is read only if the caller does so, and that buffers little."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16_384)
    connection.connect(("127.0.0.1", port))
    connection.sendall(b"GET /stream HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
    return connection


def samples(api, name):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return [each for family in families for each in family.samples if each.name == name]


def total(api, name):
    return sum(each.value for each in samples(api, name))


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        yield browser
        browser.close()
