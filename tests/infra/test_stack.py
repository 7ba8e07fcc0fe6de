import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "infra" / "deploy" / "stack"


@pytest.fixture
def stack(tmp_path):
    def run(*arguments, check=True, **variables):
        environment = os.environ | {"STACK_DIR": str(tmp_path)} | variables
        return subprocess.run(
            [SCRIPT, *arguments], env=environment, check=check, capture_output=True, text=True
        )

    yield run
    run("down")


def listening(folder):
    def accepts(port):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    return {file.name for file in folder.glob("ports/*") if accepts(int(file.read_text()))}


def test_up_restarts_only_what_died_and_down_ends_all(stack, tmp_path):
    if stack("installed", check=False).returncode:
        pytest.skip("needs infra/deploy/stack install")
    stack("up")
    addresses, broker = stack("env").stdout, (tmp_path / "kafka" / "pid").read_text()
    stack("kill", "mongodb")
    assert listening(tmp_path) == {"kafka", "controller", "prometheus"}

    stack("up")
    assert listening(tmp_path) == {"kafka", "controller", "prometheus", "mongodb"}
    assert stack("env").stdout == addresses
    assert (tmp_path / "kafka" / "pid").read_text() == broker

    stack("down")
    assert listening(tmp_path) == set()


def test_down_spares_a_process_that_reuses_a_recorded_id(stack, tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        (tmp_path / "kafka").mkdir()
        (tmp_path / "kafka" / "pid").write_text(str(bystander.pid))
        stack("down")
        assert bystander.poll() is None


def test_a_missing_prerequisite_gets_one_line(stack, tmp_path):
    for tool in ("bash", "cksum", "cut", "dirname", "realpath"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    result = stack("up", check=False, PATH=str(tmp_path))
    assert result.returncode == 1
    assert result.stderr == "stack: java is missing: install Java 17 or later.\n"
