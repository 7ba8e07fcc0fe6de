import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

COMPOSE_FILE = Path(__file__).resolve().parents[2] / "infra" / "deploy" / "compose.yaml"
ROLES = {"streamer", "learner", "pricer", "serve"}
SERVERS = {"kafka", "mongodb", "prometheus", "grafana"}


def compose_command():
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and subprocess.run([*command, "version"]).returncode == 0:
            return command
    return pytest.skip("needs Docker Compose")


@pytest.fixture(scope="module")
def services():
    arguments = ["--file", COMPOSE_FILE, "config", "--format", "json"]
    resolved = json.loads(subprocess.check_output([*compose_command(), *arguments]))
    assert resolved["services"].keys() == ROLES | SERVERS
    return resolved["services"]


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port.get("host_ip") for port in ports} == {"127.0.0.1"}
    assert not any("network_mode" in service for service in services.values())


@pytest.mark.parametrize("name", sorted(SERVERS))
def test_a_server_has_a_health_check_and_keeps_its_data(services, name):
    assert services[name]["healthcheck"]["test"]
    assert name in {volume["source"] for volume in services[name]["volumes"]}


@pytest.mark.parametrize("name", sorted(ROLES))
def test_a_role_uses_the_address_that_kafka_advertises(services, name):
    role = services[name]
    advertised = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert role["command"][0] == name
    assert f"INTERNAL://{role['environment']['TICKWISE_KAFKA']}" in advertised.split(",")


def test_the_files_it_names_exist(services):
    volumes = [volume for service in services.values() for volume in service["volumes"]]
    paths = [Path(volume["source"]) for volume in volumes if volume["type"] == "bind"]
    paths += [Path(services[name]["build"]["context"], "Dockerfile") for name in ROLES]
    assert [path for path in paths if not path.exists()] == []


@pytest.mark.parametrize("name", sorted(ROLES))
def test_a_role_is_checked_and_scraped_on_the_port_that_it_listens_on(services, name):
    port = services[name]["environment"]["TICKWISE_PORT"]
    assert f":{port}/readyz" in services[name]["healthcheck"]["test"][-1]
    scraped = (COMPOSE_FILE.parent / "prometheus" / "prometheus.yml").read_text()
    assert re.search(rf"names: \[.*\b{name}\b.*\], type: A, port: {port},", scraped)
