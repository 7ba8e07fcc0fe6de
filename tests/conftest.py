import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def market_data():
    """The vendors' files, which are other people's and so live beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the market data in ../shared/data")
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """A Kafka broker and a MongoDB server of the tests' own, which they are free to kill."""
    from services import Servers

    private = Servers(tmp_path_factory.mktemp("servers"))
    if not private.installed():
        pytest.skip("needs Kafka and MongoDB: run infra/deploy/stack install")
    with private:
        yield private


@pytest.fixture
def cluster(servers, tmp_path):
    from services import Cluster

    with Cluster(servers, tmp_path) as run:
        yield run
